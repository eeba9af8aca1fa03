"""Generates Julia whose right stacks are known. The inner half is a package, with an image."""

import os
import random
import re
from pathlib import Path

from harness import run
from harness.made_js import Function

LEVELS, WIDTH, PACKAGE_LEVEL = 6, 6, 3

# Ways to call F with x. VIA is a function of its own in between, which is defined as given.
CALLS = [
    *[("x = F(x)", "")] * 5,
    ("x = Base.invokelatest(F, x)::Int", ""),
    ("x = Base.inferencebarrier(F)(x)::Int", ""),
    ("try; x = F(x); x & 255 == 0 && throw(x); catch; x += 1; end", ""),
    ("x = sum(VIA, x & 255:x & 255 + 1)", "VIA(y) = F(y) + 1"),
    ("x += sort!([x, 1], by=VIA)[1]", "VIA(y) = F(y) + 1"),
    ("@ccall qsort([x, 1]::Ptr{Int}, 2::Csize_t, 8::Csize_t, "
     "@cfunction(VIA, Cint, (Ptr{Int}, Ptr{Int}))::Ptr{Cvoid})::Cvoid",
     "VIA(a, b) = Cint(F(unsafe_load(a)) & 1)"),
]
WORK = [
    "for i in 1:200; x = (31x + i) ⊻ (x >>> 7); end",
    "@simd for i in 1:(x & 63); x += i * i ⊻ 5; end",
    "x += length(string(x))",
    "x += sum(fill(x, 40))",
]
MAIN = """\
function main(milliseconds)
    x, last = 1, @ccall(clock()::Clong) + 1000milliseconds
    while @ccall(clock()::Clong) < last
        for root in roots, _ in 1:20; x = root(x)::Int; end
        yield()
    end
end
main(1)
println("ready")
flush(stdout)
tasks = [Threads.@spawn main(parse(Int, ARGS[1])) for _ in 1:2]
main(parse(Int, ARGS[1]))
foreach(wait, tasks)
"""


def _names(level):
    return [f"f{level}_{i}{'!' * (i % 2)}" for i in range(WIDTH)]


def _write_function(name, level, chance, text, file, functions):
    first, calls, vias = len(text) + 1, set(), []
    text.append(f"{chance.choice(['@inline', '@noinline'])} function {name}(x::Int)")
    for _ in range(2):
        text.append("    " + chance.choice(WORK))
        if level + 1 == LEVELS:
            continue
        callee, line = chance.choice(_names(level + 1)), len(text) + 1
        call, definition = (part.replace("F", callee).replace("VIA", f"via{level}_{line}")
                            for part in chance.choice(CALLS))
        text.append("    " + call)
        calls.add((line, f"via{level}_{line}" if definition else callee))
        vias += [(f"via{level}_{line}", callee, definition)] if definition else []
    text += ["    return x", "end"]
    functions[name] = Function(file, range(first, len(text) + 1), calls)
    # @cfunction needs its function when the caller is defined, so it goes on a line left before.
    for number, (via, callee, definition) in enumerate(vias, first - 2):
        text[number - 1] = definition
        functions[via] = Function(file, range(number, number + 1), {(number, callee)})


def known_program(julia, folder, seed=1):
    """Gives the functions by name, a command that lacks its milliseconds, and its environment."""
    chance, functions, folder = random.Random(seed), {}, Path(folder)
    inner, outer = ["module Inner"], [f"using Inner: {', '.join(_names(PACKAGE_LEVEL))}"]
    for level in reversed(range(LEVELS)):
        text, file = (inner, "Inner.jl") if level >= PACKAGE_LEVEL else (outer, "known.jl")
        for name in _names(level):
            text += ["", ""]
            _write_function(name, level, chance, text, file, functions)
    inner += [f"foreach(f -> f(1), [{', '.join(_names(PACKAGE_LEVEL))}])", "end"]
    outer.append(f"const roots = [{', '.join(_names(0))}]")
    first = len(outer) + 1
    functions["main"] = Function("known.jl", range(first, first + 7),
                                 {(first + 3, name) for name in _names(0)})
    (folder / "Inner.jl").write_text("\n".join(inner))
    (folder / "known.jl").write_text("\n".join([*outer, MAIN]))
    environment = {**os.environ, "JULIA_DEPOT_PATH": f"{folder}/depot:",
                   "JULIA_LOAD_PATH": f"{folder}:@stdlib", "HOME": str(folder)}
    command = [*julia, "--startup-file=no", "--threads=2"]
    run(*command, "-e", "using Inner", env=environment, timeout=900)
    return functions, [*command, folder / "known.jl"], environment


def script_frames(rows):
    """For made_js.judge. A task's closure and the script's top level come before main."""
    return [(name, Path(file).name, line) for name, file, line in rows
            if Path(file or "").name in ("known.jl", "Inner.jl")
            and not re.match(r"#\d|top-level scope|jlcapi_", name)]
