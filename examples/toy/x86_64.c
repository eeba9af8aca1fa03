#include "machine.h"

#ifdef __x86_64__

#define EMIT(...) \
    toy_emit(assembly, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define SLOT(slot) 0x24, (uint8_t)(8 * (slot)) /* [rsp + 8 * slot] */

static const struct jitlens_unwind_row after_push = {.frame_size = 16,
                                                     .saved[JITLENS_X86_RBP] = 16};

void toy_emit_prologue(struct toy_assembly *assembly)
{
    struct jitlens_unwind_row body = after_push;
    body.frame_size += 8 * TOY_SLOTS;
    EMIT(0x55); /* push rbp */
    toy_note_frame(assembly, after_push);
    EMIT(0x48, 0x83, 0xec, 8 * TOY_SLOTS); /* sub rsp, slots */
    toy_note_frame(assembly, body);
    EMIT(0x48, 0x89, 0xfd); /* mov rbp, rdi */
}

void toy_emit_epilogue(struct toy_assembly *assembly)
{
    EMIT(0x48, 0x89, 0xe8);                /* mov rax, rbp */
    EMIT(0x48, 0x83, 0xc4, 8 * TOY_SLOTS); /* add rsp, slots */
    toy_note_frame(assembly, after_push);
    EMIT(0x5d); /* pop rbp */
    toy_note_frame(assembly, (struct jitlens_unwind_row){.frame_size = 8});
    EMIT(0xc3); /* ret */
}

void toy_emit_load(struct toy_assembly *assembly, unsigned slot)
{
    EMIT(0x48, 0x8b, 0x6c, SLOT(slot)); /* mov rbp, slot */
}

void toy_emit_store(struct toy_assembly *assembly, unsigned slot)
{
    EMIT(0x48, 0x89, 0x6c, SLOT(slot)); /* mov slot, rbp */
}

void toy_emit_add(struct toy_assembly *assembly, uint32_t number)
{
    EMIT(0x48, 0x81, 0xc5); /* add rbp, number */
    toy_emit(assembly, &number, 4);
}

void toy_emit_multiply(struct toy_assembly *assembly, uint32_t number)
{
    EMIT(0x48, 0x69, 0xed); /* imul rbp, rbp, number */
    toy_emit(assembly, &number, 4);
}

void toy_emit_set_counter(struct toy_assembly *assembly, unsigned slot, uint32_t count)
{
    EMIT(0x48, 0xc7, 0x44, SLOT(slot)); /* mov slot, count */
    toy_emit(assembly, &count, 4);
}

void toy_emit_count_down(struct toy_assembly *assembly, unsigned slot, uint32_t loop_start)
{
    EMIT(0x48, 0xff, 0x4c, SLOT(slot)); /* dec slot */
    EMIT(0x0f, 0x85);                   /* jnz loop_start */
    uint32_t distance = loop_start - (assembly->size + 4);
    toy_emit(assembly, &distance, 4);
}

void toy_emit_call(struct toy_assembly *assembly, const struct toy_function *callee)
{
    uintptr_t entry = (uintptr_t)&callee->entry;
    EMIT(0x48, 0x89, 0xef); /* mov rdi, rbp */
    EMIT(0x48, 0xb8);       /* mov rax, entry */
    toy_emit(assembly, &entry, 8);
    EMIT(0xff, 0x10);       /* call [rax] */
    EMIT(0x48, 0x89, 0xc5); /* mov rbp, rax */
}

#endif
