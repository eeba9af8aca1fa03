"""The recorder's own CPU once a program is steady, and what it takes to start and end.

The workloads run without end. Both CPU clocks are read after a warm-up, and again a while later.
"""

import re
import statistics
import time
from pathlib import Path

from harness import JITLENS, run, workload
from harness.live import cpu_milliseconds, started

SOURCES = {"node-js": "w.js", "java": "W.java", "python": "w.py"}
RATES = [999, 99]
WARM_UP_SECONDS, SECONDS = 4, 8


def endless(name: str, folder: Path) -> list[str]:
    command = workload(name, folder)
    source = folder / SOURCES[name]
    text, found = re.subn(r"(n < |for n in range\()\d+", r"\g<1>2000000000", source.read_text())
    assert found == 1, f"{source} has no loop to lengthen"
    source.write_text(text)
    if source.suffix == ".java":
        run(Path(command[0]).with_name("javac"), source)
    return command


def steady_share(command: list[str], rate: int, folder: Path) -> float:
    with started(JITLENS, "record", "-F", rate, "--", "sh", "-c", 'echo $$; exec "$@"', "sh",
                 *command, cwd=folder) as recorder:
        pids = [recorder.pid, int(recorder.stdout.readline())]
        readings = []
        for pause in (WARM_UP_SECONDS, SECONDS):
            time.sleep(pause)
            readings.append([cpu_milliseconds(pid) for pid in pids])
        recorder.terminate()
        recorder.communicate()
    own, target = (after - before for before, after in zip(*readings))
    return own / target


def median_milliseconds(*command: object) -> float:
    def once() -> float:
        began = time.monotonic()
        run(*command)
        return 1000 * (time.monotonic() - began)
    return statistics.median(once() for _ in range(5))


def main(folder: Path) -> None:
    print("| Workload |", " | ".join(f"{rate} Hz" for rate in RATES), "|\n|---|--:|--:|")
    for name in SOURCES:
        command = endless(name, folder / name)
        shares = [f"{steady_share(command, rate, folder / name):.2%}" for rate in RATES]
        print(f"| `{name}` |", " | ".join(shares), "|", flush=True)
    for recorder in (JITLENS, "perf"):
        taken = median_milliseconds(recorder, "record", "-o", folder / "true", "--", "true")
        print(f"{Path(recorder).name} record -- true: {taken:.0f} ms")
        (folder / "true").unlink()
