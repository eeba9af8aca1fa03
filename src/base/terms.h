/* The terms that every layer shares. Saved profiles hold these numbers, so only append to them. */
#ifndef JL_BASE_TERMS_H
#define JL_BASE_TERMS_H

enum jl_arch {
    JL_ARCH_UNKNOWN,
    JL_ARCH_X86_64,
    JL_ARCH_AARCH64
};

enum jl_tier {
    JL_TIER_NATIVE,
    JL_TIER_KERNEL,
    JL_TIER_INTERPRETED,
    JL_TIER_BASELINE,
    JL_TIER_OPTIMISED,
    JL_TIER_STUB,
    JL_TIER_GENERATED, /* generated code whose tier is not known */
    JL_TIER_MARK,      /* not code, but a row such as "[incomplete: ...]" or "[gap: ...]" */
    JL_TIER_COUNT
};

/* Why a walk ended. Only the first gives a complete stack. */
enum jl_ending {
    JL_END_ROOT,
    JL_END_ROOT_AFTER_GAP, /* reached the root, but frames are missing at a marked place */
    JL_END_COPY_RAN_OUT,   /* the stack goes on past the bytes that were copied */
    JL_END_OTHER_STACK,    /* the callers are in memory that was not captured */
    JL_END_NO_RULE,        /* nothing says how to step over the frame */
    JL_END_CHECK_FAILED,   /* a step gave a result that cannot be right */
    JL_END_TOO_DEEP,
    JL_END_CHAIN_ENDED,  /* a chain walked by the kernel or the CPU stopped short of the root */
    JL_END_NO_STACK,     /* the sample came with no user stack */
    JL_END_NO_BINARY,    /* the file with the frame's tables is missing or has changed */
    JL_END_NOT_SAMPLED,  /* no walk: time that the kernel accounts and no sample covers */
    JL_END_STACK_SWITCH, /* the frame moved to another stack, and nothing says the way back */
    JL_END_CODE_CHANGED, /* the frame's code was replaced or unmapped before it could be read */
    JL_END_COUNT,
    JL_STEPPED = JL_END_COUNT /* not an ending: the walk goes on */
};

/* The mark of JL_END_NOT_SAMPLED begins so, and goes on with a reason. */
#define JL_NOT_SAMPLED_PREFIX "[not sampled: "
#define JL_UNSEEN_WAIT_REASON "unseen waits"

/* How a frame was found. */
enum jl_method {
    JL_BY_REGISTERS, /* the interrupted frame */
    JL_BY_TABLE,     /* .eh_frame or .debug_frame of a binary */
    JL_BY_JIT_TABLE, /* unwind data from the code's generator */
    JL_BY_RUNTIME,   /* a runtime's own metadata */
    JL_BY_ANALYSIS,  /* worked out from the machine code */
    JL_BY_FRAME_POINTER,
    JL_BY_LEARNED_SIZE, /* a frame size confirmed across samples */
    JL_BY_CHAIN,        /* the kernel's call chain, or the CPU's LBR */
    JL_METHOD_COUNT
};

/* The sampler of a recording by perf in which some processes were sampled by ptrace. */
#define JL_PERF_WITH_PTRACE "perf+ptrace"

/* The sampler of a profile that was read from folded stacks, which have no tiers or times. */
#define JL_FOLDED_SAMPLER "folded"

const char *jl_arch_name(enum jl_arch arch);
enum jl_arch jl_arch_from_name(const char *name);
const char *jl_tier_name(enum jl_tier tier);
const char *jl_ending_name(enum jl_ending ending);
const char *jl_method_name(enum jl_method method);

#endif
