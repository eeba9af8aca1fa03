"""What ten times the samples, functions or threads cost to import, report on and export."""

import random
from pathlib import Path

from harness import JITLENS, report
from harness.perf_data import PID, Recording, jitdump
from measuring import Cost, best_costs, import_command

CODE, SLOT, DEPTH = 0x7f00_0000_0000, 32, 12


def write_recording(folder: Path, samples: int, functions: int, threads: int) -> Path:
    """Every function and thread is sampled, and nearly every stack is new: the costliest case."""
    chance, dump = random.Random(1), folder / f"jit-{PID}.dump"
    dump.write_bytes(jitdump((f"function_{n}", CODE + SLOT * n, SLOT) for n in range(functions)))
    recording = Recording()
    recording.mmap(0x10000, 4096, dump)
    recording.mmap(CODE, SLOT * functions)
    for thread in range(1, threads):
        recording.fork(PID + thread)
    callers = range(CODE + 8, CODE + SLOT * 100, SLOT)
    for number in range(samples):
        chain = [CODE + SLOT * (number % functions), *chance.choices(callers, k=DEPTH - 1)]
        recording.sample(chain, tid=PID + number % threads)
        if number % 1000 == 0:
            recording.round()
    (folder / "made.data").write_bytes(recording.as_file())
    return folder / "made.data"


def costs(folder: Path, samples: int, functions: int, threads: int) -> list[Cost]:
    data = write_recording(folder, samples, functions, threads)
    profile = data.with_suffix(".jitlens")
    found = best_costs([import_command(data), [JITLENS, "report", profile],
                        [JITLENS, "export", profile, "--format", "firefox"]], folder, rounds=5)
    counts = report(profile)
    assert (counts["samples"], counts["unnamed"]) == (samples, 0)
    return found


def main(folder: Path) -> None:
    cases = {"samples": (30_000, 100, 1), "functions": (30_000, 30_000, 1),
             "threads": (10_000, 100, 5_000)}
    for name, (samples, functions, threads) in cases.items():
        small = costs(folder, samples, functions, threads)
        more = (samples * 10, functions * (10 if name == "functions" else 1),
                threads * (10 if name == "threads" else 1))
        print(f"ten times the {name}: {more[0]} samples, {more[1]} functions, {more[2]} threads")
        for command, before, after in zip(["import", "report", "export"], small,
                                          costs(folder, *more)):
            print(f"  {command:8}{after}   {after.cpu_seconds / before.cpu_seconds:4.1f} times the"
                  f" CPU, {after.megabytes / before.megabytes:4.1f} times the memory", flush=True)
