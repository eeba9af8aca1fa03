"""Generates JavaScript whose right stacks are known, and judges a profile of it."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from harness import tool

LEVELS, WIDTH = 6, 12

# Ways to call F with x. Those with a callback or a generator put a function of that name between.
CALLS = [
    *["x = F(x);"] * 6,
    "if (x & 1) x = F(x + 0.5) | 0;",
    "try { x = F(x); } catch (e) { x++; }",
    "x = [x, 1].map(function VIA(y) { return F(y + x); })[0];",
    "[2, 1].sort(function VIA(a, b) { x = F(x); return a - b; });",
    "JSON.stringify({ toJSON: function VIA() { return x = F(x); } });",
    "JSON.parse('1', function VIA() { return x = F(x); });",
    "'a'.replace(/a/, function VIA() { return x = F(x); });",
    "x = (function* VIA() { yield F(x); })().next().value;",
    "x = Reflect.apply(F, null, [x]);",
]
WORK = [
    "x = (Math.imul(x, 1103515245) + 12345) >> 3;",
    "for (let i = 0; i < 60; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 7);",
    "globalThis.kept[x & 0x3fff] = { x, list: [x, x + 1, `${x}`] };",
    "x += /(\\d+)7|x+y/.test(`${x}`) ? 1 : 2;",
    "x += globalThis.shape.value | 0;",
]

# Each round makes a function anew. Now and then all code that knows `shape` is thrown away.
MAIN = """\
globalThis.kept = new Array(0x4000);
globalThis.shape = { value: 1 };
const roots = Object.values(require('./level0.cjs'));
function main(milliseconds) {
  const end = process.cpuUsage().user + 1000 * milliseconds;
  for (let round = 0, x = 1; process.cpuUsage().user < end; round++) {
    for (const root of roots) x = root(x) | 0;
    if (round % 16 === 0) x = (0, eval)(`(function fresh${round}(f, x) {
      for (let i = 0; i < 30; i++) x = f(x) | 0; return x; })//# sourceURL=fresh${round}.cjs`
    )(roots[0], x);
    if (round % 100 === 99) globalThis.shape = { [`k${round}`]: 0, value: round / 7 };
    if (round % 50 === 49) globalThis.gc?.();
  }
}
require('fs').writeSync(1, 'ready\\n');
main(Number(process.argv[2]));
"""


def runtime_command(name, *v8_flags):
    """The words that run a script: "node" for the distribution's, or a name for fetch-tool."""
    if name.startswith("deno"):
        flags = [f"--v8-flags={','.join(v8_flags)}"] if v8_flags else []
        return [tool(name) / "bin/deno", "run", "-A", *flags]
    return [name if name == "node" else tool(name) / "bin/node", *v8_flags]


@dataclass
class Function:
    file: str
    lines: range
    calls: set = field(default_factory=set)  # of a line and a callee


def _write_function(name, level, chance, text, functions):
    file, first, calls = f"level{level}.cjs", len(text) + 1, set()
    text.append(f"function {name}(x) {{")
    for _ in range(chance.randint(1, 3)):
        text.append(f"  {chance.choice(WORK)}")
        if level + 1 == LEVELS or chance.random() < 0.2:
            continue
        callee, line = f"f{level + 1}_{chance.randrange(WIDTH)}", len(text) + 1
        call, via = chance.choice(CALLS), f"via{level}_{line}"
        text.append("  " + call.replace("F", callee).replace("VIA", via))
        if "VIA" in call:
            functions[via] = Function(file, range(line, line + 1), {(line, callee)})
        calls.add((line, via if "VIA" in call else callee))
    text += ["  return x | 0;", "}"]
    functions[name] = Function(file, range(first, len(text) + 1), calls)


