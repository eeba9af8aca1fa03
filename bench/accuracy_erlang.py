"""Erlang's frames. Only an emulator that jitlens launches keeps frame pointers."""

import os
from functools import partial
from pathlib import Path

from harness import tool
from harness.known_erlang import known_program, script_frames
from judged_runs import print_known_stacks, print_real_program, within_reach
from real_programs.julia_bun_erlang import erlang_program


def prepare(version: str, folder: Path, _: list[str]) -> tuple[dict, list, dict[str, str]]:
    root = Path("/usr/lib/erlang")
    if version != "system":
        root = within_reach(tool(version), folder) / "lib/erlang"
    return (*known_program(root / "bin", folder),
            {**os.environ, "ERL_ROOTDIR": str(root), "HOME": str(folder)})


def main(folder: Path) -> None:
    print_known_stacks({version: partial(prepare, version)
                        for version in ("system", "erlang27", "erlang29")},
                       script_frames=script_frames)
    print_real_program(folder, *erlang_program(folder))
