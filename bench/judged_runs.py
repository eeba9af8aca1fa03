"""Tables for runtimes whose generated programs made_js.judge can judge."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness import folded, record, run, share, total
from harness.live import EVERY_STOP, IS_ROOT, let_run, ordinary_user, started
from harness.made_js import judge

MILLISECONDS = int(os.environ.get("ACCURACY_MILLISECONDS", "10000"))
WAYS = [(is_root, is_attached) for is_root in ([True, False] if IS_ROOT else [False])
        for is_attached in (False, True)]

# Gets a folder and the words that drop privilege. Gives the functions, a command that lacks its
# milliseconds, and its environment.
Prepare = Callable[[Path, list[str]], tuple[dict, list, dict[str, str] | None]]


def within_reach(runtime: Path, folder: Path) -> Path:
    """Links a runtime's files to where an ordinary user can read them."""
    run("cp", "-al", runtime, folder / "runtime")
    return folder / "runtime"


def _judge_one(prepare: Prepare, is_root: bool, is_attached: bool, **judging: Any) -> str:
    with ordinary_user() as (folder, drop):
        drop = [] if is_root else drop
        functions, command, environment = prepare(folder, drop)
        recorder = [*drop, folder / "jitlens", "record", "-o", folder / "p", *EVERY_STOP]
        if is_attached:
            with started(*drop, *command, MILLISECONDS, cwd=folder, env=environment) as target:
                assert target.stdout.readline() == "ready\n"
                let_run(target.pid, 500)
                run(*recorder, "-p", target.pid)
        else:
            run(*recorder, "--", *command, MILLISECONDS, cwd=folder, env=environment)
        verdicts, _ = judge(folder / "p", functions, **judging)
    return " / ".join(f"{100 * verdicts[kind] / verdicts.total():.{digits}f}"
                      for kind, digits in (("right", 1), ("approximate", 1), ("wrong", 2)))


def print_known_stacks(versions: dict[str, Prepare], **judging: Any) -> None:
    print("Percent of the samples in a generated program: right / approximate / wrong with no "
          "mark.\n\n| Runtime |", " | ".join(
              f"{'root' if is_root else 'user'}, {'attached' if is_attached else 'launched'}"
              for is_root, is_attached in WAYS), "|\n|---|" + "--:|" * len(WAYS))
    for name, prepare in versions.items():
        print(f"| {name} |", " | ".join(_judge_one(prepare, *way, **judging) for way in WAYS), "|",
              flush=True)


def print_real_program(folder: Path, title: str, command: Sequence[Any]) -> None:
    stacks = folded(record(folder, *command))
    unnamed = share(stacks, lambda stack: any(
        frame.startswith(("[jit", "[interpreted", "[compiled")) for frame in stack.frames))
    whole = share(stacks, lambda stack: stack.is_whole)
    print(f"\n{title}: {total(stacks)} samples, {whole:.1%} complete, "
          f"{unnamed:.1%} with a generated frame that has no name.")
