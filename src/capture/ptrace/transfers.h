/*
 * System calls that move data, and that return a short count if a signal comes when they have moved
 * some. To the kernel a ptrace stop is such a signal.
 */
#ifndef JL_CAPTURE_PTRACE_TRANSFERS_H
#define JL_CAPTURE_PTRACE_TRANSFERS_H

#include "capture/ptrace/stopped_thread.h"

bool jl_is_transfer(uint64_t number);

/* False if the thread's files and memory are closed to us, as when it is not dumpable. */
bool jl_transfers_are_visible(uint32_t tid);

/*
 * For a call that has moved done units and, left alone, would have gone on: gives a call that moves
 * the next part, and returns that part's size. Otherwise returns 0. The new call needs no change to
 * the thread's memory.
 */
uint64_t jl_transfer_next_part(uint32_t tid, const struct jl_syscall *call, uint64_t done,
                               struct jl_syscall *next);

#endif
