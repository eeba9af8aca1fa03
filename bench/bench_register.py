"""What registering a function costs, beside a bare write of the same bytes to the same file."""

import os
from pathlib import Path

from harness import BUILD, run, tool

# (what is measured, what it is compared with, the most that their ratio may be)
COMPARISONS = [
    ("map", "map_write", 1.2),
    ("map", "python", 1.0),
    ("map_batch", "map", 0.1),
    ("dump", "dump_write", 2.0),
]
TITLES = {
    "map": "perf map",
    "map_write": "bare write",
    "python": "CPython 3.13",
    "map_batch": "perf map, batch of 1,000",
    "dump": "jitdump, 8 lines, 4 rows",
    "dump_write": "bare write",
}


def main(folder: Path) -> None:
    python = tool("py313")
    output = run(BUILD / "tests" / "register_cost", python / "lib" / "libpython3.13.so.1.0",
                 cwd=folder, env={**os.environ, "PYTHONHOME": str(python)}).stdout
    cost = {name: float(value) for name, value in map(str.split, output.splitlines())}
    print(f"CPU time a function; {cost['map_bytes']:.0f} bytes in the map, "
          f"{cost['dump_bytes']:.0f} in the dump; with no output, {cost['none']:.1f} ns")
    for ours, peer, most in COMPARISONS:
        ratio = cost[ours] / cost[peer]
        print(f"{TITLES[ours]:26}{cost[ours]:6.0f} ns   {TITLES[peer]:14}{cost[peer]:6.0f} ns   "
              f"ratio {ratio:5.3f}, at most {most}: {'met' if ratio <= most else 'NOT MET'}")
