"""The memory and disk that record takes for a JIT that keeps recompiling, with --every and without.

JITLENS_BENCH_SECONDS sets the length (60), and JITLENS_BENCH_BUSY the JIT's share of a CPU (1).
"""

import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

from harness import JITLENS, PROGRAMS, report

PERIOD, KEEP, ROWS = 5, 4, 10


def status_megabytes(pid: int, field: str) -> float:
    text = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", text)[0]) / 1000


def megabytes(paths: list[Path]) -> float:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 1e6


def seconds_lost_to_a_kill(folder: Path, after: float) -> float:
    path = folder / "killed"
    command = [JITLENS, "record", "--no-runtime-setup", "-o", path, "--", "sh", "-c",
               "while :; do :; done"]
    with subprocess.Popen(command, start_new_session=True) as recorder:
        time.sleep(after)
        killed = time.time_ns()
        os.killpg(recorder.pid, signal.SIGKILL)
    start = report(path)["start_unix_ns"]
    with closing(sqlite3.connect(path)) as database:
        (last,) = database.execute("SELECT max(time_ns) FROM samples").fetchone()
    return (killed - start - last) / 1e9


def measure_growth(folder: Path, *options: object) -> None:
    folder.mkdir()
    seconds = float(os.environ.get("JITLENS_BENCH_SECONDS", 60))
    busy = os.environ.get("JITLENS_BENCH_BUSY", "1")
    command = [JITLENS, "record", *options, "-o", folder if options else folder / "all.jitlens",
               "--", "node", PROGRAMS / "recompile.js", seconds + 2, busy]
    print(f"{'seconds':>8} {'resident MB':>12} {'peak MB':>8} {'profiles MB':>12} ", *options)
    with subprocess.Popen([str(word) for word in command], cwd=folder,
                          stderr=subprocess.DEVNULL) as recorder:
        start = time.monotonic()
        for row in range(1, ROWS + 1):
            time.sleep(max(0, start + seconds * row / ROWS - time.monotonic()))
            print(f"{time.monotonic() - start:8.0f} "
                  f"{status_megabytes(recorder.pid, 'VmRSS'):12.1f} "
                  f"{status_megabytes(recorder.pid, 'VmHWM'):8.1f} "
                  f"{megabytes(list(folder.glob('*.jitlens'))):12.2f}", flush=True)
    assert recorder.returncode == 0
    counts = report(sorted(folder.glob("*.jitlens"))[-2 if options else 0])
    print(f"last whole profile: {counts['samples']} samples, {counts['complete']} complete, "
          f"{counts['unnamed']} unnamed, {counts['lost']} lost")


def main(folder: Path) -> None:
    measure_growth(folder / "whole")
    measure_growth(folder / "periods", "--every", PERIOD, "--keep", KEEP)
    losses = [seconds_lost_to_a_kill(folder, 2 + step / 4) for step in range(4)]
    print(f"lost to SIGKILL of the recorder: at most {max(losses):.2f} s in {len(losses)} kills")
