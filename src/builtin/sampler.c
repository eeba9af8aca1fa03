#include "builtin/sampler.h"

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

#include <errno.h>
#include <signal.h>

#include "agent/file.h"
#include "arch/host.h"

enum {
    BOOTH_COUNT = 8,
    BOOTH_STACK_BYTES = 64 * 1024,
    QUEUE_BYTES = 256 * 1024,
    LARGEST_QUEUED =
        sizeof(struct jl_taken_sample) + JL_DEEPEST_STACK * sizeof(struct jl_found_frame)
};

/* All that one run of the handler needs. It takes the first that is free and has room. */
struct sampling_booth {
    atomic_size_t turn; /* odd while it is in use */
    size_t noted_turn;
    struct jl_walker *walker;
    const void *interrupted;
    struct jl_sample_request request;
    /* Bytes ever put in and taken out. A sample that begins near the end runs on past it. */
    atomic_size_t written, read;
    _Alignas(16) unsigned char queue[QUEUE_BYTES + LARGEST_QUEUED];
    _Alignas(16) unsigned char stack[BOOTH_STACK_BYTES];
};

struct jl_sampler {
    int signal;
    struct sigaction former_action;
    struct jl_ticker *ticker;
    _Atomic uint64_t lost;
    struct sampling_booth booths[BOOTH_COUNT];
};

static struct jl_sampler *_Atomic running_sampler;
static atomic_uint handlers_running;

static size_t queued_size(const struct jl_taken_sample *sample)
{
    return sizeof *sample + sample->stack.count * sizeof *sample->stack.frames;
}

static void walk_in_booth(void *context)
{
    struct sampling_booth *booth = context;
    struct jl_registers registers;
    jl_registers_of_context(booth->interrupted, &registers);
    struct jl_taken_sample *sample = (void *)&booth->queue[booth->written % QUEUE_BYTES];
    sample->request = booth->request;
    sample->unsampled_reason = NULL;
    sample->time = jl_os_read_clock(CLOCK_MONOTONIC);
    sample->stack = jl_walker_walk(booth->walker, &registers);
    sample->stack.frames = memcpy(sample + 1, sample->stack.frames,
                                  sample->stack.count * sizeof *sample->stack.frames);
    booth->written += queued_size(sample);
}

/* The thread may have little stack to spare, so the walk runs on the booth's. */
static bool sample_in_booth(struct sampling_booth *booth, const struct jl_sample_request *request,
                            const void *interrupted)
{
    size_t turn = booth->turn;
    if (turn % 2 || !atomic_compare_exchange_strong(&booth->turn, &turn, turn + 1))
        return false;
    bool has_room = booth->written - booth->read <= QUEUE_BYTES - LARGEST_QUEUED;
    if (has_room) {
        booth->request = *request;
        booth->interrupted = interrupted;
        jl_call_on_stack(walk_in_booth, booth, booth->stack + sizeof booth->stack);
    }
    booth->turn = turn + 2;
    return has_room;
}

static void handle_sampling_signal(int number, siginfo_t *details, void *interrupted)
{
    int saved_errno = errno;
    (void)number, (void)details;
    handlers_running++;
    struct jl_sampler *sampler = running_sampler;
    struct jl_sample_request request;
    if (sampler && jl_ticker_take_request(sampler->ticker, &request)) {
        size_t i = 0;
        while (i < BOOTH_COUNT && !sample_in_booth(&sampler->booths[i], &request, interrupted))
            i++;
        if (i == BOOTH_COUNT)
            sampler->lost += request.count;
    }
    handlers_running--;
    errno = saved_errno;
}

static enum jitlens_status check_signal_is_free(int number, struct sigaction *action)
{
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,
                                SIGFPE,  SIGTRAP, SIGSYS,  SIGABRT};
    bool is_fit = sigaction(number, NULL, action) == 0;
    for (size_t i = 0; i < JL_COUNT_OF(unfit); i++)
        is_fit &= number != unfit[i];
    if (!is_fit)
        return jl_refuse(JITLENS_INVALID, "the profiler cannot use signal %d", number);
    if (action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN)
        return jl_refuse(JITLENS_BUSY, "signal %d has a handler: give the profiler another",
                         number);
    return JITLENS_OK;
}

/*
 * No other handler may run on the booth's stack, or leave ours by a jump. That goes for the signal
 * of thread cancellation too, which sigfillset() leaves out.
 */
