/* Decodes the instructions that change a frame or the flow of control. */
#ifndef JL_ARCH_AARCH64_EFFECT_H
#define JL_ARCH_AARCH64_EFFECT_H

#include "arch/effect.h"

struct jl_effect jl_arm_effect_of(const unsigned char *code, size_t size);
uint32_t jl_arm_find_epilogue(const unsigned char *code, uint32_t from, uint32_t size);

#endif
