/*
 * What the compiler needs from a CPU. While it is worked on, x is in rbp or x29, so anything that
 * takes that for a frame pointer goes astray. The frame has numbered 8-byte slots.
 */
#ifndef TOY_MACHINE_H
#define TOY_MACHINE_H

#include <string.h>

#include "program.h"

enum {
    TOY_SLOTS = 2 + 2 * TOY_MAX_NESTING, /* x, a counter for each loop, and an even total */
    TOY_MAX_STEPS = TOY_MAX_STATEMENTS * (TOY_MAX_STATEMENTS + 1) + 2,
    TOY_MAX_STEP_SIZE = 48
};

struct toy_assembly {
    unsigned char code[TOY_MAX_STEPS * TOY_MAX_STEP_SIZE];
    uint32_t size;
    struct jitlens_unwind_row rows[4];
    size_t row_count;
};

static inline void toy_emit(struct toy_assembly *assembly, const void *bytes, uint32_t size)
{
    memcpy(assembly->code + assembly->size, bytes, size);
    assembly->size += size;
}

/* Says how the frame looks from the next instruction on. */
static inline void toy_note_frame(struct toy_assembly *assembly, struct jitlens_unwind_row row)
{
    row.offset = assembly->size;
    assembly->rows[assembly->row_count++] = row;
}

void toy_emit_prologue(struct toy_assembly *assembly);
void toy_emit_epilogue(struct toy_assembly *assembly);
void toy_emit_load(struct toy_assembly *assembly, unsigned slot);
void toy_emit_store(struct toy_assembly *assembly, unsigned slot);
void toy_emit_add(struct toy_assembly *assembly, uint32_t number);
void toy_emit_multiply(struct toy_assembly *assembly, uint32_t number);
void toy_emit_set_counter(struct toy_assembly *assembly, unsigned slot, uint32_t count);
void toy_emit_count_down(struct toy_assembly *assembly, unsigned slot, uint32_t loop_start);
void toy_emit_call(struct toy_assembly *assembly, const struct toy_function *callee);

#endif
