"""A generated Java program whose right stacks are known."""

from harness import run
from harness.known_calls import Form, KnownManagedCalls
from harness.runtimes import jdk

STATIC = "static void f{n}() {{"
SUPPORT = """
static volatile Object kept;
static int sum;
static final int[] NUMBERS = new int[512];
static void spin(int turns) { for (int i = 0; i < turns; i++) sum = sum * 31 ^ sum >>> 7; }
static void allocate() { for (int i = 0; i < 8; i++) kept = NUMBERS.clone(); }
static void readClock() { for (int i = 0; i < 40; i++) sum += System.nanoTime(); }
static void fail() { try { throw new Error(); } catch (Error expected) { sum++; } }
static void viaInterface(Runnable task) { task.run(); }
static void viaReflection(Runnable task) {
    try {
        Runnable.class.getMethod("run").invoke(task);
    } catch (ReflectiveOperationException error) { throw new Error(error); }
}
static void repeat(long nanoseconds) {
    for (long end = cpuTime() + nanoseconds; cpuTime() < end;) f0();
}
static long cpuTime() {
    return java.lang.management.ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
}
public static void main(String[] arguments) {
    long each = (long) (Double.parseDouble(arguments[0]) * 1e9 / 2);
    new Thread(() -> repeat(each)).start();
    System.out.println("ready");
    repeat(each);
}
}
"""


class KnownJava(KnownManagedCalls):
    file_name, head, tail = "Known.java", "public class Known {\n", SUPPORT
    forms = [
        Form(STATIC, "Known.f{n}", "f{n}();"),
        Form("static void small{n}() {{", "Known.small{n}", "small{n}();", is_small=True),
        Form("static synchronized void f{n}() {{", "Known.f{n}", "f{n}();"),
        Form("static class C{n} {{\nC{n}() {{", "Known$C{n}.<init>", "kept = new C{n}();", "}}}}"),
        Form("static class C{n} implements Runnable {{\npublic void run() {{", "Known$C{n}.run",
             "viaInterface(new C{n}());", "}}}}"),
        Form(STATIC, "Known.f{n}", "viaInterface(Known::f{n});"),
        Form(STATIC, "Known.f{n}", "viaReflection(Known::f{n});"),
    ]
    work = ["spin(2000);", "allocate();", "readClock();", "fail();"]
    helpers = {f"Known.{name}": name for name in
               ["spin", "allocate", "readClock", "fail", "viaInterface", "viaReflection"]}
    start = "Known.repeat"

    def __init__(self, folder):
        super().__init__(folder)
        run(jdk(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "--release", 8, self.path)

    def command(self, java, seconds, *flags):
        return [java, *flags, "-cp", self.path.parent, "Known", seconds]
