"""Known stacks on AArch64: boots an emulated guest, in which arm64_cases.py records and judges."""

import os
from pathlib import Path

from harness import ROOT
from harness.arm64_guest import Arm64Guest


def main(folder: Path) -> None:
    """ARM64_CASES=PATTERN in the environment chooses among the rows."""
    guest = Arm64Guest(folder)
    guest.add_program("toy_jit_aarch64", "-nostdlib", "-static", "-ffreestanding")
    chosen = os.environ.get("ARM64_CASES", "")
    guest.boot("4k", f"export JITLENS_BUILD=/usr/bin PYTHONPATH={ROOT}/tests:{ROOT}/bench\n"
               f"step table python3 -B -m arm64_cases '{chosen}'", timeout=4 * 3600)
    print(guest.log("table"))
