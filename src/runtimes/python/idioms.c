#include "runtimes/python/idioms.h"

#include <stddef.h>

#define BINARIES "python|python3|python3.[0-9]*|libpython3*"

/* Before 3.11 a function's name lacks its class. */
static const struct jl_wait_rule waits[] = {
    {"PyThread_acquire_lock*|_PyParkingLot_Park|_PyMutex_LockTimed", JL_WAIT_LOCK,
     JL_OVER(CONDITION)},
    {"time_sleep|pysleep", JL_WAIT_SLEEP, JL_OVER(POLL)},
    {"sock_accept*", JL_WAIT_IDLE, JL_OVER(POLL) | JL_OVER(IO)},
    {"sock_call_ex", JL_WAIT_IO, JL_OVER(POLL)},
    {"_queue_SimpleQueue_get*", JL_WAIT_CONDITION, JL_OVER(LOCK)},
    {"*", JL_WAIT_CONDITION, JL_OVER(LOCK), "_queue.cpython-*"},
    /* The interpreter's other locks are semaphores, so this needs no symbol. */
    {"*", JL_WAIT_RUNTIME, JL_OVER(CONDITION), BINARIES, "*pthread_cond_*wait", "the GIL"},

    {"wait|Condition.wait", JL_WAIT_CONDITION, JL_OVER(LOCK), "threading.py"},
    {"join|Thread.join", JL_WAIT_JOIN, JL_OVER(LOCK), "threading.py"},
    {"_shutdown", JL_WAIT_IDLE, JL_OVER(LOCK) | JL_OVER(JOIN), "threading.py"},
    {"*result|*exception|wait|as_completed", JL_WAIT_JOIN, JL_OVER(CONDITION),
     "*/concurrent/futures/_base.py"},
    {"_worker", JL_WAIT_IDLE, JL_OVER(LOCK) | JL_OVER(CONDITION), "*/concurrent/futures/thread.py",
     "PyThread_*|_Py*|*_queue*"},
    {"get|*Queue.get", JL_WAIT_CONDITION, JL_OVER(LOCK) | JL_OVER(IO) | JL_OVER(POLL),
     "*/multiprocessing/queues.py"},
    {"worker|_process_worker|*_handle_workers|*_handle_tasks|*_feed", JL_WAIT_IDLE,
     JL_OVER(CONDITION) | JL_OVER(POLL),
     "*/multiprocessing/pool.py|*/multiprocessing/queues.py|*/concurrent/futures/process.py"},
    {"*_handle_results", JL_WAIT_IDLE, JL_OVER(IO), "*/multiprocessing/pool.py"},
    {"wait|ApplyResult.wait", JL_WAIT_JOIN, JL_OVER(CONDITION), "*/multiprocessing/pool.py"},
    {"*communicate|*wait", JL_WAIT_JOIN, JL_OVER(POLL) | JL_OVER(IO) | JL_OVER(SLEEP),
     "subprocess.py"},
    {"*_run_once", JL_WAIT_IDLE, JL_OVER(POLL), "*/asyncio/base_events.py"},
    {"*serve_forever", JL_WAIT_IDLE, JL_OVER(POLL), "socketserver.py"},
    {"accept|socket.accept", JL_WAIT_IDLE, JL_OVER(POLL) | JL_OVER(IO), "socket.py"},
    {"*readinto|create_connection|*read|*write|*do_handshake", JL_WAIT_IO, JL_OVER(POLL),
     "socket.py|ssl.py"},
    {NULL},
};

const struct jl_idioms jl_python_idioms = {
    .runtime_paths = BINARIES "|*/lib/python3*/*|*/lib64/python3*/*|<frozen *",
    .package_paths = "*/site-packages/*|*/dist-packages/*",
    .waits = waits,
};
