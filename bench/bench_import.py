"""Import against perf script and samply, on the same recordings."""

import gzip
import os
import re
from pathlib import Path

from harness import BUILD, folded, report, run, tool, total
from measuring import (PERF_RECORD, Command, Cost, best_costs, import_command, measure,
                       record_clang)

FUNCTIONS = 200_000


def samply_command(data: Path) -> Command:
    return [tool("samply") / "bin" / "samply", "import", "--save-only", "-o",
            data.with_suffix(".json.gz"), data]


def print_row(name: str, cost: Cost, ours: Cost | None = None) -> None:
    ratio = (f"   {cost.seconds / ours.seconds:.1f} times as long"
             f" ({cost.cpu_seconds / ours.cpu_seconds:.1f} in CPU)") if ours else ""
    print(f"  {name:38}{cost}{ratio}", flush=True)


def clang_recording(folder: Path) -> None:
    data = record_clang(folder, 5999)
    ours, samply, reading = best_costs(
        [import_command(data), samply_command(data), ["cat", data]], folder)
    counts = report(data.with_suffix(".jitlens"))
    print(f"clang, --call-graph dwarf,32000: {counts['samples']} samples,"
          f" {data.stat().st_size / 1e9:.2f} GB,"
          f" {counts['complete'] / counts['samples']:.1%} whole")
    print_row("jitlens import, with names and lines", ours)
    print_row("samply import, without names", samply, ours)
    print_row("perf script --no-inline",
              measure(["perf", "script", "--no-inline", "-i", data], folder), ours)
    print_row("cat", reading, ours)
    os.truncate(data, data.stat().st_size // 10)
    print_row("jitlens import of the first tenth", measure(import_command(data), folder))


def many_functions(folder: Path) -> None:
    data = folder / "functions.data"
    run(*PERF_RECORD, "-k", "mono", "-g", "-o", data, BUILD / "bench" / "many_functions", FUNCTIONS,
        env={**os.environ, "JITLENS": "jitdump", "JITLENS_DIR": str(folder)})
    ours, samply = best_costs([import_command(data), samply_command(data)], folder, rounds=9)
    stacks = folded(data.with_suffix(".jitlens"))
    pattern = r"generated_\d+"
    named_by_us = set(re.findall(pattern, " ".join(" ".join(stack.frames) for stack in stacks)))
    named_by_samply = set(re.findall(
        pattern, gzip.decompress(data.with_suffix(".json.gz").read_bytes()).decode()))
    assert named_by_us and named_by_us <= named_by_samply, "the two must name the same functions"
    print(f"a jitdump of {FUNCTIONS} functions: {total(stacks)} samples,"
          f" in {len(named_by_us)} of them")
    print_row("jitlens import", ours)
    print_row("samply import", samply, ours)


def main(folder: Path) -> None:
    clang_recording(folder)
    many_functions(folder)
