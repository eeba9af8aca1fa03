#include "runtimes/node/idioms.h"

#include <stddef.h>

static const struct jl_wait_rule waits[] = {
    {"v8::internal::FutexEmulation::Wait*", JL_WAIT_CONDITION, .label = "Atomics.wait"},
    /* It runs an event loop of its own until the child ends. */
    {"node::SyncProcessRunner::*", JL_WAIT_JOIN, JL_OVER(IDLE) | JL_OVER(POLL),
     .label = "spawnSync"},
    {"spawnSync", JL_WAIT_JOIN, JL_OVER(IDLE) | JL_OVER(POLL), "node:*child_process|node:*/*"},
    {"uv_run|node::SpinEventLoop*", JL_WAIT_IDLE, JL_OVER(POLL)},
    {"v8::internal::Heap::CollectGarbage|v8::internal::Heap::PerformGarbageCollection",
     JL_WAIT_RUNTIME, JL_OVER(CONDITION) | JL_OVER(LOCK), .label = "a collection"},
    {NULL},
};

const struct jl_idioms jl_node_idioms = {
    .runtime_paths = "node|nodejs|deno|libnode.so*|libuv.so*|node:*|node:*/*|ext:*/*",
    .package_paths = "*/node_modules/*",
    .waits = waits,
};
