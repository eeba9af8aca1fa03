"""Made-up profiles, whose right totals a test knows. The real store writes them."""

import os
import random
from dataclasses import dataclass, replace

from harness import BUILD, run

MAKE_PROFILE = BUILD / "tests" / "make_profile"
TIERS = ["native", "kernel", "interpreted", "baseline", "optimised", "stub", "generated"]
ENDINGS = ["root", "gap", "stack copy ran out", "memory not captured", "no unwind rule"]
NOT_SAMPLED = 10
MILLISECOND = 1_000_000
START = 1_700_000_000  # in Unix time
HOSTILE_NAMES = [
    "</script><script>alert(1)</script>", "]]><svg onload='alert(1)'>&amp;", 'quo"te\\',
    "semi;colon", "\x1b[31mred\x1b]0;title\x07", b"bad\xff\xc0utf8", "two\nlines 7",
    "\u202eright-to-left\x9b", "%s%n{0}",
]


@dataclass(frozen=True)
class Code:
    name: str
    tier: str = "native"
    file: str = ""
    line: int = 0
    module: str = "/usr/bin/app"
    build_id: str = ""
    address: int = 0x1000
    size: int = 64
    instructions: bytes = b""
    is_unnamed: bool = False
    is_in_binary: bool = False  # whatever its tier


@dataclass(frozen=True)
class Frame:
    code: Code
    offset: int = 0
    line: int = 0
    inlined: tuple = ()  # of (name, file, line), outermost first
    is_approximate: bool = False


@dataclass
class Sample:
    frames: list
    time: int
    thread: int
    event: str  # or "waiting"
    count: int
    weight: int
    ending: str

    @property
    def names(self):
        """The functions in the stack, outermost first."""
        return [name for frame in self.frames
                for name in (frame.code.name, *(call[0] for call in frame.inlined))]


def write_source(path, text):
    """Writes a file that is older than any made-up profile, as one that ran must be."""
    path.write_bytes(text.encode())
    os.utime(path, (START, START))
    return path


def _field(value):
    if isinstance(value, str):
        value = value.encode()
    return "x" + value.hex() if isinstance(value, bytes) else str(int(value))


