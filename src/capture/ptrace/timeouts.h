/* System calls that fail with EINTR at a stop, and whose timeout would begin again with them. */
#ifndef JL_CAPTURE_PTRACE_TIMEOUTS_H
#define JL_CAPTURE_PTRACE_TIMEOUTS_H

#include "capture/ptrace/stopped_thread.h"

struct jl_call_timeout {
    uint64_t length; /* 0: there is none, or it cannot be read */
    int result;      /* of the call, when the time runs out */
};

bool jl_has_timeout_argument(uint64_t number);

/* From an argument, or from the options of the socket that the call waits for. */
struct jl_call_timeout jl_timeout_of(uint32_t tid, const struct jl_syscall *call);

#endif
