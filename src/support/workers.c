#include "support/workers.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/must.h"
#include "support/thread.h"

#define LONGEST_SPIN (JL_MILLISECOND / 10)

struct worker {
    struct jl_workers *all;
    pthread_t thread;
    sem_t start;
};

struct jl_workers {
    void (*work)(void *context, unsigned worker); /* NULL tells them to end */
    void *context;
    unsigned count;
    sem_t done;
    struct worker each[JL_MAX_WORKERS];
};

static void *serve(void *context)
{
    struct worker *worker = context;
    struct jl_workers *all = worker->all;
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->start)) == 0 && all->work) {
        all->work(all->context, (unsigned)(worker - all->each));
        sem_post(&all->done);
    }
    return NULL;
}

struct jl_workers *jl_workers_create(unsigned count)
{
    struct jl_workers *workers = jl_must_alloc(1, sizeof *workers);
    sem_init(&workers->done, 0, 0);
    for (workers->count = 1; workers->count < JL_MIN(count, JL_MAX_WORKERS); workers->count++) {
        struct worker *worker = &workers->each[workers->count];
        worker->all = workers;
        sem_init(&worker->start, 0, 0);
        if (!jl_start_thread(&worker->thread, serve, worker))
            break;
    }
    return workers;
}

void jl_workers_destroy(struct jl_workers *workers)
{
    if (!workers)
        return;
    workers->work = NULL;
    for (unsigned i = 1; i < workers->count; i++) {
        sem_post(&workers->each[i].start);
        pthread_join(workers->each[i].thread, NULL);
    }
    free(workers);
}

unsigned jl_workers_count(const struct jl_workers *workers)
{
    return workers->count;
}

/* The last pieces of work end within microseconds of each other, sooner than a sleeper wakes. */
static void wait_for_one(struct jl_workers *workers)
{
    for (uint64_t until = jl_now() + LONGEST_SPIN; jl_now() < until;)
        if (sem_trywait(&workers->done) == 0)
            return;
    (void)TEMP_FAILURE_RETRY(sem_wait(&workers->done));
}

void jl_workers_run(struct jl_workers *workers, void (*work)(void *context, unsigned worker),
                    void *context)
{
    workers->work = work;
    workers->context = context;
    for (unsigned i = 1; i < workers->count; i++)
        sem_post(&workers->each[i].start);
    work(context, 0);
    for (unsigned i = 1; i < workers->count; i++)
        if (sem_trywait(&workers->each[i].start) != 0)
            wait_for_one(workers);
}
