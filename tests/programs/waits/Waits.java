import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** Each method waits in one way until main, which holds the locks, has slept for two minutes. */
public class Waits {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    static int onMonitor() { synchronized (monitor) { return 0; } }
    static int onLock() { lock.lock(); return 0; }
    static int onSocket(Socket socket) throws Exception { return socket.getInputStream().read(); }
    static int onResult() throws Exception { return new CompletableFuture<Integer>().get(); }
    static Socket forClients(ServerSocket server) throws Exception { return server.accept(); }
    static void nap() throws Exception { Thread.sleep(120_000); }

    public static void main(String[] args) throws Exception {
        InetAddress here = InetAddress.getLoopbackAddress();
        ServerSocket silent = new ServerSocket(0, 1, here), unused = new ServerSocket(0, 1, here);
        Socket socket = new Socket(here, silent.getLocalPort());
        ExecutorService pool = Executors.newFixedThreadPool(12);
        lock.lock();
        synchronized (monitor) {
            Callable<?>[] jobs = {Waits::onMonitor, Waits::onMonitor, Waits::onMonitor,
                                  Waits::onLock, () -> onSocket(socket), Waits::onResult,
                                  () -> forClients(unused)};
            for (Callable<?> job : jobs)
                pool.submit(job);
            for (int idle = jobs.length; idle < 12; idle++)
                pool.submit(() -> 0);
            nap();
            Runtime.getRuntime().halt(0);
        }
    }
}
