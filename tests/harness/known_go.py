"""A generated Go program whose right stacks are known. Every sample of its process is judged."""

import os
import re
import shutil
from pathlib import Path

from harness import BUILD, PROGRAMS, compile_program, run
from harness.known_calls import Form, KnownCalls

COMPILERS = sorted({Path(go).resolve() for go in [*Path("/usr/lib").glob("go-*/bin/go"),
                                                  shutil.which("go")] if go})
PLAIN = "//go:noinline\nfunc f{n}() {{"
FORMS = [
    Form(PLAIN, "main.f{n}", "f{n}()"),
    Form("func small{n}() {{", "main.small{n}", "small{n}()", is_small=True),
    Form("type t{n} struct{{ _ int }}\nvar v{n} interface{{ run() }}\n"
         "func init() {{ v{n} = &t{n}{{}} }}\nfunc (*t{n}) run() {{", "main.(*t{n}).run",
         "v{n}.run()"),
    Form("//go:noinline\nfunc g{n}[T any](_ T) {{", "main.g{n}[...]", "g{n}(1)"),
    *(Form(PLAIN, "main.f{n}", way + "(f{n})")
      for way in ["viaReflection", "viaFault", "viaDepth", "viaGoroutine"]),
]
C_FORMS = [Form(PLAIN, "main.f{n}", way + "(f{n})") for way in ["viaC", "viaThread", "viaC"]]
# The frames that tell each way apart, in the order in which they must stand on a stack.
CALLBACK = ["c_hop", "crosscall2", "main.enter"]
WAYS = {
    "spin": ["main.spin"],
    "readClock": ["main.readClock"],
    "allocate": ["main.allocate"],
    "yield": ["main.yield"],
    "takeSignals": ["main.takeSignals"],
    "pull": ["main.pull"],
    "burnInC": ["main.burnInC", "c_burn"],
    "crossToC": ["main.crossToC", "c_burn"],
    "viaReflection": ["main.viaReflection"],
    "viaFault": ["main.viaFault", "runtime.sigpanic", "main.afterFault"],
    "viaDepth": ["main.viaDepth", *["main.descend"] * 11],
    "viaC": ["main.viaC", *CALLBACK],
    "viaGoroutine": ["main.viaGoroutine"],
    "viaThread": ["main.viaThread", "c_spawn"],
}
# The same from a root, by the way in which the first function was called.
STARTS = [("", ["runtime.main", "main.main", "main.repeat"]), ("", ["main.repeat"]),
          ("", ["main", "crosscall2", "main.main", "main.repeat"]),
          ("viaGoroutine", ["main.runAndTell"]), ("viaThread", ["c_thread", *CALLBACK]),
          ("a C thread's destructor", ["crosscall2"]), ("pull", ["main.count"])]
TELLING = {name for _, chain in [*WAYS.items(), *STARTS] for name in chain}
ROOTS = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack",
         "runtime.clone", "clone3", "clone", "_start", "_dl_start_user", "[thread: exiting]"}


def go_environment(**more):
    return {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "GOFLAGS": "-buildvcs=false",
            "GOTOOLCHAIN": "local", **more}


def release(go):
    return int(re.search(r"go1\.(\d+)", run(go, "version", env=go_environment()).stdout)[1])


def gofmt_command(go, *packages):
    """Checks the format of packages in Go's own library."""
    root = run(go, "env", "GOROOT", env=go_environment()).stdout.strip()
    return [go.with_name("gofmt"), "-l", *(f"{root}/src/{package}/" for package in packages)]


def has_sound_root(names):
    """mcall and morestack are roots only for the scheduler, once it has let go of a goroutine."""
    if names[0] in ("runtime.mcall", "runtime.morestack"):
        return "runtime.copystack" not in names and "runtime.goexit" not in names
    return names[0] in ROOTS


def way_of(line):
    return re.match(r"\w*", line)[0]


class KnownGo(KnownCalls):
    file_name, head = "known.go", "package main\n"

    def __init__(self, folder, go, *flags, has_c=True):
        self.forms = FORMS + C_FORMS * has_c
        self.work = ["spin(20000)", "readClock()", "allocate()", "yield()", "takeSignals()",
                     *["burnInC()", "crossToC()"] * has_c, *["pull()"] * (release(go) >= 23)]
        shutil.copytree(PROGRAMS / "go", folder, dirs_exist_ok=True)
        super().__init__(folder)
        (folder / "go.mod").write_text("module known\n\ngo 1.18\n")
        self.program = folder / "known"
        is_library = "-buildmode=c-shared" in flags
        built = folder / "libknown.so" if is_library else self.program
        run(go, "build", "-o", built, *flags, cwd=folder,
            env=go_environment(CGO_ENABLED=str(int(has_c))))
        if is_library:
            compile_program("go_host.c", folder, built).rename(self.program)

    def fits(self, line, others, callee):
        telling = [name for name in others if name in TELLING]
        if line is None:
            chains = [chain for way, chain in STARTS
                      if not callee or way == way_of(self.call_of(callee))]
            if not has_sound_root(others):
                return False
        else:
            chains = [WAYS.get(way_of(line), [])]
            if "runtime.schedule" in others:
                return False
        return any(telling == (chain if callee else chain[:len(telling)]) for chain in chains)
