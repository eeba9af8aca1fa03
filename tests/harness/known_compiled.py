"""Generated programs whose right stacks are known: C, for WebAssembly and for lli, and numba."""

import os
import sys
from dataclasses import replace

from harness import compile_program, run, tool
from harness.known_calls import Form, KnownCalls

NEWEST_NUMBA = "numba0.68"
MARKS = ("[gap:", "[incomplete:", "[jit ", "[unmapped ")


class KnownCompiled(KnownCalls):
    """Only the samples in its functions, or in its host's callback, count."""

    has_lines = True
    under = ""  # if set, only the samples below this frame count
    host, callback = "", "no callback"  # in the names of the host's frames

    def may_be_inlined(self, name):
        raise NotImplementedError

    def calls(self, caller, callee):
        """With no debug data, inlined functions are not seen."""
        children = [name for line, name in self.callees.items() if line in self.bodies[caller]]
        return callee in children or any(self.may_be_inlined(child) and self.calls(child, callee)
                                         for child in children)

    def fits(self, line, others, callee):
        if not line:
            return callee == self.root and any(self.host in name for name in others)
        return not callee or any(self.callback in name for name in others) == ("hop(" in line)

    def is_right(self, frames):
        if self.has_lines:
            return super().is_right(frames)
        last, others = None, []
        for frame in frames:
            if frame.function not in self.bodies:
                others.append(frame.function)
            elif frame.line or (last and not self.calls(last, frame.function)) or not self.fits(
                    last and self.call_of(frame.function), others, frame.function):
                return False
            else:
                last, others = frame.function, []
        return last is not None

    def verdict_on(self, frames):
        names = [frame.function for frame in frames]
        if (self.under and self.under not in names) or not any(
                name in self.bodies or self.callback in name or name.startswith("[jit ")
                for name in names):
            return None
        if any(name.startswith(MARKS) for name in names):
            return "marked"
        # A prologue has no line, and neither has code that the compiler merged from several.
        own = [at for at, name in enumerate(names) if name in self.bodies]
        if self.has_lines and own and not frames[own[-1]].line and frames[own[-1]].function_line:
            *callers, leaf = frames[:own[-1] + 1]
            frames = [*callers, replace(leaf, line=leaf.function_line, file=self.file_name)]
        return super().verdict_on(frames)


class KnownC(KnownCompiled):
    """As Wasm it exports repeat(count), and imports burn(), and hop(N) to call backN."""

    head = """#define OUTLINED __attribute__((noinline, disable_tail_calls))
#ifdef __wasm__
#define EXPORTED(name) __attribute__((export_name(name)))
__attribute__((import_name("hop"))) void hop(int);
__attribute__((import_name("burn"))) void burn(void);
#else
#define EXPORTED(name)
void native_hop(void (*)(void)), native_burn(unsigned);
#define hop(number) native_hop(back##number)
#define burn() native_burn(10000)
#endif
volatile unsigned sink;
void (*volatile pointer)(void);"""
    tail = """EXPORTED("repeat") OUTLINED void repeat(int count) {
  while (count--) plain0(), sink++; }
#ifndef __wasm__
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int main(int count, char **arguments) {
  puts("ready"), fflush(stdout);
  for (double end = clock() + atof(arguments[1]) * CLOCKS_PER_SEC; clock() < end;) repeat(1); }
#endif
"""
    TWELVE = ", ".join(f"int a{n}" for n in range(12))

    def __init__(self, folder, name="known", depth=5, has_host=True):
        def form(name, head="OUTLINED void NAME(void) {{", call="NAME();"):
            return Form(head.replace("NAME", name), name, call.replace("NAME", name), "sink++; }}")

        self.file_name = f"{name}.c"
        self.work = [f"for (int i = 0; i < {count}; i++) sink = sink * 3 + i;"
                     for count in (300, 3000, 30000)] + ["burn();"] * has_host
        self.forms = [
            form("plain{n}"),
            form("inlined{n}", "static inline __attribute__((always_inline)) void NAME(void) {{"),
            form("indirect{n}", call="pointer = NAME, pointer();"),
            form("many{n}", f"OUTLINED void NAME({self.TWELVE}) {{{{ sink += a7 + a11;",
                 f"NAME({', '.join(['sink'] * 12)});"),
            form("long" * 30 + "{n}"),
            form("función{n}"),
        ]
        if has_host:
            self.forms.append(form("back{n}", 'EXPORTED("NAME") OUTLINED void NAME(void) {{',
                                   "hop({n});"))
        super().__init__(folder, depth)

    def may_be_inlined(self, name):
        return name.startswith("inlined")


class KnownNumba(KnownCompiled):
    """LLVM may inline any of its functions."""

    file_name, host = "known.py", "Dispatcher_call"
    head = "import sys, time\nfrom numba import njit"
    tail = """f0(1.5)
print("ready", flush=True)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
  f0(1.5)
"""
    forms = [Form(f"@njit\ndef {name}(x):", f"__main__.{name}", f"  x += {name}(x)",
                  "  return x % 7") for name in ("f{n}", "función{n}", "conv_3d_{n}")]
    work = [f"  for i in range({count}): x = x * 0.5 + i" for count in (3000, 30000)]

    def may_be_inlined(self, name):
        return True

    def verdict_on(self, frames):
        if not self.has_lines and all(frame.function != self.root for frame in frames):
            frames = [replace(frame, function=frame.function.removesuffix(" (wrapper)"))
                      for frame in frames]
        return super().verdict_on(frames)


def with_package(folder, name):
    """The words that run a command with a package from PyPI, which an ordinary user can read."""
    if not (folder / name).exists():
        run("cp", "-al" if os.stat(tool(name)).st_dev == os.stat(folder).st_dev else "-a",
            tool(name), folder / name)
    return ["env", f"PYTHONPATH={folder / name}", "PYTHONDONTWRITEBYTECODE=1"]


def known_under_lli(folder, has_lines=True):
    """Returns the judge, and a command that takes seconds. lli's ORC has no perf listener."""
    program = KnownC(folder)
    program.has_lines, program.host, program.callback = has_lines, "libc_start_main", "native_hop"
    bitcode = folder / f"known-{has_lines}.bc"
    run("clang", "-O1", "-g" if has_lines else "-g0", "-c", "-emit-llvm", program.path,
        "-o", bitcode)
    hops = compile_program("python_hops.c", folder, "-shared", "-fPIC")
    return program, ["lli", f"--dlopen={hops}", bitcode]


def known_under_numba(folder, package, has_lines, depth=3):
    """The same for numba."""
    program = KnownNumba(folder, depth)
    program.has_lines = has_lines
    return program, [*with_package(folder, package), f"NUMBA_DEBUGINFO={int(has_lines)}",
                     sys.executable, program.path]
