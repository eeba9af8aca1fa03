"""Go's stacks: on a known program in each way of linking, and gofmt beside Go's own profiler."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import folded, has_user_stack, record, run, share, total
from harness.known_calls import print_table
from harness.known_go import (COMPILERS, KnownGo, go_environment, gofmt_command, has_sound_root,
                              release)
from harness.live import ordinary_user

SECONDS_OF_KNOWN = 3
PACKAGES = ["net", "runtime", "math", "crypto", "syscall", "encoding"] * 4
KEEP_C_NAMES = "-extldflags=-Wl,--export-dynamic-symbol=c_*"  # for the judge
LINKINGS = {"with C": ([], True), "no C, stripped": (["-ldflags=-s -w"], False),
            "with C, PIE, stripped": (["-buildmode=pie", f"-ldflags=-s -w {KEEP_C_NAMES}"], True),
            "library": (["-buildmode=c-shared"], True)}


def known_programs() -> Iterator[tuple[str, KnownGo, list[object]]]:
    for go in COMPILERS:
        for title, (flags, has_c) in LINKINGS.items():
            with ordinary_user() as (folder, _):
                known = KnownGo(folder, go, *flags, has_c=has_c)
                yield f"1.{release(go)}, {title}", known, [known.program, SECONDS_OF_KNOWN]


def beside_pprof(folder: Path, go: Path) -> None:
    """One run, which both sample. pprof's signals are then among what jitlens sees."""
    gofmt, *arguments = gofmt_command(go, *PACKAGES)
    stacks = folded(record(folder, gofmt, "-cpuprofile", "cpu.pprof", *arguments, status=None))
    whole = share(stacks, lambda s: s.is_whole and has_sound_root(s.frames), has_user_stack)
    ours: Counter[str] = Counter()
    for stack in stacks:
        ours.update(dict.fromkeys(stack.frames, 100 * stack.count / total(stacks)))
    table = run(go, "tool", "pprof", "-top", "-cum", "-nodecount=40", folder / "cpu.pprof",
                env=go_environment(), timeout=900).stdout
    theirs = {name: float(part) for part, name in
              re.findall(r"([\d.]+)%  (\S+)(?: \(.*inline\))?$", table, re.M)}
    # On a busy machine, pprof's signal often arrives together with one that preempts.
    theirs = {name: part for name, part in theirs.items() if "asyncPreempt" not in name}
    worst = max(theirs, key=lambda name: abs(ours[name] - theirs[name]))
    print(f"\ngofmt 1.{release(go)}: {whole:.2%} of {total(stacks)} samples are whole. Of pprof's "
          f"{len(theirs)} hottest functions by total time, the two differ most at {worst}: "
          f"{ours[worst]:.1f}% and {theirs[worst]:.1f}%.")


def main(folder: Path) -> None:
    print_table("Go", known_programs())
    for go in COMPILERS:
        beside_pprof(folder, go)
