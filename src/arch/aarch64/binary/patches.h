/* Tells AArch64 code that a runtime has patched from other code in its place. */
#ifndef JL_ARCH_AARCH64_BINARY_PATCHES_H
#define JL_ARCH_AARCH64_BINARY_PATCHES_H

#include "arch/binary.h"

bool jl_arm_is_code_replaced(const unsigned char *before, const unsigned char *after, size_t size,
                             size_t start, size_t end);

#endif
