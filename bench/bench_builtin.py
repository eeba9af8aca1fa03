"""How much the built-in profiler slows its host at 1 kHz, beside an empty signal handler."""

from pathlib import Path
from statistics import median, quantiles

from harness import BUILD, run

MOST_POINTS = 1.0
PLACES = [("with a CPU to spare", []), ("all on one CPU", ["one-cpu"])]


def main(folder: Path) -> None:
    print("Slowdown of one busy thread, 30 frames deep; medians of rounds that alternate")
    for place, arguments in PLACES:
        output = run(BUILD / "tests" / "builtin_cost", *arguments, cwd=folder).stdout
        rounds = [[float(word) for word in line.split()] for line in output.splitlines()]
        empty = median(100 * (handled / alone - 1) for alone, handled, _, _ in rounds)
        ours = median(100 * (profiled / alone - 1) for alone, _, profiled, _ in rounds)
        low, extra, high = quantiles(100 * (profiled - handled) / alone
                                     for alone, handled, profiled, _ in rounds)
        print(f"{place:21}empty handler {empty:5.2f}%   profiler {ours:5.2f}%   "
              f"{median(row[3] for row in rounds):4.0f} stacks a second   "
              f"{extra:+.2f} points (quartiles {low:+.2f}, {high:+.2f}), at most {MOST_POINTS}: "
              f"{'met' if extra <= MOST_POINTS else 'NOT MET'}")
