"""JavaScriptCore's frames, in Bun and in WebKit's shell."""

from functools import partial
from pathlib import Path

from harness import tool
from harness.known_jsc import known_program
from judged_runs import print_known_stacks, print_real_program, within_reach
from real_programs.julia_bun_erlang import bun_program


def prepare(engine: str, folder: Path, _: list[str]) -> tuple[dict, list, None]:
    functions, command = known_program(engine, folder)
    if engine == "bun":
        command[0] = within_reach(tool("bun"), folder) / "bin/bun"
    return functions, command, None


def main(folder: Path) -> None:
    print_known_stacks({engine: partial(prepare, engine) for engine in ("bun", "jsc")},
                       needs_lines=False)
    print_real_program(folder, *bun_program())
