/*
 * The instructions of a profile's code. Generated code comes from the profile itself. Native code
 * comes from the binary on disk, and only if that has the recorded build id.
 */
#ifndef JL_VIEWS_ANNOTATION_H
#define JL_VIEWS_ANNOTATION_H

#include "profile/profile.h"

#define JL_NO_JUMP UINT32_MAX

struct jl_listed_instruction {
    uint32_t offset, size; /* in the code; a location belongs to the one that covers its offset */
    uint32_t jump;         /* the offset in this code that it may branch to, or JL_NO_JUMP */
    const char *text;      /* clean; Intel syntax, with the names of known targets */
};

struct jl_disassembly {
    JL_ARRAY(struct jl_listed_instruction) instructions; /* in order, with no holes */
    const char *refusal;                                 /* if there are none: why */
    struct jl_arena texts;
};

struct jl_disassembler;

/* Borrows the profile. Not for two threads at once. */
struct jl_disassembler *jl_disassembler_create(const struct jl_profile *profile);
void jl_disassembler_destroy(struct jl_disassembler *disassembler); /* accepts NULL */

/* row may be any number; it should be a row of the profile's codes. */
void jl_disassemble(struct jl_disassembler *disassembler, uint32_t row,
                    struct jl_disassembly *disassembly);
void jl_disassembly_deinit(struct jl_disassembly *disassembly);

#endif
