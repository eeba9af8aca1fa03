/* The Linux capabilities that this process holds. */
#ifndef JL_SUPPORT_CAPABILITIES_H
#define JL_SUPPORT_CAPABILITIES_H

#include <stdbool.h>

enum jl_capability {
    JL_CAPABILITY_SYS_ADMIN = 21,
    JL_CAPABILITY_PERFMON = 38,
    JL_CAPABILITY_BPF = 39
};

/* CAP_SYS_ADMIN includes the others. */
bool jl_has_capability(enum jl_capability capability);
bool jl_may_load_bpf(void);

#endif
