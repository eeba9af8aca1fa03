import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Phaser;

/** Stuck IDLE BUSY: two threads in a deadlock, so many that wait for work, and so many that spin. */
public class Stuck {
    static final Object[] LOCKS = {new Object(), new Object()};
    static final Phaser BOTH_HOLD_ONE = new Phaser(2);
    static volatile long turns;

    static void take_both(int first) {
        synchronized (LOCKS[first]) {
            BOTH_HOLD_ONE.arriveAndAwaitAdvance();
            synchronized (LOCKS[1 - first]) {
                turns++;
            }
        }
    }

    static void transfer(int first) {
        take_both(first);
    }

    static void await_work() {
        try {
            new LinkedBlockingQueue<Object>().take();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void spin() {
        while (++turns != 0) {
            continue;
        }
    }

    static void work() {
        spin();
    }

    static void start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] words) throws Exception {
        start("left", () -> transfer(0));
        start("right", () -> transfer(1));
        for (int i = 0; i < Integer.parseInt(words[0]); i++) {
            start("idle", Stuck::await_work);
        }
        for (int i = 0; i < Integer.parseInt(words[1]); i++) {
            start("busy", Stuck::work);
        }
        System.out.println("ready");
        System.in.read();
    }
}
