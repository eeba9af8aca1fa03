#include "capture/perf_data/pager.h"

#include <sys/mman.h>

#include "support/must.h"
#include "support/thread.h"

enum {
    POPULATE_READ = 22,   /* MADV_POPULATE_READ, of Linux 5.14; without it the reader faults */
    FAULT_SPAN = 2 << 20, /* a fault maps its neighbours too, up to a huge page */
    PERIOD_BYTES = 8 << 20,
    READ_AHEAD = 16 << 20,
    WIDEST_WINDOW = 64 << 20,
};

struct span {
    size_t from, to;
};

struct paging_work {
    struct span drop, fetch;
};

struct jl_pager {
    struct jl_file_bytes mapping;
    struct span used, used_before; /* in this period, and in the one before */
    size_t used_bytes, fetched_to;

    bool has_thread, is_stopping;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
    struct paging_work work;
};

static bool is_empty(struct span span)
{
    return span.from >= span.to;
}

static struct span joined(struct span one, struct span other)
{
    if (is_empty(one) || is_empty(other))
        return is_empty(one) ? other : one;
    return (struct span){JL_MIN(one.from, other.from), JL_MAX(one.to, other.to)};
}

static void advise(const struct jl_pager *pager, struct span span, int advice)
{
    span.to = JL_MIN(span.to, pager->mapping.size);
    if (!is_empty(span))
        madvise(pager->mapping.bytes + span.from, span.to - span.from, advice);
}

static void *do_work(void *context)
{
    struct jl_pager *pager = context;
    pthread_mutex_lock(&pager->lock);
    while (!pager->is_stopping) {
        struct paging_work work = pager->work;
        pager->work = (struct paging_work){0};
        if (is_empty(work.fetch) && is_empty(work.drop)) {
            pthread_cond_wait(&pager->wakeup, &pager->lock);
            continue;
        }
        pthread_mutex_unlock(&pager->lock);
        advise(pager, work.fetch, POPULATE_READ);
        advise(pager, work.drop, MADV_DONTNEED);
        pthread_mutex_lock(&pager->lock);
    }
    pthread_mutex_unlock(&pager->lock);
    return NULL;
}

struct jl_pager *jl_pager_create(struct jl_file_bytes mapping, bool with_thread)
{
    struct jl_pager *pager = jl_must_alloc(1, sizeof *pager);
    *pager = (struct jl_pager){
        .mapping = mapping, .lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = PTHREAD_COND_INITIALIZER};
    pager->has_thread = with_thread && mapping.size > WIDEST_WINDOW &&
                        jl_start_thread(&pager->thread, do_work, pager);
    return pager;
}

void jl_pager_destroy(struct jl_pager *pager)
{
    if (pager && pager->has_thread) {
        pthread_mutex_lock(&pager->lock);
        pager->is_stopping = true;
        pthread_cond_signal(&pager->wakeup);
        pthread_mutex_unlock(&pager->lock);
        pthread_join(pager->thread, NULL);
    }
    free(pager);
}

/* A thread that has not taken its last work is short of CPU, and must not let memory grow. */
static void hand_over(struct jl_pager *pager, struct paging_work work)
{
    struct span overdue = work.drop;
    if (pager->has_thread) {
        pthread_mutex_lock(&pager->lock);
        overdue = pager->work.drop;
        pager->work = work;
        pthread_cond_signal(&pager->wakeup);
        pthread_mutex_unlock(&pager->lock);
    }
    advise(pager, overdue, MADV_DONTNEED);
}

static size_t rounded_down(size_t offset)
{
    return offset / FAULT_SPAN * FAULT_SPAN;
}

static void end_period(struct jl_pager *pager)
{
    struct span used = {rounded_down(pager->used.from), rounded_down(pager->used.to) + FAULT_SPAN};
    struct paging_work work = {.drop = pager->used_before};
    work.drop.from -= JL_MIN(work.drop.from, FAULT_SPAN);
    if (used.to - used.from <= WIDEST_WINDOW && used.from >= pager->used_before.from) {
        work.drop.to = used.from;
        work.fetch = (struct span){JL_MAX(used.to, pager->fetched_to), used.to + READ_AHEAD};
    } else { /* the reader jumps about, as in a file that is sorted whole */
        work.drop.to += READ_AHEAD;
    }
    pager->fetched_to = work.fetch.to;
    pager->used_before = used;
    pager->used = (struct span){0};
    pager->used_bytes = 0;
    hand_over(pager, work);
}

void jl_pager_touch(struct jl_pager *pager, const unsigned char *record, size_t size)
{
    size_t offset = (size_t)(record - pager->mapping.bytes);
    pager->used = joined(pager->used, (struct span){offset, offset + size});
    pager->used_bytes += size;
    if (pager->used_bytes >= PERIOD_BYTES)
        end_period(pager);
}
