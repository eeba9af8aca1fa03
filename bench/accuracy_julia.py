"""Julia's frames, from its JIT and from a package's image. Each version is a gigabyte."""

from functools import partial
from pathlib import Path

from harness import tool
from harness.known_julia import known_program, script_frames
from judged_runs import print_known_stacks, print_real_program, within_reach
from real_programs.julia_bun_erlang import julia_program


def prepare(version: str, folder: Path, drop: list[str]) -> tuple[dict, list, dict[str, str]]:
    julia = within_reach(tool(version), folder) / "bin/julia"
    functions, command, environment = known_program([*drop, julia], folder)
    return functions, command[len(drop):], environment


def main(folder: Path) -> None:
    print_known_stacks({version: partial(prepare, version)
                        for version in ("julia1.9", "julia1.10", "julia1.12")},
                       script_frames=script_frames)
    print_real_program(folder, *julia_program())
