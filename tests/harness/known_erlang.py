"""Generates Erlang whose right stacks are known."""

import random
import re
from pathlib import Path

from harness import run
from harness.made_js import Function

LEVELS, WIDTH = 6, 8

# Ways to call F with X, none of them a tail call. VIA is a function of its own in between.
CALLS = [*["F(X)"] * 4, "?MODULE:F(X)", "apply(?MODULE, F, lists:duplicate(1, X))",
         "try F(X) catch _ -> X end", "hd(lists:map(fun VIA/1, [X, 1]))",
         "maps:get(a, maps:map(fun VIA/2, #{a => X}))"]
WORK = ["spin(X, 60)", "erlang:phash2({X, a})", "length(integer_to_list(X))",
        "lists:sum(lists:seq(1, X band 31))", "map_size(#{X => 1, a => X})"]
HEAD = """\
-module(known).
-compile([export_all, nowarn_export_all]).
spin(X, 0) -> X;
spin(X, N) -> spin((31 * X + N) band 16#ffffff, N - 1).
main(X, End) ->
    Y = {calls},
    case statistics(runtime) of {{Used, _}} when Used < End -> main(Y band 255, End); _ -> Y end.
start([Milliseconds]) ->
    io:format("ready~n"),
    End = element(1, statistics(runtime)) + list_to_integer(Milliseconds),
    Workers = [spawn_monitor(known, main, [X, End]) || X <- lists:seq(1, 4)],
    [receive {{'DOWN', Monitor, _, _, normal}} -> ok end || {{_, Monitor}} <- Workers],
    halt().
"""


def _write_function(name, level, chance, text, functions):
    first, calls, vias = len(text) + 1, set(), []
    text.append(f"{name}(X0) ->")
    steps = [chance.choice(kind) for kind in [WORK, CALLS if level + 1 < LEVELS else WORK] * 2]
    for number, step in enumerate(steps):
        line, callee = len(text) + 1, f"f{level + 1}_{chance.randrange(WIDTH)}"
        via = f"via{line}"
        words = {"F": callee, "VIA": via, "X": f"X{number}"}
        value = re.sub(r"\b(F|VIA|X)\b", lambda found, words=words: words[found[0]], step)
        text.append(f"    X{number + 1} = ({value}) band 16#ffff,")
        calls.add((line, via if "VIA" in step else callee if step in CALLS else step.split("(")[0]))
        if "VIA" in step:
            vias.append((via, "_, X" if "VIA/2" in step else "X", callee))
    text.append(f"    X{len(steps)} + X0.")
    functions[name] = Function("known.erl", range(first, len(text) + 1), calls)
    for via, parameters, callee in vias:
        text.append(f"{via}({parameters}) -> {callee}(X) + 1.")
        line = len(text)
        functions[via] = Function("known.erl", range(line, line + 1), {(line, callee)})


def known_program(binaries, folder, seed=1):
    """Gives the functions by name, and a command that lacks its milliseconds."""
    chance, roots = random.Random(seed), [f"f0_{i}" for i in range(WIDTH)]
    text = HEAD.format(calls=" + ".join(f"{root}(X)" for root in roots)).splitlines()
    functions = {"spin": Function("known.erl", range(3, 5)),
                 "main": Function("known.erl", range(5, 8), {(6, root) for root in roots})}
    for level in range(LEVELS):
        for i in range(WIDTH):
            _write_function(f"f{level}_{i}", level, chance, text, functions)
    (Path(folder) / "known.erl").write_text("\n".join(text) + "\n")
    run(Path(binaries) / "erlc", "known.erl", cwd=folder)
    return functions, [Path(binaries) / "erl", "+S", 2, "+sbwt", "none", "-noshell", "-pa", folder,
                       "-run", "known", "start"]


def script_frames(rows):
    """For made_js.judge."""
    return [(found[1], Path(file or "known.erl").name, line) for name, file, line in rows
            if (found := re.fullmatch(r"known:(?!start|')(\w+)/\d", name))]
