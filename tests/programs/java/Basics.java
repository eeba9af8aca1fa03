import java.lang.management.ManagementFactory;

/** Basics MILLISECONDS: spends that much CPU time in leaf. */
public class Basics {
    static int leaf(int x) {
        for (int i = 0; i < 100000; i++) x = (x * 1103515245 + 12345) ^ (x >>> 7);
        return x;
    }

    static int middle(int x) {
        return leaf(x) + 1;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        int x = 1;
        while (threads.getCurrentThreadCpuTime() < end) x = middle(x);
        System.out.println(x == 0 ? "zero" : "done");
    }
}
