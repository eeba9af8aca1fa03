"""Real programs for Wasmtime, lli and numba."""

import sys
from pathlib import Path

from harness import PROGRAMS, run
from harness.known_compiled import NEWEST_NUMBA, with_package
from harness.wasmtime_hosts import ENOUGH, NEWEST, enough_module

ENOUGH_ARGUMENTS = ["286", "9", "15"]


def programs(folder: Path) -> list[tuple[str, list[object]]]:
    run("clang", "-O2", "-g", "-c", "-emit-llvm", ENOUGH, "-o", folder / "enough.bc")
    return [
        ("Wasmtime: zlib's enough", [*with_package(folder, NEWEST), sys.executable,
                                     PROGRAMS / "wasi_host.py", enough_module(folder),
                                     *ENOUGH_ARGUMENTS]),
        ("lli: zlib's enough", ["lli", folder / "enough.bc", *ENOUGH_ARGUMENTS]),
        ("numba: NumPy's sorts", [*with_package(folder, NEWEST_NUMBA), sys.executable,
                                  PROGRAMS / "numba_library.py", 50]),
    ]
