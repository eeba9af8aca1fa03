"""A generated Python program whose every right stack is known, and the judge of its profiles.

Its functions form a tree. Each line calls at most one of them, so a stack is right only if every
frame stands on the line that calls the next.
"""

import contextlib
import random
import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import compile_program, run
from harness.live import ordinary_user, record_whole_run

HEAD = """import ctypes, gc, os, sys, threading, time
lib = ctypes.CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "python_hops"))
hop, burn, callback, made = lib.native_hop, lib.native_burn, ctypes.CFUNCTYPE(None), [0]
"""
# How a child is defined, what it is called, and the line that calls it.
FORMS = [
    ("def f{n}(_=0):", "f{n}", "f{n}()"),
    ("def f{n}(_=0):", "f{n}", "f{n}(*(), **{{}})"),
    ("def f{n}(_=0):", "f{n}", "sorted([0], key=f{n})"),
    ("def f{n}(_=0):", "f{n}", "hop(callback(f{n}))"),
    ("def función{n}(_=0):", "función{n}", "función{n}()"),
    ("def 函数{n}(_=0):", "函数{n}", "函数{n}()"),
    ("class C{n}:\n def run(self):", "C{n}.run", "C{n}().run()"),
    ("class C{n}:\n def __init__(self):", "C{n}.__init__", "C{n}()"),
    ("class C{n}:\n def __add__(self, _):", "C{n}.__add__", "C{n}() + 1"),
    ("class C{n}:\n def __getitem__(self, _):", "C{n}.__getitem__", "C{n}()[0]"),
    ("def g{n}():", "g{n}", "list(g{n}())"),
    ("def g{n}():", "g{n}", "for _ in g{n}(): pass"),
    ("async def a{n}():", "a{n}", "list(a{n}().__await__())"),
]
MADE_KINDS = 7
MAIN = """def make():
    n = made[0] = made[0] + 1
    text = "\\n" * (n % 50) + f"def made{n}():\\n  burn(30000)\\n  leaf{n % KINDS}()\\nmade{n}()"
    exec(compile(text, f"<made {n}>", "exec"), dict(globals()))
def main():
    while time.process_time() < float(sys.argv[1]):
        f0()
        make()
        gc.collect(0)
other = threading.Thread(target=main, name="the other thread of this program")
other.start()
print("ready", flush=True)
main()
other.join()
""".replace("KINDS", str(MADE_KINDS))


@dataclass
class Frame:
    function: str
    tier: str
    file: str
    line: int
    function_line: int


def read_stacks(profile, where="1"):
    """Gives (frames from the root, number of samples) for each stack."""
    with contextlib.closing(sqlite3.connect(profile)) as database:
        places = {}
        for location, *frame in database.execute(
                "SELECT location_id, function, tier, file, calls.line, functions.line FROM calls "
                "JOIN functions ON functions.id = function_id ORDER BY location_id, level"):
            places.setdefault(location, []).append(Frame(*frame))
        links = {row[0]: row[1:] for row in database.execute(
            "SELECT id, caller_id, location_id FROM stacks")}
        counts = database.execute(f"SELECT stack_id, sum(count) FROM named_samples WHERE {where} "
                                  "GROUP BY stack_id").fetchall()
    for stack, count in counts:
        frames = []
        while stack:
            stack, location = links[stack]
            frames[:0] = places[location]
        yield frames, count


