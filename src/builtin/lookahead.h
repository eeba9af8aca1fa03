/*
 * Rules for code that has no unwind data. A frame pointer is wrong before the prologue has set it
 * and after the epilogue has restored it, where following it would skip the caller. So the
 * instructions ahead of the pc are read, to see which comes first: the frame's end or a return.
 * Each function gives false when the code leaves a doubt. All are safe in a signal handler.
 */
#ifndef JL_BUILTIN_LOOKAHEAD_H
#define JL_BUILTIN_LOOKAHEAD_H

#include "builtin/platform.h"
#include "unwind/rule.h"

struct jl_code_reader {
    const struct jl_cpu *cpu;
    const struct jl_memory *memory;
    uint64_t address; /* of the bytes in hand; start with a size of 0 */
    size_t size;
    unsigned char bytes[256];
};

/* Gives the code at an address, and how many bytes of it: enough for an instruction, if mapped. */
const unsigned char *jl_code_at(struct jl_code_reader *reader, uint64_t address, size_t *size);

/* For a generated function, which counts only if it begins by making a frame record. */
bool jl_rule_from_prologue(struct jl_code_reader *reader, uint64_t start, uint64_t end,
                           struct jl_pc pc, struct jl_rule *rule);

/* For an ABI in which every function that calls another keeps a frame record, as on macOS. */
bool jl_rule_from_frame_records(struct jl_code_reader *reader, struct jl_pc pc,
                                struct jl_rule *rule);

/* For compiled code with no tables, such as musl's: by following it to a return. */
bool jl_rule_from_return(struct jl_code_reader *reader, struct jl_pc pc, struct jl_rule *rule);

/* For the stubs through which a linker calls other images, which not every linker describes. */
bool jl_rule_from_stub(struct jl_code_reader *reader, struct jl_pc pc, struct jl_rule *rule);

/* Whether an address could be one that a call returns to. */
bool jl_follows_call(struct jl_code_reader *reader, uint64_t address);

#endif
