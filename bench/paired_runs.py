"""Runs a program in several ways by turns, until their ratios are known well enough."""

import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measuring import Command, children_cpu

MOST_ROUNDS = int(os.environ.get("ROUNDS", 40))
FEWEST_ROUNDS = 6
PRECISION = 0.01
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@dataclass
class Run:
    wall: float  # for the server, that of a request
    cpu: float  # of all processes; for the server, for each request
    own_cpu_share: float  # of the first process, to that of the others
    slowest: float = 0  # the 99th percentile of a request's time


Measure = Callable[[Command, Path], Run]


def finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Waits for it, and gives the CPU time of all its processes, and the first one's share."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    own, before = time.clock_gettime(~process.pid << 3 | 2), children_cpu()
    process.wait()
    total = children_cpu() - before
    return total, own / max(total - own, 1e-9)


def run_to_its_end(command: Command, folder: Path) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=folder, **QUIET)
    cpu, share = finish(process)
    # That one finds faults in its input, and so exits with 1.
    assert process.returncode == 0 or "pycodestyle" in command, f"{command[:8]} failed"
    return Run(time.perf_counter() - start, cpu, share)


def median_ratio(runs: list[Run], alone: list[Run], figure: str) -> tuple[float, float]:
    """With half the width of its 95% interval, by resampling."""
    ratios = [getattr(each, figure) / getattr(base, figure) for each, base in zip(runs, alone)]
    chance = random.Random(1)
    cuts = statistics.quantiles(
        (statistics.median(chance.choices(ratios, k=len(ratios))) for _ in range(1000)), n=40)
    return statistics.median(ratios), (cuts[-1] - cuts[0]) / 2


def ratio(runs: list[Run], alone: list[Run], figure: str) -> str:
    if not getattr(alone[0], figure):
        return ""
    return "{:.3f} ± {:.3f}".format(*median_ratio(runs, alone, figure))


def run_in_turns(ways: dict[str, Command], main_ways: list[str], measure: Measure,
                 folder: Path) -> dict[str, list[Run]]:
    """The first two ways are "alone" and "jitlens". Only the main ones go on after a few rounds."""
    runs: dict[str, list[Run]] = {name: [] for name in ways}
    (folder / "classes").mkdir(exist_ok=True)
    measure(ways["jitlens"], folder)  # warms the caches
    for number in range(MOST_ROUNDS):
        names = list(ways) if number < FEWEST_ROUNDS else main_ways
        if (number >= FEWEST_ROUNDS
                and median_ratio(runs["jitlens"], runs["alone"], "wall")[1] <= PRECISION):
            break
        for name in names[::-1] if number % 2 else names:
            shutil.rmtree(folder / "classes", ignore_errors=True)  # javac's output
            (folder / "classes").mkdir()
            (folder / "classes").chmod(0o777)
            runs[name].append(measure(ways[name], folder))
    return runs