class KnownProgram:
    def __init__(self, folder, seed=1):
        self.path = Path(folder) / "known.py"
        self.lines = HEAD.splitlines()
        self.callees = {}  # by line: the first line of the function that it calls
        self.bodies = {}  # by first line: the name and the last line
        self.random = random.Random(seed)
        self.count = 0
        self.add_function(FORMS[0], depth=0)
        self.leaves = [self.add_function((f"def leaf{n}():", f"leaf{n}"), depth=9)[1]
                       for n in range(MADE_KINDS)]
        make = len(self.lines) + 1
        self.lines += MAIN.splitlines()
        self.bodies.update({1: ("<module>", len(self.lines)), make: ("make", make + 3),
                            make + 4: ("main", make + 8)})
        root = self.lines.index("def f0(_=0):") + 1
        self.callees.update({make + 6: root, make + 7: make, make + 12: make + 4})
        self.path.write_text("\n".join(self.lines) + "\n", encoding="utf-8")
        compile_program("python_hops.c", folder, "-shared", "-fPIC")

    def add_function(self, form, depth):
        """Returns its number and its first line."""
        number = self.count
        self.count += 1
        forms = [self.random.choice(FORMS) for _ in range(2 if depth < 6 else 0)]
        children = [(child[2], *self.add_function(child, depth + 1)) for child in forms]
        self.lines += form[0].format(n=number).splitlines()
        first = len(self.lines)
        self.lines.append(f"  for i in range({self.random.choice([3, 30, 300])}): x = [i, i * i]")
        for call, child, child_line in children:
            self.lines += [""] * self.random.choice([0, 0, 3, 200])
            self.lines.append("  " + call.format(n=child))
            self.callees[len(self.lines)] = child_line
        if self.random.random() < 0.1:
            self.lines.append("  burn(20000)")
        self.lines.append("  yield" if form[1].startswith("g") else "  return")
        self.bodies[first] = (form[1].format(n=number), len(self.lines))
        if form[0].startswith("class"):  # its body runs once, and the collector may run in it
            self.bodies[first - 1] = (f"C{number}", first)
            self.callees[first - 1] = first - 1
        return number, first

    def is_real(self, frame, has_qualified_names):
        """Whether there is such a function, with such a line."""
        if frame.file.startswith("<made "):
            number = int(frame.file[6:-1])
            first = number % 50 + 1
            if frame.function == "<module>":
                return frame.line in (None, 1, first, first + 3)
            return (frame.function, frame.function_line) == (f"made{number}", first) and (
                frame.line is None or first <= frame.line <= first + 2)
        name, last = self.bodies.get(frame.function_line, ("", 0))
        return frame.function == (name if has_qualified_names else name.split(".")[-1]) and (
            frame.line is None or frame.function_line <= frame.line <= last)

    def text_at(self, frame):
        if not frame.file.startswith("<made "):
            return self.lines[frame.line - 1] if frame.line else ""
        return "burn(" if frame.line == frame.function_line + 1 else ""

    def calls(self, caller, callee):
        if callee.file.startswith("<made "):
            if callee.function == "<module>":
                return "exec(" in self.text_at(caller)
            return (caller.function, caller.file, caller.line) == (
                "<module>", callee.file, callee.function_line + 3)
        if caller.file.startswith("<made "):
            return (caller.line == caller.function_line + 2 and
                    callee.function_line == self.leaves[int(caller.file[6:-1]) % MADE_KINDS])
        return self.callees.get(caller.line) == callee.function_line

    def is_right(self, frames, has_qualified_names):
        last, natives, outer = None, [], []
        for frame in frames:
            if not self.is_own(frame):
                (natives if last else outer).append(frame.function)
                continue
            if not self.is_real(frame, has_qualified_names):
                return False
            if not last:
                is_thread = any(name.endswith("_bootstrap_inner") for name in outer)
                if frame.function != ("main" if is_thread else "<module>"):
                    return False
            elif (not self.calls(last, frame) or "native_burn" in natives
                  or ("native_hop" in natives) != ("hop(" in self.text_at(last))
                  or any("EvalFrameDefault" in name for name in natives)):
                return False
            last, natives = frame, []
        return all(call not in natives or text in self.text_at(last)
                   for call, text in (("native_burn", "burn("), ("native_hop", "hop(")))

    def is_own(self, frame):
        return frame.tier == "interpreted" and bool(frame.file) and (
            frame.file.startswith("<made ") or frame.file.endswith("/known.py"))

    def judge(self, profile, has_qualified_names):
        """Counts the samples in script code as right, marked or wrong, and keeps examples."""
        verdicts, examples = Counter(), Counter()
        for frames, count in read_stacks(profile):
            names = [frame.function for frame in frames]
            is_ours = any(self.is_own(frame) for frame in frames)
            # One evaluator can be without a frame, as it is entered or left.
            has_lost = ("native_hop" in names or "native_burn" in names
                        or sum("EvalFrameDefault" in name for name in names) > 1)
            if any(name.startswith(("[gap:", "[incomplete:")) for name in names):
                verdict = "marked" if is_ours or has_lost or "Python" in str(names) else None
            elif is_ours:
                verdict = "right" if self.is_right(frames, has_qualified_names) else "wrong"
            else:
                verdict = "wrong" if has_lost else None
            if verdict:
                verdicts[verdict] += count
            if verdict in ("marked", "wrong"):
                examples[verdict + " " + ";".join(
                    f"{frame.function}:{frame.line}" if frame.tier == "interpreted"
                    else frame.function for frame in frames)] += count
        return Verdict(verdicts["right"], verdicts["marked"], verdicts["wrong"], examples)


@dataclass
class Verdict:
    right: int
    marked: int
    wrong: int
    examples: Counter

    @property
    def total(self):
        return self.right + self.marked + self.wrong

    def __str__(self):
        worst = sorted(self.examples.items(), key=lambda item: (item[0][0] != "w", -item[1]))
        return (f"{self.right} right, {self.marked} marked, {self.wrong} wrong\n"
                + "".join(f"{count} {stack}\n" for stack, count in worst[:6]))


def record_and_judge(python, seconds, is_attached=False, is_root=True, options=()):
    """Runs it for that much CPU time. An ordinary user gets links to the runtime's files."""
    has_qualified_names = run(python, "-c", "import sys; print(sys.version_info >= (3, 11))"
                              ).stdout == "True\n"
    with ordinary_user() as (folder, drop):
        drop = [] if is_root else drop
        if drop and not str(python).startswith("/usr/"):
            run("cp", "-al", Path(python).parents[1], folder / "runtime")
            python = folder / "runtime/bin/python"
        program = KnownProgram(folder)
        command = [python, program.path, seconds]
        profile = record_whole_run(folder, drop, command, is_attached, options)
        return program.judge(profile, has_qualified_names)
