"""LuaJIT's frames on known stacks, with and without its compiler."""

from pathlib import Path

from harness.known_calls import print_table
from harness.known_lua import KnownLua, luajit_command
from harness.live import ordinary_user

VERSIONS = ["system", "luajit-openresty"]
SECONDS = 3


def main(_: Path) -> None:
    with ordinary_user() as (folder, _drop):
        program = KnownLua(folder)
        print_table("LuaJIT", ((f"{version}, JIT {'on' if is_compiling else 'off'}", program,
                                [*luajit_command(version, is_compiling, folder), program.path,
                                 SECONDS])
                               for version in VERSIONS for is_compiling in (False, True)))
