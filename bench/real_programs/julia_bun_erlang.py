"""A real program for each of Julia, Bun and Erlang."""

from pathlib import Path
from typing import Any

from harness import tool

Program = tuple[str, list[Any]]


def julia_program() -> Program:
    home = tool("julia1.12")
    return "Julia 1.12, its own tests of float printing", [
        home / "bin/julia", "--startup-file=no", "-e", "using Random, Test; include(ARGS[1])",
        home / "share/julia/test/ryu.jl"]


def bun_program() -> Program:
    lib = tool("npm") / "node_modules/typescript/lib"
    return "Bun, tsc", [tool("bun") / "bin/bun", lib / "tsc.js", "--noEmit", "--target", "es2022",
                        lib / "typescript.d.ts"]


def erlang_program(folder: Path) -> Program:
    home = tool("erlang29")
    stdlib = next(home.glob("lib/erlang/lib/stdlib-*"))
    return "OTP 29, compiling erl_lint", [home / "bin/erlc", "-o", folder, "-I", stdlib / "include",
                                          stdlib / "src/erl_lint.erl"]


def programs(folder: Path) -> list[Program]:
    return [julia_program(), bun_program(), erlang_program(folder)]
