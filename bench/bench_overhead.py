"""What recording costs: the recorder's CPU, the target's speed and the file, beside perf.

Each workload is run for about ten seconds. The speed of one run varies by more than the point that
is asked for, so it is compared in runs that take turns, by the target's own CPU time, which
includes the kernel's work on its samples. It is compared again at eight times the rate, where the
difference stands out from that noise. The tests install glibc's debug files, which most machines
lack and which the recorder unpacks, so one more run is made with those hidden.
"""

import os
import re
import shlex
import statistics
import subprocess
import time
from pathlib import Path

from harness import JITLENS, report, run, workload
from harness.live import IS_ROOT

WORKLOADS = ["clang", "node-js", "java"]
SECONDS = 10
RATE, MAGNIFICATION = 999, 8
ROUNDS = int(os.environ.get("ROUNDS", 3))
WITHOUT_DEBUG_FILES = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"]), "sh", "-c",
                       'mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh"]
PERF = ["perf", "record", "-q", "-k", "mono", "--no-buildid", "--no-bpf-event", "-o"]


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


def wall_seconds(*command: object, cwd: Path | None = None) -> float:
    began = time.monotonic()
    run(*command, cwd=cwd)
    return time.monotonic() - began


def lengthened(name: str, folder: Path) -> list[str]:
    """The workload with more turns of its loop; clang, which has none, compiles its file again."""
    command = workload(name, folder)
    source = next(iter([*folder.glob("w.js"), *folder.glob("W.java")]), None)
    seconds = min(wall_seconds(*command, cwd=folder) for _ in range(1 if source else 2))
    if not source:
        return ["sh", "-ec", "; ".join([shlex.join(command)] * max(1, round(SECONDS / seconds)))]
    text, found = re.subn(r"n < (\d+)",
                          lambda turns: f"n < {int(turns[1]) * SECONDS / seconds:.0f}",
                          source.read_text())
    assert found == 1, f"{source} has no loop to lengthen"
    source.write_text(text)
    if source.suffix == ".java":
        run(Path(command[0]).with_name("javac"), source)
    return command


def magnified_difference(command: list[str], folder: Path) -> float:
    """The CPU seconds that we cost the target more than perf does, scaled to the usual rate."""
    rate = ["-F", RATE * MAGNIFICATION]
    ours = [JITLENS, "record", "-o", folder / "fast.jitlens", *rate]
    perf = [*PERF, folder / "fast.data", "-g", *rate]
    return statistics.median(measure(ours, command, folder)[1] - measure(perf, command, folder)[1]
                             for _ in range(ROUNDS)) / MAGNIFICATION


def compare(name: str, folder: Path) -> None:
    command = lengthened(name, folder)
    profile, data = folder / "profile.jitlens", folder / "perf.data"
    ours = [JITLENS, "record", "-o", profile]
    under_perf, under_us, shares = [], [], []
    for _ in range(ROUNDS):
        under_perf.append(measure([*PERF, data, "-F", RATE, "-g"], command, folder)[1])
        recorder, target = measure(ours, command, folder)
        under_us.append(target)
        shares.append(recorder / target)
    measure([*PERF, data, "-F", RATE, "--call-graph", "dwarf"], command, folder)
    size_ratio, lost = data.stat().st_size / profile.stat().st_size, report(profile)["lost"]
    recorder, target = measure([*WITHOUT_DEBUG_FILES, *ours], command, folder)
    spread = (max(under_perf) - min(under_perf)) / min(under_perf)
    magnified = magnified_difference(command, folder) / statistics.median(under_perf)
    print(f"{name:8} {statistics.median(under_us):8.1f} s {statistics.median(shares):12.2%} "
          f"{recorder / target:15.2%} {min(under_us) / min(under_perf) - 1:+15.1%} {spread:8.1%} "
          f"{magnified:+10.1%} {size_ratio:11.0f} {lost:6}", flush=True)


def main(folder: Path) -> None:
    print("workload target CPU recorder CPU  no debug files  vs perf -g CPU    noise  magnified"
          "  dwarf/ours   lost")
    for name in WORKLOADS:
        compare(name, folder / name)
    ours = statistics.median(
        wall_seconds(JITLENS, "record", "-o", folder / "true.jitlens", "--", "true")
        for _ in range(5))
    theirs = statistics.median(
        wall_seconds("perf", "record", "-o", folder / "true.data", "--", "true") for _ in range(3))
    print(f"record -- true: {ours * 1000:.0f} ms; perf record -- true: {theirs * 1000:.0f} ms")
