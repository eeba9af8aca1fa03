#include "runtimes/go/idioms.h"

#include <stddef.h>

/* A goroutine that waits in Go's scheduler holds no thread, and so is in no stack. */
static const struct jl_wait_rule waits[] = {
    {"runtime.findRunnable|runtime.findrunnable|runtime.stopm|runtime.stoplockedm|runtime.sysmon|"
     "runtime.templateThread|os/signal.signal_recv",
     JL_WAIT_IDLE, JL_OVER(POLL) | JL_OVER(SLEEP) | JL_OVER(CONDITION)},
    {"syscall.read|syscall.write|syscall.pread|syscall.pwrite|syscall.Fsync|syscall.openat",
     JL_WAIT_IO},
    {"syscall.wait4|os.*Process?.*[Ww]ait*", JL_WAIT_JOIN},
    {NULL},
};

const struct jl_idioms jl_go_idioms = {
    .runtime_names = "runtime.*|runtime/*|internal/*|syscall.*|os.*|os/*|io.*|bufio.*|fmt.*|net.*",
    .waits = waits,
    .numbered_names = "\\.(func[0-9]+(\\.[0-9]+)*|gowrap[0-9]+|deferwrap[0-9]+)$",
};
