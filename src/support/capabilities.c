#include "support/capabilities.h"

#include <linux/capability.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

bool jl_has_capability(enum jl_capability capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{0}};
    (void)syscall(SYS_capget, &header, sets);
    uint64_t held = sets[0].effective | (uint64_t)sets[1].effective << 32;
    return (held >> JL_CAPABILITY_SYS_ADMIN | held >> capability) & 1;
}

bool jl_may_load_bpf(void)
{
    return jl_has_capability(JL_CAPABILITY_BPF) && jl_has_capability(JL_CAPABILITY_PERFMON);
}
