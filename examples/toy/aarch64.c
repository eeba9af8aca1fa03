#include "machine.h"

#ifdef __aarch64__

enum {
    ARGUMENT = 0,
    SCRATCH = 9,
    X = 29,
    SP = 31,
    FRAME_SIZE = 16 + 8 * TOY_SLOTS
};

static void emit(struct toy_assembly *assembly, uint32_t instruction)
{
    toy_emit(assembly, &instruction, sizeof instruction);
}

static void emit_move(struct toy_assembly *assembly, uint32_t to, uint32_t from)
{
    emit(assembly, 0xaa0003e0 | from << 16 | to);
}

static void emit_scratch_constant(struct toy_assembly *assembly, uint64_t value)
{
    emit(assembly, 0xd2800000 | (uint32_t)(value & 0xffff) << 5 | SCRATCH); /* movz */
    for (uint32_t part = 1; (value >>= 16) != 0; part++)                    /* movk */
        emit(assembly, 0xf2800000 | part << 21 | (uint32_t)(value & 0xffff) << 5 | SCRATCH);
}

/* The slots lie above the saved x29 and x30. */
static void emit_slot_access(struct toy_assembly *assembly, bool is_load, uint32_t data,
                             unsigned slot)
{
    emit(assembly, (is_load ? 0xf9400000 : 0xf9000000) | (2 + slot) << 10 | SP << 5 | data);
}

void toy_emit_prologue(struct toy_assembly *assembly)
{
    struct jitlens_unwind_row body = {.frame_size = FRAME_SIZE};
    body.saved[JITLENS_ARM_FP] = FRAME_SIZE;
    body.saved[JITLENS_ARM_LR] = FRAME_SIZE - 8;
    emit(assembly, 0xa9807bfd | (128 - FRAME_SIZE / 8) << 15); /* stp x29, x30, [sp, -size]! */
    toy_note_frame(assembly, body);
    emit_move(assembly, X, ARGUMENT);
}

void toy_emit_epilogue(struct toy_assembly *assembly)
{
    emit_move(assembly, ARGUMENT, X);
    emit(assembly, 0xa8c07bfd | FRAME_SIZE / 8 << 15); /* ldp x29, x30, [sp], size */
    toy_note_frame(assembly, (struct jitlens_unwind_row){.frame_size = 0});
    emit(assembly, 0xd65f03c0); /* ret */
}

void toy_emit_load(struct toy_assembly *assembly, unsigned slot)
{
    emit_slot_access(assembly, true, X, slot);
}

void toy_emit_store(struct toy_assembly *assembly, unsigned slot)
{
    emit_slot_access(assembly, false, X, slot);
}

void toy_emit_add(struct toy_assembly *assembly, uint32_t number)
{
    emit_scratch_constant(assembly, number);
    emit(assembly, 0x8b000000 | SCRATCH << 16 | X << 5 | X);
}

void toy_emit_multiply(struct toy_assembly *assembly, uint32_t number)
{
    emit_scratch_constant(assembly, number);
    emit(assembly, 0x9b007c00 | SCRATCH << 16 | X << 5 | X);
}

void toy_emit_set_counter(struct toy_assembly *assembly, unsigned slot, uint32_t count)
{
    emit_scratch_constant(assembly, count);
    emit_slot_access(assembly, false, SCRATCH, slot);
}

void toy_emit_count_down(struct toy_assembly *assembly, unsigned slot, uint32_t loop_start)
{
    emit_slot_access(assembly, true, SCRATCH, slot);
    emit(assembly, 0xd1000400 | SCRATCH << 5 | SCRATCH); /* sub scratch, scratch, 1 */
    emit_slot_access(assembly, false, SCRATCH, slot);
    uint32_t distance = (loop_start - assembly->size) / 4 & 0x7ffff;
    emit(assembly, 0xb5000000 | distance << 5 | SCRATCH); /* cbnz scratch, loop_start */
}

void toy_emit_call(struct toy_assembly *assembly, const struct toy_function *callee)
{
    emit_move(assembly, ARGUMENT, X);
    emit_scratch_constant(assembly, (uintptr_t)&callee->entry);
    emit(assembly, 0xf9400000 | SCRATCH << 5 | SCRATCH); /* ldr scratch, [scratch] */
    emit(assembly, 0xd63f0000 | SCRATCH << 5);           /* blr scratch */
    emit_move(assembly, X, ARGUMENT);
}

#endif