static int install_sampling_handler(int number)
{
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    action.sa_sigaction = handle_sampling_signal;
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    sigdelset(&action.sa_mask, JL_SIGNAL_OPEN_IN_HANDLER);
    return sigaction(number, &action, NULL) == 0 ? 0 : errno;
}

/* Ignoring a signal discards any that are pending. A handler that the host put in since stays. */
static void remove_sampling_handler(const struct jl_sampler *sampler)
{
    struct sigaction current, ignore = {0};
    ignore.sa_handler = SIG_IGN;
    if (sigaction(sampler->signal, NULL, &current) == 0 &&
        current.sa_sigaction == handle_sampling_signal) {
        sigaction(sampler->signal, &ignore, NULL);
        sigaction(sampler->signal, &sampler->former_action, NULL);
    }
}

static int run_sampler(struct jl_sampler *sampler, const struct jl_ticker_plan *plan,
                       struct jl_code_space *space)
{
    for (size_t i = 0; i < BOOTH_COUNT; i++) {
        sampler->booths[i].walker = jl_walker_create(space);
        if (!sampler->booths[i].walker)
            return errno;
    }
    sampler->ticker = jl_ticker_create(plan);
    if (!sampler->ticker)
        return ENOMEM;
    running_sampler = sampler;
    int error = install_sampling_handler(sampler->signal);
    if (!error)
        error = jl_ticker_start(sampler->ticker);
    if (error)
        jl_sampler_stop(sampler, false);
    return error;
}

enum jitlens_status jl_sampler_start(const struct jl_ticker_plan *plan, struct jl_code_space *space,
                                     struct jl_sampler **started)
{
    struct sigaction former_action;
    if (running_sampler)
        return jl_refuse(JITLENS_BUSY, "a profiler with a clock is already running");
    enum jitlens_status status = check_signal_is_free(plan->signal, &former_action);
    if (status)
        return status;
    struct jl_sampler *sampler = *started = calloc(1, sizeof *sampler);
    if (!sampler)
        return jl_refuse_for_memory();
    sampler->signal = plan->signal;
    sampler->former_action = former_action;
    int error = run_sampler(sampler, plan, space);
    if (!error)
        return JITLENS_OK;
    jl_sampler_destroy(sampler);
    *started = NULL;
    errno = error;
    return error == ENOMEM ? jl_refuse_for_memory() : jl_refuse_for_errno("start", "the profiler");
}

void jl_sampler_stop(struct jl_sampler *sampler, bool is_inherited)
{
    jl_ticker_stop(sampler->ticker, is_inherited);
    remove_sampling_handler(sampler);
    running_sampler = NULL;
    if (is_inherited)
        handlers_running = 0;
    while (handlers_running)
        jl_file_pause();
}

void jl_sampler_destroy(struct jl_sampler *sampler)
{
    if (!sampler)
        return;
    for (size_t i = 0; i < BOOTH_COUNT; i++)
        jl_walker_destroy(sampler->booths[i].walker);
    jl_ticker_destroy(sampler->ticker);
    free(sampler);
}

uint64_t jl_sampler_drain(struct jl_sampler *sampler, jl_sample_visitor *visit, void *context)
{
    for (struct sampling_booth *booth = sampler->booths; booth < sampler->booths + BOOTH_COUNT;
         booth++) {
        for (size_t end = booth->written; booth->read != end;) {
            const struct jl_taken_sample *sample = (void *)&booth->queue[booth->read % QUEUE_BYTES];
            visit(context, sample);
            booth->read += queued_size(sample);
        }
    }
    for (struct jl_unsampled unsampled; jl_ticker_take_unsampled(sampler->ticker, &unsampled);)
        visit(context, &(struct jl_taken_sample){unsampled.request, unsampled.time,
                                                 .unsampled_reason = unsampled.reason});
    return atomic_exchange(&sampler->lost, 0) + jl_ticker_take_lost(sampler->ticker);
}

void jl_sampler_note_walks(struct jl_sampler *sampler)
{
    for (size_t i = 0; i < BOOTH_COUNT; i++)
        sampler->booths[i].noted_turn = sampler->booths[i].turn;
}

bool jl_sampler_noted_walks_ended(const struct jl_sampler *sampler)
{
    for (size_t i = 0; i < BOOTH_COUNT; i++) {
        const struct sampling_booth *booth = &sampler->booths[i];
        if (booth->noted_turn % 2 && booth->turn == booth->noted_turn)
            return false;
    }
    return true;
}

#endif
