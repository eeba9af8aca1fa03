/*
 * The kernel runs a set-uid program without its privilege if the process is traced. At the stop
 * for that exec none of the program has run, so the process can exec it once more, untraced.
 */
#ifndef JL_CAPTURE_PTRACE_PRIVILEGE_H
#define JL_CAPTURE_PTRACE_PRIVILEGE_H

#include <stdbool.h>
#include <stdint.h>

/* Both take a process that is stopped at its exec. */
bool jl_was_denied_privilege(uint32_t pid);
/* Leaves it stopped. It repeats the exec as soon as it is detached. */
void jl_prepare_second_exec(uint32_t pid);

#endif
