/*
 * The ptrace sampler as a source. The tracer has a thread of its own, because PTRACE_DETACH would
 * have to wake every sleeping thread, whereas the end of the tracing thread lets go of them as they
 * are. That thread delivers events only while the caller of pump or stop waits for it.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "capture/host.h"
#include "capture/ptrace/tracer.h"
#include "capture/samplers.h"
#include "support/clock.h"
#include "support/must.h"

#define PUMP_PERIOD (20 * JL_MILLISECOND)
#define IDLE_PERIOD (10 * JL_MILLISECOND)

enum order {
    ORDER_RUN,
    ORDER_FINISH
};

struct ptrace_sampler {
    struct jl_source source;
    pthread_t thread;
    bool has_thread;
    sigset_t former_mask;
    sem_t ordered, done; /* what follows belongs to whichever thread is not waiting */
    enum order order;
    const struct jl_event_sink *sink;
    struct jl_error *attach_error;
    bool has_attached;
    struct jl_tracer tracer;
};

static enum order await_order(struct ptrace_sampler *sampler)
{
    for (;;) {
        uint64_t until = jl_now() + IDLE_PERIOD;
        struct timespec time = {(time_t)(until / JL_SECOND), (long)(until % JL_SECOND)};
        if (sem_clockwait(&sampler->ordered, CLOCK_MONOTONIC, &time) == 0)
            return sampler->order;
        jl_tracer_pass_signals(&sampler->tracer);
    }
}

static void *trace(void *context)
{
    struct ptrace_sampler *sampler = context;
    bool has_attached = jl_tracer_attach(&sampler->tracer, sampler->attach_error);
    sampler->has_attached = has_attached;
    sem_post(&sampler->done);
    if (!has_attached)
        return NULL;
    while (await_order(sampler) == ORDER_RUN) {
        jl_tracer_run(&sampler->tracer, sampler->sink, jl_now() + PUMP_PERIOD);
        sem_post(&sampler->done);
    }
    jl_tracer_finish(&sampler->tracer, sampler->sink);
    return NULL;
}

static void give_order(struct ptrace_sampler *sampler, enum order order,
                       const struct jl_event_sink *sink)
{
    sampler->order = order;
    sampler->sink = sink;
    sem_post(&sampler->ordered);
}

static void stop(struct jl_source *source, const struct jl_event_sink *sink)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    if (!sampler->has_thread)
        return;
    give_order(sampler, ORDER_FINISH, sink);
    pthread_join(sampler->thread, NULL);
    sampler->has_thread = false;
    pthread_sigmask(SIG_SETMASK, &sampler->former_mask, NULL);
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    (void)error;
    if (!sampler->has_thread)
        return JL_PUMP_DONE;
    jl_refine_tsc_conversion(&source->facts.tsc);
    give_order(sampler, ORDER_RUN, sink);
    (void)TEMP_FAILURE_RETRY(sem_wait(&sampler->done));
    if (!sampler->tracer.target_has_ended)
        return JL_PUMP_MORE;
    stop(source, sink);
    return JL_PUMP_DONE;
}

static void discard(void *context, const struct jl_event *event)
{
    (void)context, (void)event;
}

static void destroy(struct jl_source *source)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    stop(source, &(struct jl_event_sink){.deliver = discard});
    jl_tracees_deinit(&sampler->tracer.tracees);
    sem_destroy(&sampler->ordered);
    sem_destroy(&sampler->done);
    free(sampler);
}

static bool start_tracing(struct ptrace_sampler *sampler, struct jl_error *error)
{
    sampler->attach_error = error;
    if (!jl_start_quiet_thread(&sampler->thread, trace, sampler, error))
        return false;
    sampler->has_thread = true;
    sigset_t child; /* left for the tracer, which sleeps until it comes */
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    (void)signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &child, &sampler->former_mask);
    (void)TEMP_FAILURE_RETRY(sem_wait(&sampler->done));
    return sampler->has_attached;
}

static bool can_trace(const struct jl_target *target, struct jl_error *error)
{
    if (target->kind != JL_TARGET_COMMAND && target->kind != JL_TARGET_PROCESS)
        return JL_FAIL(error, "the ptrace sampler takes a command or -p, not many processes");
    return jl_syscall_repair_is_possible() ||
           JL_FAIL(error, "the ptrace sampler runs on x86-64 only");
}

struct jl_source *jl_ptrace_sampler_start(struct jl_target *target,
                                          const struct jl_live_options *options,
                                          struct jl_error *error)
{
    static const struct jl_source_operations operations = {pump, stop, destroy};
    static const struct jl_source_event cpu_clock = {"cpu-clock", true};
    if (!can_trace(target, error))
        return NULL;
    struct ptrace_sampler *sampler = jl_must_alloc(1, sizeof *sampler);
    struct jl_tracer *tracer = &sampler->tracer;
    tracer->target = target;
    tracer->interval = JL_SECOND / options->frequency;
    if (options->with_waits)
        jl_tracer_add_waits(tracer);
    sampler->source.operations = &operations;
    sampler->source.facts = (struct jl_source_facts){
        .events = &cpu_clock, .event_count = 1, .interval = tracer->interval};
    sem_init(&sampler->ordered, 0, 0);
    sem_init(&sampler->done, 0, 0);
    if (!start_tracing(sampler, error)) {
        destroy(&sampler->source);
        return NULL;
    }
    if (!options->is_trial)
        jl_say("under ptrace, debuggers cannot attach to the target, and set-uid programs that it "
               "runs gain no privilege");
    return &sampler->source;
}