class Profile:
    def __init__(self, command="app", sampler="perf", lost=0, arch=1, lacks_kernel=False):
        self.facts = (command, sampler, arch)
        self.lost, self.lacks_kernel = lost, lacks_kernel
        self.samples, self.lines = [], []
        self._rows, self._first_lines = {}, {}
        self.clock = self.frame_count = 0

    def _add(self, kind, *fields):
        self.lines.append(" ".join([kind, *map(_field, fields)]))

    def _row(self, kind, *fields):
        """The row's position among those of its kind, adding it if it is new."""
        rows = self._rows.setdefault(kind, {})
        if fields not in rows:
            rows[fields] = len(rows)
            self._add(kind, *fields)
        return rows[fields]

    def _code(self, code):
        kind = {"native": 0, "kernel": 1}.get(code.tier, 0 if code.is_in_binary else 2)
        self._first_lines[code.name] = code.line
        generated = code.module if str(code.module).startswith("[jit") else "[jit]"
        module = (code.module, "[kernel]", generated)[kind]
        return self._row("code", TIERS.index(code.tier), module, code.build_id, kind, code.name,
                         code.file, code.line, code.is_unnamed, code.address,
                         len(code.instructions) or code.size, code.instructions)

    def _location(self, frame):
        calls = [field for name, file, line in frame.inlined
                 for field in (name, file, self._first_lines.get(name, 1), line)]
        return self._row("location", self._code(frame.code), frame.offset,
                         frame.code.file if frame.line else "", frame.line, frame.is_approximate,
                         *calls)

    def thread(self, name="main", tid=100, process="app", pid=100, life=(0, 0),
               process_life=(0, 0)):
        """A life is a start and an end, in milliseconds."""
        row = self._row("process", pid, process, *(ms * MILLISECOND for ms in process_life)) + 1
        return self._row("thread", row, tid, name, *(ms * MILLISECOND for ms in life)) + 1

    def add(self, frames, times=1, *, thread=None, event="cpu-clock", ending="root",
            is_doubtful=False, time=None, period=MILLISECOND, repeats=1):
        """Adds samples a millisecond apart. A frame may be given as a Code, or as a name."""
        frames = [Code(f) if isinstance(f, (str, bytes)) else f for f in frames]
        frames = [Frame(f) if isinstance(f, Code) else f for f in frames]
        locations = [self._location(frame) for frame in frames]
        thread = thread or self.thread()
        is_waiting = event == "waiting"
        name = "cpu-clock" if is_waiting else event
        event_row = self._row("event", name, "nanoseconds" if name == "cpu-clock" else "count") + 1
        for count in [times] if is_waiting else [repeats] * (times // repeats):
            sample = Sample(frames, self.clock if time is None else time, thread, event, count,
                            count * period, ending)
            self.clock += count * MILLISECOND
            self.frame_count += len(frames)
            self.samples.append(sample)
            self._add("sample", sample.time, thread, event_row, count, sample.weight,
                      is_waiting + 2 * is_doubtful, ENDINGS.index(ending), *locations)
        return self

    def not_sampled(self, reason, count, thread=None):
        sample = Sample([], self.clock, thread or self.thread(), "cpu-clock", count,
                        count * MILLISECOND, "not sampled")
        self.clock += sample.weight
        self.samples.append(sample)
        event_row = self._row("event", "cpu-clock", "nanoseconds") + 1
        self._add("sample", sample.time, sample.thread, event_row, count, sample.weight, 0,
                  NOT_SAMPLED, reason)
        return self

    def compiled(self, code, name="compile", thread=None):
        self._add("marker", self.clock, thread or self.thread(), name, self._code(code))

    def note(self, text):
        self._add("note", text)

    def commit(self, is_finished=False):
        self._add("facts", *self.facts, START * 10**9, self.clock, MILLISECOND, self.lost,
                  self.frame_count, is_finished, self.lacks_kernel)
        self._add("commit")

    def save(self, path):
        self.commit(is_finished=True)
        run(MAKE_PROFILE, path, input="\n".join(self.lines) + "\n")
        return path

    def total(self, test=lambda sample: True):
        return sum(sample.count for sample in self.samples if test(sample))


def random_profile(seed, samples=400, events=("cpu-clock", "cycles", "waiting")):
    """Has recursion, inlining, tiers, cut and empty stacks, and samples out of order."""
    chance = random.Random(seed)
    profile = Profile(lost=chance.randrange(5))
    threads = [profile.thread(chance.choice(["main", "worker", ""]), 100 + n, "app",
                              100 + n // 3 * 3)
               for n in range(chance.randint(1, 6))]
    codes = [Code(f"native{n}", address=0x1000 * n) for n in range(8)]
    codes += [Code(f"guest{n}", tier, "app.js", 10 * n + 1, address=0x7F00_0000_0000 + 256 * n)
              for n in range(6) for tier in TIERS[2:5]]
    codes.append(Code("syscall", "kernel", address=0xFFFF_FFFF_8100_0000))
    frames = [Frame(code, chance.randrange(64), code.line and code.line + chance.randrange(9))
              for code in codes for _ in range(2)]
    frames += [replace(frame, inlined=tuple((f"helper{chance.randrange(3)}", "lib.js", 2 + level)
                                            for level in range(chance.randint(1, 3))))
               for frame in chance.sample(frames[:-2], 12)]
    stack = []
    for n in range(samples):
        stack = stack[:chance.randint(0, len(stack))]
        stack += chance.choices(frames, k=chance.randrange(5))
        profile.add(stack, chance.randint(1, 4), thread=chance.choice(threads),
                    event=chance.choice(events),
                    ending=chance.choices(ENDINGS, [20, 1, 1, 1, 1])[0],
                    time=(n * 5 + chance.randrange(12)) * MILLISECOND)
        if chance.random() < 0.02:
            profile.compiled(chance.choice(codes[8:-1]))
            profile.commit()
    return profile


def interpreter_profile(file="app.py"):
    """As CPython's: a function's trampoline calls the interpreter, which calls native code."""
    loop = Code("evaluate", "interpreted", is_in_binary=True)
    outer, inner = (Code(name, "interpreted", file, instructions=b"\xff\xd1\xc3")
                    for name in ("outer", "Shape.inner"))
    glue = [f"glue{n}" for n in range(10)]
    to_inner = ["main", outer, loop, *glue, inner, loop]
    return Profile().add([*to_inner, *glue, "extension"], 90).add(to_inner, 6).add(to_inner[:3], 4)


def unsampled_profile():
    """Half of its time has no samples, and that includes the lost ones."""
    profile = Profile(lost=8, lacks_kernel=True).add(["main", "work"], 90)
    profile.add(["orphan"], 10, ending="no unwind rule")
    profile.not_sampled("in the kernel", 60).not_sampled("lost or held back", 12)
    return profile.not_sampled("ended threads", 28, profile.thread("[ended]", 0))


def renamed_profile():
    """Two threads of a process whose main thread is renamed, and a later one with a reused tid."""
    profile = Profile()
    first, second = ({"process": name, "process_life": life}
                     for name, life in (("starter", (0, 30)), ("server", (30, 0))))
    profile.add(["set_up"], 10, thread=profile.thread("starter", 100, life=(0, 30), **first))
    profile.add(["parse"], 20, thread=profile.thread("job-parse", 101, life=(5, 30), **first))
    profile.add(["parse"], 5, thread=profile.thread("job-parse", 101, life=(30, 35), **second))
    profile.add(["render"], 40, thread=profile.thread("job-render", 101, life=(35, 75), **second))
    profile.add(["accept"], 15, thread=profile.thread("server", 100, life=(30, 0), **second))
    return profile.add(["sweep"], 10, thread=profile.thread("other", 101, life=(90, 0), **second))


def varying_profile(heavy=10):
    """`light` has nine tenths of the samples, and a tenth of the cycles."""
    main = Code("main", file="app.c")
    profile = Profile().add([Frame(main, 0, 1), "light"], 90, event="cycles", period=100)
    return profile.add([Frame(main, 8, 2), "heavy"], heavy, event="cycles", period=8100,
                       thread=profile.thread("worker", 101))


def approximate_profile():
    """All of `loop` and `guess` is approximate, and all of `known` and `callee` exact."""
    code = Code("loop", "optimised", "App.java", 10, instructions=b"\x90\x90\x90\xc3")
    profile = Profile().add(["main", Frame(code, 0, 11, is_approximate=True)], 30)
    profile.add(["main", Frame(code, 1, 12, (("guess", "App.java", 21),), True)], 50)
    return profile.add(["main", Frame(code, 2, 13, (("known", "App.java", 31),)), "callee"], 20)


def hostile_profile():
    """Every kind of text in it is hostile."""
    profile = Profile(command=HOSTILE_NAMES[0], sampler=HOSTILE_NAMES[4])
    for n, name in enumerate(HOSTILE_NAMES):
        guest = Code(name, "optimised", name, 1, instructions=b"\x90\xc3")
        frames = [Code(name, module=name, build_id=name), Frame(guest, 0, 1, ((name, name, 2),))]
        profile.add(frames, 10, thread=profile.thread(name, 200 + n, name, 200 + n))
        profile.compiled(guest, name)
        profile.note(name)
    return profile
