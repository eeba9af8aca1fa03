"""Real programs in Go, Java and .NET, to be timed."""

from pathlib import Path

from harness.known_go import COMPILERS, gofmt_command, release
from harness.runtimes import fsc_command, javac_command


def programs(folder: Path) -> list[tuple[str, list[object]]]:
    """Each runs in the folder."""
    go = COMPILERS[-1]
    packages = ["net", "math", "crypto", "syscall"] * 2
    return [(f"gofmt 1.{release(go)}", gofmt_command(go, *packages)),
            ("javac 8", javac_command(8, folder)),
            ("fsc, .NET 10", fsc_command(folder))]
