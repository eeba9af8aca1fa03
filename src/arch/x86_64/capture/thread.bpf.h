/* Where a BPF program finds a task's thread pointer on x86-64. */
#ifndef JL_ARCH_X86_64_CAPTURE_THREAD_BPF_H
#define JL_ARCH_X86_64_CAPTURE_THREAD_BPF_H

#include "arch/x86_64/capture/pt_regs.h"

#define THREAD_POINTER thread.fsbase
#define ADDRESS_TAG 0ULL

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

#endif
