/* The table of CPUs. */
#ifndef JL_ARCH_CPU_TABLE_H
#define JL_ARCH_CPU_TABLE_H

/* X(NAME) for each folder src/arch/NAME. */
#define JL_EACH_CPU(X) \
    X(x86_64)          \
    X(aarch64)

#endif
