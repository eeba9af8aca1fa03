"""Generated programs whose functions form a tree, and the judge of their profiles.

Each line calls at most one function of the tree, so a stack is right only if every frame stands on
the line that calls the next. A language gives the forms of its functions and calls.
"""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.known_python import Verdict, read_stacks
from harness.live import IS_ROOT, ordinary_user, record_whole_run


@dataclass
class Form:
    """Texts in which {n} stands for the function's number."""

    head: str
    name: str
    call: str
    tail: str = "}}"
    is_small: bool = False  # it only calls another, so a compiler inlines it


class KnownCalls:
    """A subclass sets these, and says in `fits` what may stand around its own frames."""

    file_name = head = tail = ""
    forms, work = [], []  # the first form is the root's; work is lines that spend time

    def __init__(self, folder, depth=5):
        self.path = Path(folder) / self.file_name
        self.lines = self.head.splitlines()
        self.callees = {}  # by line: the name of the function that it calls
        self.bodies = {}  # by name: the range of its lines
        self.random = random.Random(1)
        self.count = 0
        self.root = self.add_function(self.forms[0], depth)[1]
        self.path.write_text("\n".join(self.lines) + "\n" + self.tail, encoding="utf-8")

    def add_function(self, form, depth):
        """Returns its call and its name."""
        number = self.count
        self.count += 1
        width = 0 if depth <= 0 else 1 if form.is_small else 2
        children = [self.add_function(self.forms[self.count % len(self.forms)],
                                      depth - (not form.is_small)) for _ in range(width)]
        first = len(self.lines) + 1
        self.lines += form.head.format(n=number).splitlines()
        if not (form.is_small and children):
            self.lines += [self.work[0], self.random.choice(self.work)]
        for call, name in children:
            self.lines += [""] * self.random.choice([0, 0, 3, 200]) + [call]
            self.callees[len(self.lines)] = name
        self.lines += form.tail.format(n=number).splitlines()
        self.bodies[form.name.format(n=number)] = range(first, len(self.lines) + 1)
        return form.call.format(n=number), form.name.format(n=number)

    def fits(self, line, others, callee):
        """Whether these names can follow a line's text, or the root, and lead to the callee."""
        raise NotImplementedError

    def call_of(self, name):
        return next((self.lines[line - 1] for line, callee in self.callees.items()
                     if callee == name), "")

    def text_at(self, frame):
        return frame and (self.lines[frame.line - 1] if frame.line else "")

    def is_in_body(self, frame):
        return frame.line in self.bodies[frame.function]

    def is_right(self, frames):
        last, others = None, []
        for frame in frames:
            if frame.function not in self.bodies:
                others += [frame.function] * (frame.tier != "kernel")
                continue
            if (Path(frame.file or "").name != self.file_name
                    or not self.is_in_body(frame)
                    or (last and self.callees.get(last.line) != frame.function)
                    or not self.fits(self.text_at(last), others, frame.function)):
                return False
            last, others = frame, []
        return self.fits(self.text_at(last), others, None)

    def verdict_on(self, frames):
        """None for a sample that does not count."""
        if any(frame.function.startswith(("[gap:", "[incomplete:")) for frame in frames):
            return "marked"
        return "right" if self.is_right(frames) else "wrong"

    def judge(self, profile):
        verdicts, examples = Counter(), Counter()
        for frames, count in read_stacks(profile):
            verdict = not frames[0].function.startswith("[not sampled") and self.verdict_on(frames)
            verdicts[verdict] += count
            if verdict in ("marked", "wrong"):
                places = (f"{f.function}:{f.line}" for f in frames if f.tier != "kernel")
                examples[f"{verdict} {';'.join(places)}"] += count
        return Verdict(verdicts["right"], verdicts["marked"], verdicts["wrong"], examples)


class KnownManagedCalls(KnownCalls):
    """For a runtime with a JIT. Samples with no generated code, as in the JIT, do not count.

    A subclass names the function that calls the root, and the helpers that lines can call.
    """

    start, helpers = "", {}  # the second by their frames' names

    def is_in_body(self, frame):
        """A frame with no line is right only as the innermost, since it can have no callee."""
        return not frame.line or super().is_in_body(frame)

    def fits(self, line, others, callee):
        called = [self.helpers[name] for name in others if name in self.helpers]
        if line is None:
            return not called and (not callee or (callee == self.root and self.start in others))
        wanted = [name for name in self.helpers.values() if name + "(" in line]
        return called == wanted or not (callee or called)

    def verdict_on(self, frames):
        has_generated = any(frame.tier not in ("native", "kernel", "mark") for frame in frames)
        verdict = has_generated and super().verdict_on(frames)
        # Code that first ran as the process ended has no name, which is no wrong name.
        is_unnamed = any(frame.function.startswith("[jit 0x") for frame in frames)
        return "marked" if verdict == "wrong" and is_unnamed else verdict


def record_known(program, command, is_attached=False, is_root=True, options=()):
    """Judges a recording of a command that prints "ready" once it has started."""
    with ordinary_user() as (folder, drop):
        drop = [] if is_root else drop
        profile = record_whole_run(folder, drop, command, is_attached, options)
        return program.judge(profile)


def assert_right(verdict):
    assert verdict.total > 500, str(verdict)
    assert verdict.right >= 0.98 * verdict.total, str(verdict)
    assert verdict.wrong <= 0.001 * verdict.total, str(verdict)


def print_table(title, rows, as_others=True):
    """Records each (name, program, command) of rows in every way, and prints a row of figures."""
    ways = [(is_attached, is_root) for is_root in [True, False][:1 + (IS_ROOT and as_others)]
            for is_attached in (False, True)]
    print("Percent right / percent wrong with no mark, of the samples in a generated program.\n")
    print(f"| {title} |", " | ".join(
        f"{'root' if is_root and IS_ROOT else 'user'}, {'attached' if is_attached else 'launched'}"
        for is_attached, is_root in ways), "|\n|---|" + "--:|" * len(ways))
    for name, program, command in rows:
        verdicts = [record_known(program, command, *way) for way in ways]
        print(f"| {name} |", " | ".join(
            f"{100 * each.right / each.total:.1f} / {100 * each.wrong / each.total:.2f}"
            for each in verdicts), "|", flush=True)
