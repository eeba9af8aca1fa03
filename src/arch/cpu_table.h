/* The table of CPUs, and which of them this build is for. */
#ifndef JL_ARCH_CPU_TABLE_H
#define JL_ARCH_CPU_TABLE_H

/* X(NAME) for each folder src/arch/NAME. */
#define JL_EACH_CPU(X) \
    X(x86_64)          \
    X(aarch64)

/* On a CPU with no folder the library writes no unwind data, but its files still name the CPU. */
#if defined(__x86_64__)
#define JL_ARCH_HOST JL_ARCH_X86_64
#define JL_ELF_HOST_MACHINE 62
#elif defined(__aarch64__)
#define JL_ARCH_HOST JL_ARCH_AARCH64
#define JL_ELF_HOST_MACHINE 183
#elif defined(__i386__)
#define JL_ELF_HOST_MACHINE 3
#elif defined(__arm__)
#define JL_ELF_HOST_MACHINE 40
#elif defined(__riscv)
#define JL_ELF_HOST_MACHINE 243
#elif defined(__powerpc64__)
#define JL_ELF_HOST_MACHINE 21
#elif defined(__s390x__)
#define JL_ELF_HOST_MACHINE 22
#elif defined(__loongarch__)
#define JL_ELF_HOST_MACHINE 258
#else
#define JL_ELF_HOST_MACHINE 0
#endif

#ifdef JL_ARCH_HOST
#define JL_HOST_HAS_FOLDER 1
#else
#define JL_HOST_HAS_FOLDER 0
#define JL_ARCH_HOST JL_ARCH_UNKNOWN
#endif

#if defined(__x86_64__) || defined(__i386__)
#define JL_HOST_HAS_TSC 1
#define JL_HOST_HAS_VTUNE 1
#else
#define JL_HOST_HAS_TSC 0
#define JL_HOST_HAS_VTUNE 0
#endif

#endif
