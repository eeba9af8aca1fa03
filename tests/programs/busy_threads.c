/* busy_threads THREADS MILLISECONDS: each serves requests of 2,000 kinds, 20 to 60 calls deep,
 * until they have had that much CPU time between them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"

enum {
    KINDS = 2000,
    LEAST_DEPTH = 20,
    MORE_DEPTH = 41,
    MAX_THREADS = 1024
};

static atomic_bool is_over;
static uint64_t call(uint64_t path, unsigned depth);

#define STEP(number)                                                                       \
    __attribute__((noinline)) static uint64_t step_##number(uint64_t path, unsigned depth) \
    {                                                                                      \
        volatile uint64_t locals[8 + (number)] = {path};                                   \
        for (unsigned i = 0; !depth && i < 20000; i++)                                     \
            locals[0] = jl_hash_word(locals[0]);                                           \
        return (depth ? call(jl_hash_word(path), depth - 1) : 0) + locals[0];              \
    }
#define EACH_STEP(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define LISTED(number) step_##number,

EACH_STEP(STEP)

__attribute__((always_inline)) static inline uint64_t call(uint64_t path, unsigned depth)
{
    static uint64_t (*const steps[])(uint64_t, unsigned) = {EACH_STEP(LISTED)};
    return steps[path % (sizeof steps / sizeof *steps)](path, depth);
}

static void *serve(void *seed)
{
    for (uint64_t request = (uintptr_t)seed; !is_over; request += MAX_THREADS) {
        uint64_t path = jl_hash_word(jl_hash_word(request) % KINDS);
        call(path, LEAST_DEPTH + (unsigned)(path % MORE_DEPTH));
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MAX_THREADS];
    size_t wanted = count == 3 ? strtoul(arguments[1], NULL, 10) : 0, started = 0;
    if (!wanted || wanted > MAX_THREADS)
        return 2;
    while (started < wanted && !pthread_create(&threads[started], NULL, serve, (void *)started))
        started++;
    while (clock() / (CLOCKS_PER_SEC / 1000) < strtol(arguments[2], NULL, 10))
        usleep(20000);
    is_over = true;
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return started != wanted;
}
