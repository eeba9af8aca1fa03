#include "runtimes/hotspot/idioms.h"

#include <stddef.h>

#define CONCURRENT "java.util.concurrent."

static const struct jl_wait_rule waits[] = {
    {"ObjectMonitor::enter|ObjectMonitor::EnterI|ObjectMonitor::ReenterI|ObjectMonitor::*enter_*",
     JL_WAIT_LOCK, JL_OVER(CONDITION), .label = "synchronized"},
    {"SafepointSynchronize::block|VMThread::execute", JL_WAIT_RUNTIME,
     JL_OVER(CONDITION) | JL_OVER(LOCK), .label = "a safepoint, as for a collection"},
    {"JVM_Sleep*|java.lang.Thread.sleep*", JL_WAIT_SLEEP, JL_OVER(CONDITION)},
    {CONCURRENT "locks.*Lock.lock*|" CONCURRENT "locks.*Lock.tryLock|" CONCURRENT
                "locks.StampedLock.*Lock*",
     JL_WAIT_LOCK, JL_OVER(CONDITION)},
    {"java.lang.Thread.join|java.lang.Process*.waitFor|" CONCURRENT "*Future*.get|" CONCURRENT
     "*Future.join|" CONCURRENT "ForkJoinTask.awaitDone|" CONCURRENT "*.awaitTermination",
     JL_WAIT_JOIN, JL_OVER(CONDITION)},
    {"java.net.ServerSocket.accept|sun.nio.ch.ServerSocketChannelImpl.accept|"
     "sun.nio.ch.*SelectorImpl.doSelect|sun.nio.ch.*Poller.poll|sun.nio.ch.EPollPort*.poll|"
     "sun.nio.fs.LinuxWatchService$Poller.run|io.netty.channel.epoll.*.epollWait*",
     JL_WAIT_IDLE, JL_OVER(POLL) | JL_OVER(IO)},
    {"sun.nio.ch.NioSocketImpl.read|sun.nio.ch.NioSocketImpl.write|java.net.Socket.connect|"
     "java.net.SocketInputStream.read|sun.nio.ch.SocketChannelImpl.blockingRead",
     JL_WAIT_IO, JL_OVER(POLL)},
    {"*.ThreadPoolExecutor.getTask|" CONCURRENT "ForkJoinPool.awaitWork|"
     "java.util.TimerThread.mainLoop|java.lang.ref.Reference.waitForReferencePendingList|"
     "java.lang.ref.Finalizer$FinalizerThread.run|jdk.internal.ref.CleanerImpl.run|"
     "java.awt.EventQueue.getNextEvent|org.apache.tomcat.util.threads.TaskQueue.*|"
     "org.eclipse.jetty.util.BlockingArrayQueue.poll|io.netty.*EventExecutor.takeTask",
     JL_WAIT_IDLE, JL_OVER(CONDITION)},
    {"java.lang.ProcessHandleImpl.waitForProcessExit0", JL_WAIT_IDLE, JL_OVER(JOIN)},
    {NULL},
};

const struct jl_idioms jl_hotspot_idioms = {
    .runtime_names = "java.*|javax.*|jdk.*|sun.*|com.sun.*|kotlin.*|scala.*|*$$Lambda*",
    .runtime_paths = "java|libjvm.so|libjli.so|libjava.so|libnio.so|libnet.so|libzip.so|"
                     "libnetty_transport_*",
    .waits = waits,
    /* Lambdas, their classes, and anonymous classes. */
    .numbered_names = "(\\$[0-9]+([/.]0x[0-9a-f]+)?|[/.]0x[0-9a-f]+)(\\.|$)",
};
