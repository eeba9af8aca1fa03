import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.*;
import java.lang.invoke.*;

/** Upcalls COUNT: libc's qsort calls back into Java, through the foreign function API. */
public class Upcalls {
    static long sink;

    static int compare(MemorySegment a, MemorySegment b) {
        for (int i = 0; i < 2000; i++)
            sink += i * sink;
        return 0;
    }

    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        MethodHandle qsort = linker.downcallHandle(linker.defaultLookup().find("qsort").get(),
                FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
        FunctionDescriptor comparison = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS);
        MemorySegment callback = linker.upcallStub(
                MethodHandles.lookup().findStatic(Upcalls.class, "compare", comparison.toMethodType()),
                comparison, Arena.global());
        MemorySegment items = Arena.global().allocate(400);
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--)
            qsort.invokeExact(items, 100L, 4L, callback);
    }
}
