/* Attaching, which stops nothing. */
#ifndef JL_CAPTURE_PTRACE_SEIZE_H
#define JL_CAPTURE_PTRACE_SEIZE_H

#include <sys/ptrace.h>

#include "capture/ptrace/reporter.h"
#include "capture/request.h"

enum {
    JL_TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                       PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
};

/*
 * Seizes a command, or running processes with their descendants, and reports how it went. Calls
 * add for each thread of those. A command's first stop is at its exec, with no other option set.
 */
bool jl_seize(const struct jl_target *target, struct jl_reporter *reporter,
              void (*add)(void *context, uint32_t pid, uint32_t tid), void *context);

/* Seizes one process, with its threads to come but not its children. Reports only a refusal. */
void jl_seize_alone(uint32_t pid, struct jl_reporter *reporter,
                    void (*add)(void *context, uint32_t pid, uint32_t tid), void *context);

#endif
