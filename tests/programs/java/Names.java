import java.lang.management.ManagementFactory;

/** Names MILLISECONDS: threads that each work in a method of their own, and keep the heap moving. */
public class Names {
    static volatile Object kept;
    static long nanoseconds;

    static void work() {
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + nanoseconds;
        do {
            for (int i = 0; i < 20000; i++) kept = "a string that is no thread's name " + i;
        } while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end);
    }

    static void first() { work(); }
    static void second() { work(); }
    static void wide() { work(); }
    static void before() { work(); }
    static void after() { work(); }
    static void heir() { work(); }

    static Thread start(Runnable task, String name) {
        Thread thread = new Thread(task, name);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws InterruptedException {
        nanoseconds = Long.parseLong(arguments[0]) * 1000000;
        Thread[] threads = {
            start(Names::first, "http-nio-8080-exec-1"),
            start(Names::second, "http-nio-8080-exec-2"),
            start(Names::wide, "a worker with a wide name: \u00e9\u4e16\ud83d\ude00"),
            start(() -> {
                before();
                Thread.currentThread().setName("the name after the change");
                after();
            }, "a name before the change")};
        for (Thread thread : threads) thread.join();
        start(Names::heir, "the heir to another's stack").join();
        work();
    }
}