def generate(folder, seed=1):
    """Writes main.cjs, which takes its milliseconds, and gives the functions by name."""
    chance, functions = random.Random(seed), {}

    def names(level):
        return [f"f{level}_{i}" for i in range(WIDTH)]

    for level in range(LEVELS):
        text = [f"// {'é' if level % 3 == 1 else '→' if level % 3 else ''}"] * (1 + 100 * level)
        if level + 1 < LEVELS:
            text.append(f"const {{ {', '.join(names(level + 1))} }} ="
                        f" require('./level{level + 1}.cjs');")
        for name in names(level):
            _write_function(name, level, chance, text, functions)
        text.append(f"module.exports = {{ {', '.join(names(level))} }};")
        ending = "\r\n" if level == 2 else "\n"
        (Path(folder) / f"level{level}.cjs").write_bytes(ending.join(text).encode())
    (Path(folder) / "main.cjs").write_text(MAIN)
    functions["main"] = Function("main.cjs", range(4, 15),
                                 {(7, name) for name in names(0)} | {(10, "fresh")})
    functions["fresh"] = Function("fresh.cjs", range(1, 3), {(2, "f0_0")})
    return functions


def _fault(frames, functions, needs_lines):
    """What is wrong with the script frames of a stack, from main inwards; or None."""
    if not frames or frames[0][0] != "main":
        return "it does not begin in main"
    for (name, file, line), callee in zip(frames, [frame[0] for frame in frames[1:]] + [None]):
        function = functions.get(name)
        if not function or function.file != file:
            return f"{name} is not in {file}"
        if line not in function.lines and (line or needs_lines):
            return f"{name} has no line {line}"
        if callee and not any(to == callee and line in (at, None) for at, to in function.calls):
            return f"{name}:{line} does not call {callee}"
    return None


def _script_frames(rows):
    frames = []
    for name, file, line in rows:
        file = Path(file or "").name
        if name.startswith("fresh") and file == f"{name}.cjs":
            frames.append(("fresh", "fresh.cjs", line))
        elif file.endswith(".cjs") and not name.startswith("("):
            frames.append((name, file, line))
    return frames


def judge(profile, functions, needs_lines=True, script_frames=_script_frames):
    """
    Counts the samples in script code as "right", "approximate", otherwise "marked" or "wrong", and
    counts the faults too. A sample with unknown frames counts as script code.
    """
    verdicts, faults = Counter(), Counter()
    with closing(sqlite3.connect(profile)) as database:
        stacks = {}
        for stack, *row in database.execute(
                "SELECT stack_id, function, file, line, is_approximate, tier FROM stack_frames"
                " JOIN calls USING (location_id) ORDER BY stack_id, depth DESC, level"):
            stacks.setdefault(stack, []).append(row)
        samples = database.execute(
            "SELECT stack_id, name, is_doubtful, sum(count) FROM samples JOIN endings"
            " ON endings.id = ending_id WHERE name != 'not sampled' GROUP BY 1, 2, 3").fetchall()
    for stack, ending, is_doubtful, count in samples:
        rows = stacks[stack]
        frames = script_frames(row[:3] for row in rows)
        is_unnamed = any(row[0].startswith(("[jit", "[interpreted", "[compiled", "[inlined"))
                         for row in rows)
        is_generated = any(row[4] not in ("native", "kernel", "mark") for row in rows)
        if not frames and not is_unnamed and (ending == "root" or not is_generated):
            continue
        mark = (ending if ending != "root" else "unnamed" if is_unnamed else
                "doubtful" if is_doubtful else "approximate" if any(row[3] for row in rows) else "")
        # A line that is not known shows as none. That is not right, but it misleads nobody.
        if not mark and needs_lines and not all(line for _, _, line in frames):
            mark = "" if _fault(frames, functions, False) else "no line"
        fault = mark or _fault(frames, functions, needs_lines)
        if mark == "approximate" and _fault(frames, functions, False):
            mark = fault = "impossible, and marked approximate"
        verdicts[mark if mark == "approximate" else "marked" if mark else
                 "wrong" if fault else "right"] += count
        if fault:
            inner = [row[0] for row in rows if row[4] != "kernel"][-3:]
            faults[f"{fault}: {';'.join(inner)}"] += count
    return verdicts, faults


def assert_stacks_are_right(profile, functions, needs_lines=True, least=0.95):
    """A test has too few samples to hold it to a thousandth, which `make accuracy` does."""
    verdicts, faults = judge(profile, functions, needs_lines)
    count = sum(verdicts.values())
    assert count >= 100, f"only {count} samples to judge by"
    assert verdicts["right"] + verdicts["approximate"] >= least * count, faults.most_common(8)
    assert verdicts["wrong"] <= 2 + count / 200, faults.most_common(8)
    assert verdicts["approximate"] <= count * (0.15 if needs_lines else 0.6)
