/* Where a BPF program finds a task's thread pointer on AArch64. */
#ifndef JL_ARCH_AARCH64_CAPTURE_THREAD_BPF_H
#define JL_ARCH_AARCH64_CAPTURE_THREAD_BPF_H

#include "arch/aarch64/capture/pt_regs.h"

#define THREAD_POINTER thread.uw.tp_value
#define ADDRESS_TAG (0xffULL << 56)

struct thread_struct {
    struct {
        unsigned long tp_value;
    } __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

#endif
