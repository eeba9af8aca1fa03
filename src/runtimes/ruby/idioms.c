#include "runtimes/ruby/idioms.h"

#include <stddef.h>

#define ANY_SLEEP (JL_OVER(CONDITION) | JL_OVER(POLL))

static const struct jl_wait_rule waits[] = {
    {"*Mutex#lock|*Mutex#synchronize|Monitor#enter|Monitor#synchronize", JL_WAIT_LOCK, ANY_SLEEP},
    {"Kernel#sleep", JL_WAIT_SLEEP, ANY_SLEEP},
    {"Thread#join|Thread#value|Process.wait*|Kernel#system", JL_WAIT_JOIN, ANY_SLEEP},
    {"*Queue#pop|*Queue#push|*ConditionVariable#wait|*Mutex#sleep", JL_WAIT_CONDITION, ANY_SLEEP},
    {"*Server#accept|Socket#accept", JL_WAIT_IDLE, JL_OVER(POLL)},
    {"IO.select", JL_WAIT_POLL},
    {"IO#*|*Socket#*", JL_WAIT_IO, JL_OVER(POLL)},
    {NULL},
};

const struct jl_idioms jl_ruby_idioms = {
    .runtime_names = "Kernel#*|IO.*|File#*|File.*|Thread::*|Array#*|Hash#*|Integer#*|Enumerable#*",
    .runtime_paths = "ruby|ruby[0-9].[0-9]|libruby*|*/lib/ruby/*|*/lib/*/ruby/*|<internal:*",
    .package_paths = "*/gems/*",
    .waits = waits,
};
