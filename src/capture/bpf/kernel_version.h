/* Kernels on which our BPF programs must not run. */
#ifndef JL_CAPTURE_BPF_KERNEL_VERSION_H
#define JL_CAPTURE_BPF_KERNEL_VERSION_H

#include <stdbool.h>

/*
 * Whether bpf_probe_read_user can deadlock the machine, until Linux commit d319f344561d. No probe
 * can tell that safely. The arguments are what `uname -r` and `uname -v` print.
 */
bool jl_kernel_can_deadlock_in_bpf(const char *release, const char *version);

#endif
