"""Wasmtime and the GDB JIT interface: known stacks, real programs, and the guest profiler."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import record
from harness.known_calls import print_table
from harness.known_compiled import (MARKS, NEWEST_NUMBA, KnownCompiled, known_under_lli,
                                    known_under_numba)
from harness.known_python import Frame, read_stacks
from harness.live import ordinary_user
from harness.wasmtime_hosts import (ENOUGH, enough_module, under_c, under_command, under_python,
                                    under_rust, wasmtime_command)
from real_programs.compiled import ENOUGH_ARGUMENTS, programs

SECONDS = 4
COMMAND_REPEATS = 3000
OLDER_WASMTIMES = ["wasmtime24", "wasmtime36", "wasmtime44"]
OLDER_NUMBA = "numba0.60"
Row = tuple[str, KnownCompiled, list[object]]


def wasmtime_rows(folder: Path) -> Iterator[Row]:
    for compiler in ("cranelift", "winch"):
        name = compiler.capitalize()
        yield f"51, Python, {name}", *under_python(folder, SECONDS, compiler)
        yield f"51, C, {name}", *under_c(folder, SECONDS, compiler)
        yield f"51, C, nested fibers, {name}", *under_c(folder, SECONDS, f"fiber,{compiler}")
        yield f"48, Rust, nested fibers, {name}", *under_rust(folder, SECONDS, compiler)
        yield f"48, command, {name}", *under_command(folder, COMMAND_REPEATS,
                                                     f"-Ccompiler={compiler}")
    for package in OLDER_WASMTIMES:
        yield f"{package[-2:]}, Python, Cranelift", *under_python(folder, SECONDS, package=package)


def llvm_rows(folder: Path) -> Iterator[Row]:
    for has_lines, title in ((True, "with debug data"), (False, "without")):
        program, command = known_under_lli(folder, has_lines)
        yield f"lli, {title}", program, [*command, SECONDS]
        for package in (NEWEST_NUMBA, OLDER_NUMBA):
            program, command = known_under_numba(folder, package, has_lines)
            yield f"numba {package[5:]}, {title}", program, [*command, SECONDS]


def stands_on_its_calls(frames: list[Frame], source: list[str]) -> bool:
    """Each of enough.c's frames must be on a line that has the name of the next."""
    return all(caller.line and callee.function in source[caller.line - 1]
               for caller, callee in zip(frames, frames[1:])
               if caller.file == callee.file == str(ENOUGH))


def real_programs(folder: Path) -> None:
    source = ENOUGH.read_text().splitlines()
    command: list[object] = [wasmtime_command(folder), "run", "-Ccache=n", enough_module(folder),
                             *ENOUGH_ARGUMENTS]
    print("\n| Program | Samples in generated code | Right | Wrong with no mark |")
    print("|---|--:|--:|--:|")
    for title, words in [("Wasmtime's command: zlib's enough", command), *programs(folder)]:
        verdicts: Counter[str] = Counter()
        for frames, count in read_stacks(record(folder, *words)):
            if any(frame.tier == "generated" for frame in frames):
                verdicts["marked" if any(frame.function.startswith(MARKS) for frame in frames) else
                         "right" if stands_on_its_calls(frames, source) else "wrong"] += count
        total = verdicts.total()
        print(f"| {title} | {total} | {100 * verdicts['right'] / total:.1f} | "
              f"{100 * verdicts['wrong'] / total:.2f} |", flush=True)


def guest_profile(path: Path) -> Counter[tuple[str, ...]]:
    profile = json.loads(path.read_text())
    thread, = profile["threads"]
    stacks, strings = thread["stackTable"], thread["stringArray"]
    counts: Counter[tuple[str, ...]] = Counter()
    for stack in thread["samples"]["stack"]:
        names: list[str] = []
        while stack is not None:
            function = thread["frameTable"]["func"][stacks["frame"][stack]]
            names.insert(0, strings[thread["funcTable"]["name"][function]])
            stack = stacks["prefix"][stack]
        counts[tuple(names)] += bool(names)
    return counts


def beside_guest_profiler(folder: Path) -> None:
    """One run, which both sample. It has no DWARF, since Wasmtime shows no inlined calls."""
    module = enough_module(folder, "-Wl,--strip-debug")
    profile = record(folder, wasmtime_command(folder), "run", "-Ccache=n",
                     "--profile=guest,guest.json,1ms", module, *ENOUGH_ARGUMENTS)
    theirs, ours = guest_profile(folder / "guest.json"), Counter[tuple[str, ...]]()
    for frames, count in read_stacks(profile):
        if frames[-1].tier == "generated":
            ours[tuple(frame.function for frame in frames if frame.tier == "generated")] += count
    shared = sum(count for stack, count in theirs.items() if stack in ours) / theirs.total()
    print(f"\nBeside the guest profiler: {ours.total()} samples, and {theirs.total()} of its own, "
          f"of which {shared:.1%} have a stack that jitlens has too.")
    leaves: list[Counter[str]] = [Counter(), Counter()]
    for leaf, stacks in zip(leaves, (ours, theirs)):
        for stack, count in (+stacks).items():
            leaf[stack[-1]] += 100 * count / stacks.total()
    for name, _ in (leaves[0] | leaves[1]).most_common(4):
        print(f"{name}: {leaves[0][name]:.1f}% and {leaves[1][name]:.1f}%")


def main(folder: Path) -> None:
    with ordinary_user() as (shared, _):
        print_table("Wasmtime", wasmtime_rows(shared))
        print_table("GDB JIT interface", llvm_rows(shared))
    real_programs(folder)
    beside_guest_profiler(folder)
