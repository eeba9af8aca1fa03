"""The recorder's own CPU once a program is steady, and what it takes to start and end.

The workloads run without end. Both CPU clocks are read after a warm-up, and again a while later.
"""

import re
import statistics
import time
from pathlib import Path

from harness import JITLENS, run, workload
from measuring import steady_share

SOURCES = {"node-js": "w.js", "java": "W.java", "python": "w.py"}
RATES = [999, 99]


def endless(name: str, folder: Path) -> list[str]:
    command = workload(name, folder)
    source = folder / SOURCES[name]
    text, found = re.subn(r"(n < |for n in range\()\d+", r"\g<1>2000000000", source.read_text())
    assert found == 1, f"{source} has no loop to lengthen"
    source.write_text(text)
    if source.suffix == ".java":
        run(Path(command[0]).with_name("javac"), source)
    return command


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
        shares = [f"{steady_share(command, folder / name, '-F', rate):.2%}" for rate in RATES]
        print(f"| `{name}` |", " | ".join(shares), "|", flush=True)
    for recorder in (JITLENS, "perf"):
        taken = median_milliseconds(recorder, "record", "-o", folder / "true", "--", "true")
        print(f"{Path(recorder).name} record -- true: {taken:.0f} ms")
        (folder / "true").unlink()
