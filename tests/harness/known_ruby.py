"""A generated Ruby program whose every right stack is known, and the judge of its profiles.

Its methods form a tree. Each line calls at most one of them, through known blocks and built-in
methods, so a stack is right only if every frame stands on the line that calls the next.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import compile_program, run, tool
from harness.known_python import Verdict, read_stacks
from harness.live import ordinary_user, record_whole_run

SYSTEM_RUBY = Path("/usr/bin/ruby")
LONG = "_with_a_name_that_is_too_long_for_one_slot_of_the_heap" * 13
# How a method is defined, what it is called, and the expression that calls it.
DEFINITIONS = [
    ("def f{n}", "end", "Object#f{n}", "f{n}"),
    ("def f{n}", "end", "Object#f{n}", "send(:f{n})"),
    ("def 函数{n}", "end", "Object#函数{n}", "函数{n}"),
    (f"def f{{n}}{LONG}", "end", f"Object#f{{n}}{LONG}", f"f{{n}}{LONG}"),
    ("class C{n}; def run", "end end; O{n} = C{n}.new", "C{n}#run", "O{n}.run"),
    ("class C{n}; def <=>(_)", "end end; O{n} = C{n}.new", "C{n}#<=>", "O{n} <=> 1"),
    ("class C{n}; def self.run", "end end", "C{n}.run", "C{n}.run"),
    ("class C{n}; def method_missing(_)", "end end; O{n} = C{n}.new", "C{n}#method_missing",
     "O{n}.absent"),
    ("module M{n}; class Inner; def run", "end end end; O{n} = M{n}::Inner.new", "M{n}::Inner#run",
     "O{n}.run"),
    ("module M{n}; def run", "end end; O{n} = Class.new {{ include M{n} }}.new", "M{n}#run",
     "O{n}.run"),
    ("module M{n}; module_function def run", "end end", "M{n}.run", "M{n}.run"),
    ("C{n} = Class.new {{ @a = 'Other'; def run", "end }}; O{n} = C{n}.new", "C{n}#run",
     "O{n}.run"),
    ("O{n} = Class.new {{ def run{n}", "end }}.new", "run{n}", "O{n}.run{n}"),
]
# What lies between a line and the method that it calls. A number is a block of that level, None a
# fiber's start, and a name a built-in method. "?" marks one that some versions do not call.
WAYS = [
    ("{}", []),
    ("{}", []),
    ("'a' =~ /a/; {}", []),
    ("[0].each {{ {} }}", ["Array#each", 1]),
    ("1.times {{ [0].map {{ {} }} }}", ["Integer#times", 1, "Array#map?", "Array#collect?", 2]),
    ("(0..0).sort_by {{ {}; 0 }}", ["Enumerable#sort_by", "Range#each", 1]),
    ("'a'.gsub(/a/) {{ {}; '' }}", ["String#gsub", 1]),
    ("-> {{ {} }}.call", [1]),
    ("instance_exec {{ {} }}", ["BasicObject#instance_exec", 1]),
    ("hop(0) {{ {} }}", ["Kernel#hop", 1]),
    ("catch {{ |tag| {}; throw tag }}", ["Kernel#catch", 1]),
    ("begin; raise FAULT; rescue; {}; end", []),
    ("Fiber.new {{ {} }}.resume", [None, 1]),
]
HEAD = """require_relative "ruby_hops"
FAULT = RuntimeError.new.tap { _1.set_backtrace([]) }
"""
MADE_KINDS = 7
MAKE = """def make
  n = $made += 1
  text = "class Made; def made#{n}\\n burn(30000)\\n leaf#{n % KINDS}\\n end end"
  eval(text, TOPLEVEL_BINDING, "(made #{n})", n % 50 + 1)
  Made.new.send("made#{n}")
  Made.remove_method("made#{n}")
  GC.start(full_mark: false) if n % 4 == 0
  GC.compact if n % 100 == 0
end
def main
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < ARGV[0].to_f
    f0
    make
  end
