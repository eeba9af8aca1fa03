#include "cli/stopping.h"

#include <signal.h>

#include "base/array.h"
#include "support/clock.h"

#define PATIENCE (3 * JL_SECOND)

static volatile sig_atomic_t signal_count, last_signal, came_from_terminal;

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    last_signal = number;
    came_from_terminal = info->si_code == SI_KERNEL && number == SIGINT;
    signal_count++;
}

static void do_nothing(int number)
{
    (void)number;
}

void jl_survive_failed_writes(void)
{
    static const int numbers[] = {SIGPIPE, SIGXFSZ};
    /* Unlike SIG_IGN, a handler goes back to the default in a command that we run. */
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < JL_COUNT_OF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

void jl_stopping_begin(struct jl_stopping *stopping, const struct jl_target *target,
                       uint64_t duration)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    *stopping = (struct jl_stopping){.target = target,
                                     .deadline = duration ? jl_now() + duration : UINT64_MAX};
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
                     before;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < JL_COUNT_OF(numbers); i++) {
        bool is_under_nohup = numbers[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 &&
                              before.sa_handler == SIG_IGN;
        if (!is_under_nohup)
            sigaction(numbers[i], &action, NULL);
    }
    /* Ctrl-\ is meant for the command: a JVM prints its threads and goes on. */
    if (target->kind == JL_TARGET_COMMAND)
        signal(SIGQUIT, SIG_IGN);
}

static void ask_to_end(struct jl_stopping *stopping, int number)
{
    if (!stopping->target->has_ended)
        kill(stopping->target->pid, number);
    stopping->has_sent_terminate |= number == SIGTERM;
    stopping->patience_ends = jl_now() + PATIENCE;
}

bool jl_stopping_was_signalled(void)
{
    return signal_count > 0;
}

int jl_stopping_status(const struct jl_stopping *stopping)
{
    const struct jl_target *target = stopping->target;
    if (target->kind == JL_TARGET_COMMAND && !target->has_ended)
        jl_warn("the command has not ended, and is left running as process %d", (int)target->pid);
    return target->has_ended && !stopping->ended_by_deadline ? target->exit_status : 0;
}

bool jl_stopping_is_due(struct jl_stopping *stopping)
{
    bool is_signalled = (unsigned)signal_count != stopping->signals_seen;
    bool is_late = jl_now() >= stopping->deadline;
    if (stopping->target->kind != JL_TARGET_COMMAND)
        return is_signalled || is_late;

    if (is_signalled) {
        bool is_repeated = stopping->signals_seen > 0;
        stopping->signals_seen = (unsigned)signal_count;
        /* The terminal has told the command too, and it may mean to go on, as a shell or a REPL
         * does. */
        if (!came_from_terminal)
            ask_to_end(stopping, last_signal);
        else if (is_repeated)
            ask_to_end(stopping, SIGTERM);
    } else if (is_late && !stopping->patience_ends) {
        stopping->ended_by_deadline = true;
        ask_to_end(stopping, SIGTERM);
    }
    if (!stopping->patience_ends || jl_now() < stopping->patience_ends)
        return false;
    if (stopping->has_sent_terminate)
        return true;
    ask_to_end(stopping, SIGTERM);
    return false;
}
