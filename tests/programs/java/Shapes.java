import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/** Shapes MODE MILLISECONDS, or Shapes virtual THREADS: hard stacks, each from outer through middle. */
public class Shapes {
    static volatile int sink;
    static String mode;

    static int leaf(int x, int rounds) {
        for (int i = 0; i < rounds; i++) x = (x * 1103515245 + 12345) ^ (x >>> 7); // the hot line
        return x;
    }

    /* Most samples fall in prologues, epilogues, adapters and dispatch stubs. */
    interface Tiny { int tiny(int x, long a, long b, long c, long d, long e, long f); }
    static class One implements Tiny { public int tiny(int x, long a, long b, long c, long d, long e, long f) { return x + 1; } }
    static class Two implements Tiny { public int tiny(int x, long a, long b, long c, long d, long e, long f) { return x ^ (int) f; } }
    static class Three implements Tiny { public int tiny(int x, long a, long b, long c, long d, long e, long f) { return x * 3; } }
    static final Tiny[] TINY = {new One(), new Two(), new Three()};

    static int calls(int x) {
        for (int i = 0; i < 3000; i++) x = TINY[i % 3].tiny(x, i, i, i, i, i, i);
        return x;
    }

    /* A counted loop has no safepoint, and nearly all of this one's time is in what it inlines. */
    static int divisor = 7;

    static int divide(int x, int by) {
        return ((x | 1 << 30) / by + 9973) / by * 31 / by; // the slow line
    }

    static int counted(int x) {
        int by = divisor;
        for (int i = 0; i < 900; i++)
            x = divide(x, by) + i;
        return x;
    }

    static native int down(int x);
    static int up(int x) { return leaf(x, 300); }

    /* The JVM's own stubs and run-time calls. */
    static final int[] NUMBERS = new int[4096];
    static MethodHandle handle;
    static int thrower(int x) { throw new IllegalStateException(); }

    static int runtime(int x) throws Throwable {
        x += Arrays.copyOf(NUMBERS, NUMBERS.length).length + (new int[8][x & 63]).length;
        for (int i = 0; i < 50; i++) {
            x += (int) Math.pow(Math.sin(x), 1.5) + (int) System.nanoTime() + (int) handle.invokeExact(x, 1);
            synchronized (NUMBERS) { x += new Object().hashCode(); }
        }
        try { return thrower(x); } catch (IllegalStateException expected) { return x; }
    }

    /* Each class is compiled, run and unloaded, and the other takes its addresses. */
    public static class Even implements IntUnaryOperator {
        public int applyAsInt(int x) { for (int i = 0; i < 2000; i++) x = x * 31 ^ x >>> 3; return x; }
    }
    public static class Odd implements IntUnaryOperator {
        public int applyAsInt(int x) { for (int i = 0; i < 2000; i++) x = x * 31 ^ x >>> 3; return x; }
    }

    static class Loader extends ClassLoader {
        IntUnaryOperator fresh(String name) throws Exception {
            try (InputStream file = Shapes.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = new byte[file.available()];
                new DataInputStream(file).readFully(bytes);
                return (IntUnaryOperator) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    static int runEven(IntUnaryOperator f, int x) { for (int i = 0; i < 8000; i++) x = f.applyAsInt(x); return x; }
    static int runOdd(IntUnaryOperator f, int x) { for (int i = 0; i < 8000; i++) x = f.applyAsInt(x); return x; }

    static int reuse(int x) throws Exception {
        x = runEven(new Loader().fresh("Shapes$Even"), x);
        System.gc();
        x = runOdd(new Loader().fresh("Shapes$Odd"), x);
        System.gc();
        return x;
    }

    /* Calls reuse through generated code that nothing names. */
    static native int reuseFromGenerated(int x);

    /* victim is compiled while Base has no subclass, and is on the stack when one is loaded. */
    static class Base { int value() { return 1; } }
    static class Derived extends Base { int value() { return 2; } }
    static Base base = new Base();

    static int victim(IntSupplier callee) { return callee.getAsInt() + base.value(); }

    static int afterDeoptimising() {
        try {
            base = (Base) Class.forName("Shapes$Derived").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
        while (!isOver) sink = leaf(sink, 20000);
        return 0;
    }

    static int deoptimise(int x) {
        IntSupplier[] callees = {() -> 1, () -> 2, () -> 3, Shapes::afterDeoptimising};
        for (int i = 0; i <= 100000; i++) x += victim(callees[i < 100000 ? i % 3 : 3]);
        return x;
    }

    static int yielding(int depth, int x) {
        if (depth > 0) return yielding(depth - 1, x) + 1;
        for (int i = 0; i < 4; i++) {
            x = leaf(x, 15000);
            Thread.yield();
        }
        return x;
    }

    static int middle(int x) throws Throwable {
        switch (mode) {
            case "calls": return calls(x) + 1;
            case "jni": return down(x) + 1;
            case "runtime": return runtime(x) + 1;
            case "reuse": return reuse(x) + 1;
            case "generated": return reuseFromGenerated(x) + 1;
            case "counted": return counted(x) + 1;
            case "deoptimise": return deoptimise(x) + 1;
            case "virtual": return yielding(x % 40, x) + 1;
            default: return leaf(x, 20000) + 1;
        }
    }

    static int outer(int x) {
        try { return middle(x) + 1; } catch (Throwable e) { throw new AssertionError(e); }
    }

    /* CPU time, so that a busy machine gives as many samples. */
    static volatile boolean isOver;

    static void endAfter(long milliseconds) {
        long worker = Thread.currentThread().getId();
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getThreadCpuTime(worker) + milliseconds * 1000000;
        new Thread(() -> {
            while (threads.getThreadCpuTime(worker) < end) LockSupport.parkNanos(20000000);
            isOver = true;
        }).start();
    }

    public static void main(String[] arguments) throws Exception {
        mode = arguments[0];
        if (mode.equals("jni") || mode.equals("generated")) System.loadLibrary("shapes");
        if (mode.equals("runtime"))
            handle = MethodHandles.lookup().findStatic(Shapes.class, "leaf", MethodType.methodType(int.class, int.class, int.class));
        if (mode.equals("virtual")) {
            ExecutorService threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            for (int i = 0; i < Integer.parseInt(arguments[1]); i++) {
                int number = i;
                threads.execute(() -> sink = outer(number));
            }
            threads.shutdown();
            threads.awaitTermination(1, TimeUnit.HOURS);
            return;
        }
        endAfter(Long.parseLong(arguments[1]));
        System.out.println("ready");
        while (!isOver) sink = outer(sink);
        Thread.sleep(200); // code that was compiled last has yet to be read
    }
}
