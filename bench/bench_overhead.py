"""What recording costs: the recorder's CPU, the target's speed and the file, beside perf.

Each workload is run for about ten seconds. The speed of one run varies by more than the point that
is asked for, so it is compared in short runs that take turns, by the target's own CPU time, which
includes the kernel's work on its samples.
"""

import os
import shlex
import statistics
import subprocess
import time
from pathlib import Path

from harness import JITLENS, report, run, workload

WORKLOADS = ["clang", "node-js", "java"]
SECONDS = 10
ROUNDS = int(os.environ.get("ROUNDS", 2))
PERF = ["perf", "record", "-q", "-F", "999", "-k", "mono", "--no-buildid", "--no-bpf-event", "-o"]


def measure(recorder: list[object], command: list[str], folder: Path) -> tuple[float, float]:
    """The CPU seconds of the recorder and of the target."""
    timed = ["bash", "-c", '"$@" >/dev/null; times >times.txt', "bash", *command]
    with subprocess.Popen([*map(str, recorder), "--", *timed], cwd=folder,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        own = time.clock_gettime(~process.pid << 3 | 2)
    assert process.returncode == 0, f"{recorder[0]} failed"
    times = [word.rstrip("s").split("m") for word in (folder / "times.txt").read_text().split()]
    return own, sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)


def wall_seconds(*command: object) -> float:
    began = time.monotonic()
    run(*command)
    return time.monotonic() - began


def compare(name: str, folder: Path) -> None:
    command = workload(name, folder)
    profile, data = folder / "profile.jitlens", folder / "perf.data"
    ours = [JITLENS, "record", "-o", profile]
    under_perf, under_us = [], []
    for _ in range(ROUNDS):
        under_perf.append(measure([*PERF, data, "-g"], command, folder)[1])
        under_us.append(measure(ours, command, folder)[1])
    _, once = measure([*PERF, data, "--call-graph", "dwarf"], command, folder)
    size_ratio = data.stat().st_size / profile.stat().st_size

    repeats = max(1, round(SECONDS / once))
    repeated = ["sh", "-ec", "; ".join([shlex.join(command)] * repeats)]
    recorder, target = measure(ours, repeated, folder)
    long_size_ratio = data.stat().st_size * target / once / profile.stat().st_size
    spread = (max(under_perf) - min(under_perf)) / min(under_perf)
    print(f"{name:8} {target:8.1f} s {recorder / target:12.2%} "
          f"{min(under_us) / min(under_perf) - 1:+14.1%} {spread:8.1%} "
          f"{size_ratio:11.0f} {long_size_ratio:8.0f} {report(profile)['lost']:6}", flush=True)


def main(folder: Path) -> None:
    print("workload target CPU recorder CPU  vs perf -g CPU    noise  dwarf/ours  at 10 s   lost")
    for name in WORKLOADS:
        compare(name, folder / name)
    ours = statistics.median(
        wall_seconds(JITLENS, "record", "-o", folder / "true.jitlens", "--", "true")
        for _ in range(5))
    theirs = statistics.median(
        wall_seconds("perf", "record", "-o", folder / "true.data", "--", "true") for _ in range(3))
    print(f"record -- true: {ours * 1000:.0f} ms; perf record -- true: {theirs * 1000:.0f} ms")
