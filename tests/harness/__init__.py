"""What the end-to-end tests and the benchmarks share: running jitlens and reading its answers."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JITLENS_BUILD", ROOT / "build"))
JITLENS = BUILD / "jitlens"
PROGRAMS = ROOT / "tests" / "programs"


def run(*command, status=0, timeout=300, **options):
    """Runs a command and checks its exit status, unless status is None."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=timeout, **options
    )
    assert status in (None, result.returncode), (
        f"{shlex.join(words)} exited with {result.returncode}\n{result.stdout[-2000:]}"
        f"{result.stderr[-4000:]}"
    )
    return result


def jitlens(*arguments, **options):
    return run(JITLENS, *arguments, **options)


def tool(name, timeout=900):
    """The folder of a runtime or peer from conda-forge or npm, installed on first use."""
    return Path(run(ROOT / "scripts" / "fetch-tool", name, timeout=timeout).stdout.strip())


def compile_program(name, folder, *flags, compiler="gcc"):
    """Builds a file of tests/programs, optimised and with no frame pointers."""
    program = Path(folder) / Path(name).stem
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread",
        PROGRAMS / name, "-o", program, *flags)
    return program


def split_debug_file(binary, debug_file, with_link=True):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * with_link, binary)


def workload(name, folder):
    """Builds one of tests/workloads in folder, and returns the command that runs it there."""
    prepare = ROOT / "tests" / "workloads" / "prepare"
    return shlex.split(run(prepare, name, folder, timeout=900).stdout)


def _is_named(frame, name):
    """An interrupt can put any kernel function on a stack, so a word of its name is not enough."""
    if frame.endswith("_[k]"):
        return frame.removesuffix("_[k]").split(".")[0] == name
    return re.search(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z])", frame) is not None


@dataclass
class Stack:
    """A line of folded output. Frames go from the outermost to the innermost."""

    thread: str
    frames: list
    count: int

    @property
    def is_sampled(self):
        return not (self.frames and self.frames[0].startswith("[not sampled:"))

    @property
    def is_whole(self):
        return self.is_sampled and not any(frame.startswith(("[incomplete:", "[gap:"))
                                           for frame in self.frames)

    def holds(self, *names):
        """Whether frames with these words in their names come in this order."""
        rest = iter(self.frames)
        return all(any(_is_named(frame, name) for frame in rest) for name in names)


def has_user_stack(stack):
    """A thread that is exiting has none left."""
    return not stack.holds("do_exit")


def parse_folded(text):
    stacks = []
    for line in text.splitlines():
        path, count = line.rsplit(" ", 1)
        thread, *frames = path.split(";")
        stacks.append(Stack(thread, frames, int(count)))
    return stacks


def folded(profile, *options):
    return parse_folded(jitlens("export", profile, "--format", "folded", *options).stdout)


def report(profile, *options):
    return json.loads(jitlens("report", profile, "--json", *options).stdout)


def record(folder, *command, options=(), **run_options):
    """Records a command that runs in folder, and returns the profile's path."""
    profile = Path(folder) / "profile.jitlens"
    jitlens("record", "-o", profile, *options, "--", *command, cwd=folder, **run_options)
    return profile


def total(stacks, test=lambda stack: True):
    return sum(stack.count for stack in stacks if test(stack))


def share(stacks, test, among=lambda stack: True, fewest=50):
    """
    The share of the samples in `among` that pass the test. Too few of them is a failure. Time that
    was not sampled is left out: it has no stack to judge, and it grows with the machine's load.
    """
    chosen = [stack for stack in stacks if stack.is_sampled and among(stack)]
    assert total(chosen) >= fewest, f"only {total(chosen)} samples to judge by"
    return total(chosen, test) / total(chosen)


def assert_share(stacks, test, least, among=lambda stack: True, fewest=50):
    """Checks a share, and shows the commonest stacks that failed."""
    found = share(stacks, test, among, fewest)
    failed = sorted((s for s in stacks if s.is_sampled and among(s) and not test(s)),
                    key=lambda s: -s.count)
    examples = "\n".join(f"{s.count} {';'.join(s.frames)}" for s in failed[:5])
    assert found >= least, f"{found:.2%} is under {least:.2%}:\n{examples}"
