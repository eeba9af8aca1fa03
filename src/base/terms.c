#include "base/terms.h"

#include <string.h>

const char *jl_arch_name(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? "x86_64" : arch == JL_ARCH_AARCH64 ? "aarch64" : "unknown";
}

enum jl_arch jl_arch_from_name(const char *name)
{
    if (strcmp(name, "x86_64") == 0 || strcmp(name, "amd64") == 0)
        return JL_ARCH_X86_64;
    if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
        return JL_ARCH_AARCH64;
    return JL_ARCH_UNKNOWN;
}

const char *jl_tier_name(enum jl_tier tier)
{
    static const char *const names[JL_TIER_COUNT] = {
        [JL_TIER_NATIVE] = "native",           [JL_TIER_KERNEL] = "kernel",
        [JL_TIER_INTERPRETED] = "interpreted", [JL_TIER_BASELINE] = "baseline",
        [JL_TIER_OPTIMISED] = "optimised",     [JL_TIER_STUB] = "stub",
        [JL_TIER_GENERATED] = "generated",     [JL_TIER_MARK] = "mark",
    };
    return (unsigned)tier < JL_TIER_COUNT ? names[tier] : "unknown";
}

const char *jl_ending_name(enum jl_ending ending)
{
    static const char *const names[JL_END_COUNT] = {
        [JL_END_ROOT] = "root",
        [JL_END_ROOT_AFTER_GAP] = "gap",
        [JL_END_COPY_RAN_OUT] = "stack copy ran out",
        [JL_END_OTHER_STACK] = "memory not captured",
        [JL_END_NO_RULE] = "no unwind rule",
        [JL_END_CHECK_FAILED] = "check failed",
        [JL_END_TOO_DEEP] = "too deep",
        [JL_END_CHAIN_ENDED] = "call chain ended",
        [JL_END_NO_STACK] = "no stack recorded",
        [JL_END_NO_BINARY] = "binary missing",
        [JL_END_NOT_SAMPLED] = "not sampled",
        [JL_END_STACK_SWITCH] = "stack switch",
        [JL_END_CODE_CHANGED] = "code changed",
    };
    return (unsigned)ending < JL_END_COUNT ? names[ending] : "unknown";
}

const char *jl_method_name(enum jl_method method)
{
    static const char *const names[JL_METHOD_COUNT] = {
        [JL_BY_REGISTERS] = "registers",       [JL_BY_TABLE] = "tables",
        [JL_BY_JIT_TABLE] = "jit_tables",      [JL_BY_RUNTIME] = "runtime",
        [JL_BY_ANALYSIS] = "analysis",         [JL_BY_FRAME_POINTER] = "frame_pointer",
        [JL_BY_LEARNED_SIZE] = "learned_size", [JL_BY_CHAIN] = "call_chain",
    };
    return (unsigned)method < JL_METHOD_COUNT ? names[method] : "unknown";
}
