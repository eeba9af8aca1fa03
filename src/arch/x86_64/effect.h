/* The library's decoder, which needs no other library. jl_cpu describes both functions. */
#ifndef JL_ARCH_X86_64_EFFECT_H
#define JL_ARCH_X86_64_EFFECT_H

#include "arch/effect.h"

struct jl_effect jl_x86_effect_of(const unsigned char *code, size_t size);
uint32_t jl_x86_find_epilogue(const unsigned char *code, uint32_t from, uint32_t size);

#endif
