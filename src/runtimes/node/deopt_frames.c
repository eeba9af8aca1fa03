#include "runtimes/node/deopt_frames.h"

#include "base/cursor.h"

enum {
    SCRIPT_FRAME_OPCODES = 2,
    MAX_OPERANDS = 6,
    MIN_OPCODES = 32,
    MAX_OPERATIONS = 1 << 14,
};

/* V8's table of operand counts. It ends with the two operands of "update", and one of "repeat". */
void jl_v8_find_deopt_opcodes(const struct jl_runtime_host *host,
                              struct jl_v8_deopt_opcodes *opcodes)
{
    static const uint32_t other_frames[] = {3, 3, 2, 1, 3, 4, 3};
    uint32_t table[JL_COUNT_OF(opcodes->operands)];
    uint64_t address = jl_v8_find_constant(host, 0, other_frames, sizeof other_frames);
    if (!address || !host->read(host->context, address - SCRIPT_FRAME_OPCODES * sizeof *table,
                                table, sizeof table))
        return;
    for (uint8_t i = 0; !opcodes->count && i < JL_COUNT_OF(table) && table[i] <= MAX_OPERANDS;
         i++) {
        opcodes->operands[i] = (uint8_t)table[i];
        if (i && !table[i] && !opcodes->frame_count)
            opcodes->frame_count = i - 1;
        if (i > MIN_OPCODES && table[i - 1] == 2 && table[i] == 1)
            opcodes->count = i + 1;
    }
}

struct deopt_operation {
    int opcode;
    uint64_t operands[MAX_OPERANDS];
};

static bool take_operation(const struct jl_v8_deopt_opcodes *opcodes, struct jl_cursor *cursor,
                           struct deopt_operation *operation)
{
    uint8_t byte;
    if (!jl_take_u8(cursor, &byte))
        return false;
    *operation = (struct deopt_operation){byte};
    /* A byte past the opcodes is a "repeat" with its count. */
    if (operation->opcode >= opcodes->count) {
        *operation = (struct deopt_operation){opcodes->count - 1, {byte - opcodes->count}};
        return true;
    }
    for (unsigned i = 0; i < opcodes->operands[operation->opcode]; i++) {
        if (!jl_take_uleb(cursor, &operation->operands[i]))
            return false;
    }
    return true;
}

static uint32_t signed_operand(uint64_t operand)
{
    return (uint32_t)(operand & 1 ? -(operand >> 1) : operand >> 1);
}

/* A list may repeat operations that stand at the same index in an earlier one, its basis. */
struct list {
    const struct jl_v8_deopt_opcodes *opcodes;
    struct jl_cursor own, basis;
    uint64_t repeats, lag; /* the basis is so many operations behind */
};

static bool next_operation(struct list *list, struct deopt_operation *operation)
{
    if (!list->repeats) {
        if (!take_operation(list->opcodes, &list->own, operation))
            return false;
        if (operation->opcode != list->opcodes->count - 1) {
            list->lag++;
            return true;
        }
        list->repeats = operation->operands[0];
    }
    for (; list->lag; list->lag--) {
        if (!take_operation(list->opcodes, &list->basis, operation))
            return false;
    }
    return list->repeats-- && take_operation(list->opcodes, &list->basis, operation);
}

size_t jl_v8_decode_deopt_frames(const struct jl_v8_deopt_opcodes *opcodes, struct jl_piece lists,
                                 uint32_t offset, struct jl_v8_deopt_frame *frames, size_t capacity)
{
    struct jl_cursor all = jl_cursor_over(lists.bytes, lists.size);
    struct list list = {opcodes, all, all};
    struct deopt_operation begin, operation;
    if (!opcodes->count || !jl_cursor_seek(&list.own, offset) || !next_operation(&list, &begin) ||
        !jl_cursor_seek(&list.basis, offset - begin.operands[0]))
        return 0;
    size_t count = 0;
    for (uint32_t left = signed_operand(begin.operands[1]), steps = 0; left; steps++) {
        if (steps == MAX_OPERATIONS || count == capacity || !next_operation(&list, &operation))
            return 0;
        left -= operation.opcode < opcodes->frame_count;
        if (operation.opcode < SCRIPT_FRAME_OPCODES)
            frames[count++] = (struct jl_v8_deopt_frame){signed_operand(operation.operands[1]),
                                                         signed_operand(operation.operands[0])};
    }
    return count;
}
