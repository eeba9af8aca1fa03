"""A generated C# program whose right stacks are known."""

import re
from dataclasses import replace

from harness.known_calls import Form, KnownManagedCalls
from harness.runtimes import build_dotnet, shared_copy

# The JIT records nothing of a method that it inlines, and a tail call leaves no frame.
APART = "[MethodImpl(MethodImplOptions.NoInlining)]\n"
END = "sum++;\n}}"
STATIC = APART + "static void f{n}() {{"
HEAD = """using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
unsafe class Known {
"""
SUPPORT = """
static int sum;
static object kept;
[ThreadStatic] static Action comparing;
APART static void spin(int turns) { for (int i = 0; i < turns; i++) sum = sum * 31 ^ sum >> 7; }
APART static void allocate() { for (int i = 0; i < 8; i++) kept = new int[512]; }
APART static void format() { for (int i = 0; i < 20; i++) kept = (sum / 7.0).ToString(); }
APART static void fail() { if (sum % 8 == 0) try { int.Parse("?"); } catch (FormatException) {} }
APART static void viaDelegate(Action action) { action(); sum++; }
APART static void viaReflection(Action action) { action.Method.Invoke(null, null); sum++; }
APART static void viaC(Action action) {
    int* pair = stackalloc int[2 + sum % 2 * (sum % 2)];
    comparing = action;
    qsort(pair, 2, 4, &compare);
}
[UnmanagedCallersOnly] static int compare(int* one, int* other) { comparing(); return 0; }
[DllImport("libc")]
static extern void qsort(int* items, nint count, nint size,
                         delegate* unmanaged<int*, int*, int> by);
[DllImport("libc")] static extern long clock();
APART static void repeat(double seconds) { while (clock() < seconds * 1e6) f0(); }
static void Main(string[] arguments) {
    double seconds = double.Parse(arguments[0]);
    new Thread(() => repeat(seconds)).Start();
    Console.WriteLine("ready");
    repeat(seconds);
    Thread.Sleep(200); // code that was compiled last has yet to be read
}
}
""".replace("APART ", APART)


class KnownDotnet(KnownManagedCalls):
    file_name, head, tail = "Known.cs", HEAD, SUPPORT
    forms = [
        Form(STATIC, "Known::f{n}()", "f{n}();", END),
        Form(APART + "static void g{n}<T>(T _) {{", "Known::g{n}(!!0)", 'g{n}("");', END),
        Form("class C{n}<T> {{\n" + APART + "public C{n}() {{",
             "Known+C{n}`1[System.Int32]::.ctor()", "kept = new C{n}<int>();", END + "}}"),
        Form("class C{n} : IDisposable {{\n" + APART + "public void Dispose() {{",
             "Known+C{n}::Dispose()", "((IDisposable)(kept = new C{n}())).Dispose();", END + "}}"),
        *(Form(STATIC, "Known::f{n}()", way + "(f{n});", END)
          for way in ["viaDelegate", "viaReflection", "viaC"]),
    ]
    work = ["spin(2000);", "allocate();", "format();", "fail();"]
    helpers = {f"Known::{name}": name for name in
               ["spin", "allocate", "format", "fail", "viaDelegate", "viaReflection", "viaC"]}
    start = "Known::repeat"

    def __init__(self, folder, *flags, release="dotnet"):
        super().__init__(folder)
        dotnet, self.assembly = build_dotnet(self.path, folder, "-unsafe", *flags, release=release)
        self.dotnet = shared_copy(dotnet.parent, folder) / "dotnet"

    def command(self, seconds):
        return [self.dotnet, self.assembly, seconds]

    def is_right(self, frames):
        """A handler shows as its method once more. Helpers are known without their parameters."""
        named = [frame if frame.function in self.bodies
                 else replace(frame, function=re.sub(r"\(.*", "", frame.function))
                 for frame in frames]
        first = next((frame for frame in named if frame.function == "Known::fail"), None)
        return super().is_right([frame for frame in named
                                 if frame is first or frame.function != "Known::fail"])
