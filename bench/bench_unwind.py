"""One warm unwind step against libunwind and libdw, and the size of the tables."""

from pathlib import Path

from harness import BUILD, run
from measuring import record_clang


def main(folder: Path) -> None:
    print(run(BUILD / "bench" / "unwind_step", record_clang(folder, 999)).stdout, end="")