end
$made = 0
other = Thread.new { main }
$stdout.sync = puts("ready") || $stdout.flush
main
other.join
""".replace("KINDS", str(MADE_KINDS))


@dataclass
class Node:
    """A frame that may be in a stack. A built-in has no lines, and its callees under None."""

    name: str
    lines: range = None
    callees: dict = field(default_factory=dict)

    def fits(self, frame):
        if not self.lines:
            return is_built_in(frame) and frame.function == self.name
        return (frame.function == self.name and frame.file.endswith("/known.rb")
                and frame.function_line == self.lines[0]
                and (frame.line is None or frame.line in self.lines))


def is_built_in(frame):
    if frame.file and frame.file.startswith("<internal:"):
        return True
    return not frame.file and re.fullmatch(r"[A-Z][\w:]*[#.].+", frame.function) is not None


def is_own(frame):
    return bool(frame.file) and (frame.file.endswith("/known.rb") or frame.file.startswith("(made"))


def build_extension(folder):
    built = compile_program("ruby_hops.c", folder, "-shared", "-fPIC")
    built.rename(built.with_suffix(".so"))


class KnownProgram:
    def __init__(self, folder, seed=1):
        self.path = Path(folder) / "known.rb"
        self.lines = HEAD.splitlines()
        self.random = random.Random(seed)
        self.count = 0
        self.roots = []
        root, _ = self.add_method(DEFINITIONS[0], depth=0)
        self.leaves = [self.add_method((f"def leaf{n}", "end", f"Object#leaf{n}", ""), depth=9)[0]
                       for n in range(MADE_KINDS)]
        first = len(self.lines) + 1
        self.lines += MAKE.splitlines()
        self.make = Node("Object#make", range(first, first + 9))
        main = Node("Object#main", range(first + 9, first + 15),
                    {first + 11: [root], first + 12: [self.make]})
        start = first + 16
        self.roots.append(Node("block in <main>", range(start, start + 1), {start: [main]}))
        self.main = main
        self.path.write_text("\n".join(self.lines) + "\n", encoding="utf-8")
        build_extension(folder)

    def add_method(self, definition, depth):
        """Returns its node and the expression that calls it."""
        start, end, name, call = (text.format(n=self.count) for text in definition)
        self.count += 1
        children = [self.add_method(self.random.choice(DEFINITIONS), depth + 1)
                    for _ in range(2 if depth < 6 else 0)]
        self.lines.append(start)
        first = len(self.lines)
        node = Node(name)
        turns = self.random.choice([3, 30, 300])
        self.lines.append(f"  i = 0; (x = [i, i * i]; i += 1) while i < {turns}")
        for child, expression in children:
            self.lines += ["  i = 0" if depth % 2 else ""] * self.random.choice([0, 0, 3, 200])
            text, between = self.random.choice(WAYS)
            self.lines.append("  " + text.format(expression))
            node.callees[len(self.lines)] = self.lead_to(child, between, name)
        if self.random.random() < 0.1:
            self.lines.append("  burn(20000)")
        self.lines.append(end)
        node.lines = range(first, len(self.lines) + 1)
        return node, call

    def lead_to(self, child, between, method):
        """The frames that the last line can call."""
        line, nodes = len(self.lines), [child]
        for step in reversed(between):
            if step is None:
                self.roots += nodes
                nodes = []
            elif isinstance(step, int):
                level = f" ({step} levels)" if step > 1 else ""
                nodes = [Node(f"block{level} in {method}", range(line, line + 1), {line: nodes})]
            else:
                nodes = [Node(step.rstrip("?"), None, {None: nodes})] + nodes * step.endswith("?")
        return nodes

    def is_made_right(self, frames):
        """For the frames inside `make`."""
        own = [frame for frame in frames if is_own(frame)]
        if not own:
            return True
        if not own[0].file.startswith("(made"):
            return False
        number = int(own[0].file[6:-1])
        first = number % 50 + 1
        if own[0].function != f"Made#made{number}":
            return (frames[0].function == "Kernel#eval"
                    and own[0].function in ("<main>", "<compiled>")
                    and [frame.function for frame in own[1:]] in ([], ["<class:Made>"])
                    and all(frame.line in range(first, first + 4) for frame in own))
        made = Node("", range(first, first + 4), {first + 2: [self.leaves[number % MADE_KINDS]]})
        return (frames[0] is own[0] and own[0].function_line == first
                and own[0].line in (None, *made.lines) and self.follows(made, frames))

    def text_at(self, frame):
        if frame.file.startswith("(made"):
            return "burn(" if frame.line == frame.function_line + 1 else ""
        return self.lines[frame.line - 1] if frame.line else ""

    def follows(self, node, frames):
        """Whether the frames after the first, which is the node's, are its callees."""
        frame, *rest = frames
        if node is self.make:
            return self.is_made_right(rest)
        if not any(map(is_own, rest)):
            return is_built_in(frame) or all(
                word in self.text_at(frame) for word in ("burn", "hop")
                if rest and rest[0].function == f"Kernel#{word}")
        return any(callee.fits(rest[0]) and self.follows(callee, rest)
                   for callee in node.callees.get(frame.line if node.lines else None, []))

    def is_right(self, frames):
        names = [frame.function for frame in frames]
        script = [frame for frame in frames if is_own(frame) or is_built_in(frame)]
        if not are_natives_in_place(names):
            return False
        if script[0].function == "<main>":
            callee = next((frame for frame in script[1:] if is_own(frame)), None)
            if script[0].line != len(self.lines) - 1:  # it is defining the methods
                return not callee or callee.function.startswith(("<", "block in <main>"))
            return not callee or self.main.fits(script[1]) and self.follows(self.main, script[1:])
        return any(root.fits(script[0]) and self.follows(root, script) for root in self.roots)

    def judge(self, profile):
        """Counts the samples in script code as right, marked or wrong, and keeps examples."""
        verdicts, examples = Counter(), Counter()
        for frames, count in read_stacks(profile):
            names = [frame.function for frame in frames]
            is_ours = any(map(is_own, frames))
            # One evaluator can be without a frame, as it is entered or left.
            has_lost = {"native_hop", "native_burn"} & {*names} or names.count("rb_vm_exec") > 1
            if any(re.search(r"^\[(gap|incomplete):|\[unknown class", name) for name in names):
                verdict = "marked" if is_ours or has_lost or "Ruby" in str(names) else None
            elif is_ours:
                verdict = "right" if self.is_right(frames) else "wrong"
            else:
                verdict = "wrong" if has_lost else None
            if verdict:
                verdicts[verdict] += count
            if verdict in ("marked", "wrong"):
                examples[verdict + " " + ";".join(
                    f"{frame.function[:40]}:{frame.line}" if is_own(frame) else frame.function
                    for frame in frames)] += count
        return Verdict(verdicts["right"], verdicts["marked"], verdicts["wrong"], examples)


def are_natives_in_place(names):
    """The extension's functions are just inside their methods, and evaluators have given way."""
    methods = {"native_hop": "Kernel#hop", "burn_without_lock": "Kernel#burn"}
    return (all(methods.get(callee, caller) == caller for caller, callee in zip(names, names[1:]))
            and names.count("Kernel#hop") - names.count("native_hop") in (0, 1)
            and names.count("rb_vm_exec") <= 1)


def ruby_of(name):
    return SYSTEM_RUBY if name == "system" else tool(name) / "bin/ruby"


def record_and_judge(ruby, seconds, flags=(), is_attached=False, is_root=True, options=()):
    """Runs it for that much CPU time. An ordinary user gets links to the runtime's files."""
    with ordinary_user() as (folder, drop):
        drop = [] if is_root else drop
        if drop and ruby != SYSTEM_RUBY:
            run("cp", "-al", ruby.parents[1], folder / "runtime")
            ruby = folder / "runtime/bin/ruby"
        program = KnownProgram(folder)
        command = [ruby, "--disable-gems", *flags, program.path, seconds]
        profile = record_whole_run(folder, drop, command, is_attached, options)
        return program.judge(profile)
