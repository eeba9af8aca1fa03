/** BusyThreads THREADS: as busy_threads.c, but without end. */
public class BusyThreads {
    static volatile long result;

    static long mix(long word) {
        word = (word ^ word >>> 32) * 0x9e3779b97f4a7c15L;
        return word ^ word >>> 29;
    }

    static long work(long word) {
        for (int i = 0; i < 20000; i++)
            word = mix(word);
        return word;
    }

    static long left(long path, int depth) {
        return depth == 0 ? work(path) : call(mix(path), depth - 1) + 1;
    }

    static long right(long path, int depth) {
        return depth == 0 ? work(path) : call(mix(path), depth - 1) + 2;
    }

    static long call(long path, int depth) {
        return (path & 1) == 0 ? left(path, depth) : right(path, depth);
    }

    static void serve(long request) {
        for (;; request += 1024) {
            long path = mix(Math.floorMod(mix(request), 2000) + 1);
            result = call(path, 20 + Math.floorMod(path, 41));
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 3000; i++) // so that the compilers need not compete with all threads
            result = call(mix(i), 40);
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            long first = i;
            new Thread(() -> serve(first)).start();
        }
    }
}
