"""Whole runs of a real program in each runtime, by the method of bench_programs.py."""

import os
import re
import statistics
from pathlib import Path

from harness import JITLENS
from paired_runs import ratio, run_in_turns, run_to_its_end
from real_programs import compiled, go_java_dotnet, julia_bun_erlang, php_luajit, ruby


def main(folder: Path) -> None:
    print("| Program | Alone | Wall time | Recorder's CPU |\n|---|--:|--:|--:|")
    for module in (compiled, ruby, php_luajit, julia_bun_erlang, go_java_dotnet):
        for title, command in module.programs(folder):
            if not re.search(os.environ.get("PROGRAMS", ""), title):
                continue
            ways = {"alone": command, "jitlens": [JITLENS, "record", "--", *command]}
            runs = run_in_turns(ways, [*ways], run_to_its_end, folder)
            alone, recorded = runs["alone"], runs["jitlens"]
            print(f"| {title} | {statistics.median(each.wall for each in alone):.1f} s |",
                  ratio(recorded, alone, "wall"), "|",
                  f"{statistics.median(each.own_cpu_share for each in recorded):.1%} |", flush=True)
