#include "unwind/expression.h"

enum {
    OP_ADDR = 0x03,
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_REG0 = 0x50,
    OP_REG31 = 0x6f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96
};

enum {
    EXPRESSION_STACK_DEPTH = 16,
    EXPRESSION_MAX_STEPS = 512
};

/* Decoding turns every constant into OP_CONSTU and every register form into OP_BREGX. */
struct operation {
    uint8_t code;
    uint64_t operand;
    uint64_t register_number;
};

static bool take_sized_operand(struct jl_cursor *code, unsigned size, bool is_signed, uint64_t *out)
{
    unsigned char bytes[8];
    if (!jl_take_bytes(code, bytes, size))
        return false;
    *out = is_signed && (bytes[size - 1] & 0x80) ? UINT64_MAX : 0;
    while (size--)
        *out = *out << 8 | bytes[size];
    return true;
}

static bool take_operation(struct jl_cursor *code, struct operation *operation)
{
    uint8_t byte;
    if (!jl_take_u8(code, &byte))
        return false;
    *operation = (struct operation){.code = OP_CONSTU};
    uint64_t *operand = &operation->operand;
    if (byte >= OP_LIT0 && byte <= OP_LIT31) {
        *operand = byte - OP_LIT0;
        return true;
    }
    if (byte >= OP_CONST1U && byte <= OP_CONST8S)
        return take_sized_operand(code, 1u << (byte - OP_CONST1U) / 2, byte & 1, operand);
    if (byte == OP_CONSTS)
        return jl_take_sleb(code, (int64_t *)operand);
    /* DWARF forbids these in CFI. libgcc takes them for the value, and Wasmtime relies on that. */
    if (byte >= OP_REG0 && byte <= OP_REG31) {
        *operation = (struct operation){OP_BREGX, 0, byte - OP_REG0};
        return true;
    }
    if (byte >= OP_BREG0 && byte <= OP_BREG31) {
        *operation = (struct operation){OP_BREGX, 0, byte - OP_BREG0};
        return jl_take_sleb(code, (int64_t *)operand);
    }
    operation->code = byte;
    switch (byte) {
    case OP_BREGX:
        return jl_take_uleb(code, &operation->register_number) &&
               jl_take_sleb(code, (int64_t *)operand);
    case OP_CONSTU:
    case OP_PLUS_UCONST:
        return jl_take_uleb(code, operand);
    case OP_PICK:
    case OP_DEREF_SIZE:
        return take_sized_operand(code, 1, false, operand);
    case OP_BRA:
    case OP_SKIP:
        return take_sized_operand(code, 2, true, operand);
    default:
        return byte != OP_ADDR; /* it would need relocating */
    }
}

static bool add_to_formula(struct jl_formula *formula, uint64_t amount)
{
    int64_t sum = (int64_t)(amount + (uint64_t)(int64_t)formula->offset[formula->loads]);
    formula->offset[formula->loads] = (int32_t)sum;
    return sum == formula->offset[formula->loads];
}

bool jl_expression_to_formula(struct jl_cursor code, struct jl_formula *formula)
{
    struct operation operation, next;
    if (!take_operation(&code, &operation) || operation.code != OP_BREGX ||
        operation.register_number >= JL_REGISTER_COUNT)
        return false;
    *formula = jl_formula_sum((unsigned)operation.register_number, 0);
    bool fits = add_to_formula(formula, operation.operand);
    while (fits && jl_cursor_left(&code)) {
        if (!take_operation(&code, &operation))
            return false;
        if (operation.code == OP_DEREF)
            fits = ++formula->loads < JL_COUNT_OF(formula->offset);
        else if (operation.code == OP_PLUS_UCONST)
            fits = add_to_formula(formula, operation.operand);
        else if (operation.code == OP_CONSTU && take_operation(&code, &next) &&
                 (next.code == OP_PLUS || next.code == OP_MINUS))
            fits = add_to_formula(formula,
                                  next.code == OP_PLUS ? operation.operand : 0 - operation.operand);
        else
            return false;
    }
    return fits;
}

static bool apply_binary_operation(uint8_t code, uint64_t left, uint64_t right, uint64_t *out)
{
    int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    switch (code) {
    case OP_AND:
        *out = left & right;
        return true;
    case OP_OR:
        *out = left | right;
        return true;
    case OP_XOR:
        *out = left ^ right;
        return true;
    case OP_PLUS:
        *out = left + right;
        return true;
    case OP_MINUS:
        *out = left - right;
        return true;
    case OP_MUL:
        *out = left * right;
        return true;
    case OP_DIV:
        *out = signed_right == -1 ? 0 - left : right ? (uint64_t)(signed_left / signed_right) : 0;
        return right != 0;
    case OP_MOD:
        *out = right ? left % right : 0;
        return right != 0;
    case OP_SHL:
        *out = right < 64 ? left << right : 0;
        return true;
    case OP_SHR:
        *out = right < 64 ? left >> right : 0;
        return true;
    case OP_SHRA:
        *out = (uint64_t)(signed_left >> JL_MIN(right, 63));
        return true;
    case OP_EQ:
        *out = left == right;
        return true;
    case OP_NE:
        *out = left != right;
        return true;
    case OP_GE:
        *out = signed_left >= signed_right;
        return true;
    case OP_GT:
        *out = signed_left > signed_right;
        return true;
    case OP_LE:
        *out = signed_left <= signed_right;
        return true;
    case OP_LT:
        *out = signed_left < signed_right;
        return true;
    default:
        return false;
    }
}

struct evaluation {
    struct jl_cursor code;
    const struct jl_expression_inputs *inputs;
    uint64_t stack[EXPRESSION_STACK_DEPTH];
    size_t depth;
};

static bool push_value(struct evaluation *state, uint64_t value)
{
    if (state->depth == EXPRESSION_STACK_DEPTH)
        return false;
    state->stack[state->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
    const struct jl_registers *registers = state->inputs->registers;
    const struct jl_cpu *cpu = state->inputs->cpu;
    /* With no link register that column is the pc, which the expression for a PLT reads. */
    if (!cpu->has_link_register && number == cpu->return_column)
        return push_value(state, registers->pc.address + offset);
    return number < JL_REGISTER_COUNT && jl_register_known(registers, (unsigned)number) &&
           push_value(state, registers->value[number] + offset);
}

static bool push_copy(struct evaluation *state, uint64_t distance)
{
    return distance < state->depth && push_value(state, state->stack[state->depth - 1 - distance]);
}

static bool sink_top_value(struct evaluation *state, size_t distance)
{
    if (distance >= state->depth)
        return false;
    uint64_t *place = &state->stack[state->depth - 1 - distance], top = place[distance];
    memmove(place + 1, place, distance * sizeof *place);
    *place = top;
    return true;
}

/* Everything but loads, which can fail in a way of their own. */
static bool apply_operation(struct evaluation *state, const struct operation *operation)
{
    uint64_t jump_target = state->code.position + operation->operand;
    switch (operation->code) {
    case OP_NOP:
        return true;
    case OP_CONSTU:
        return push_value(state, operation->operand);
    case OP_BREGX:
        return push_register(state, operation->register_number, operation->operand);
    case OP_DUP:
        return push_copy(state, 0);
    case OP_OVER:
        return push_copy(state, 1);
    case OP_PICK:
        return push_copy(state, operation->operand);
    case OP_SWAP:
        return sink_top_value(state, 1);
    case OP_ROT:
        return sink_top_value(state, 2);
    case OP_SKIP:
        return jl_cursor_seek(&state->code, jump_target);
    default:
        break;
    }
    if (state->depth == 0)
        return false;
    uint64_t top = state->stack[--state->depth];
    switch (operation->code) {
    case OP_DROP:
        return true;
    case OP_BRA:
        return top == 0 || jl_cursor_seek(&state->code, jump_target);
    case OP_ABS:
        return push_value(state, (int64_t)top < 0 ? 0 - top : top);
    case OP_NEG:
        return push_value(state, 0 - top);
    case OP_NOT:
        return push_value(state, ~top);
    case OP_PLUS_UCONST:
        return push_value(state, top + operation->operand);
    default:
        return state->depth > 0 &&
               apply_binary_operation(operation->code, state->stack[state->depth - 1], top,
                                      &state->stack[state->depth - 1]);
    }
}

enum jl_evaluation jl_expression_evaluate(struct jl_cursor code,
                                          const struct jl_expression_inputs *inputs,
                                          uint64_t *result)
{
    struct evaluation state = {.code = code, .inputs = inputs};
    if (inputs->cfa)
        push_value(&state, *inputs->cfa);
    for (unsigned steps = 0; jl_cursor_left(&state.code); steps++) {
        struct operation operation;
        if (steps == EXPRESSION_MAX_STEPS || !take_operation(&state.code, &operation))
            return JL_EVALUATION_INVALID;
        if (operation.code != OP_DEREF && operation.code != OP_DEREF_SIZE) {
            if (!apply_operation(&state, &operation))
                return JL_EVALUATION_INVALID;
            continue;
        }
        uint64_t size = operation.code == OP_DEREF ? 8 : operation.operand, value = 0;
        if (state.depth == 0 || size > sizeof value)
            return JL_EVALUATION_INVALID;
        uint64_t *top = &state.stack[state.depth - 1];
        if (!jl_memory_read(inputs->memory, *top, &value, (size_t)size)) {
            *result = *top;
            return JL_EVALUATION_LACKS_MEMORY;
        }
        *top = value;
    }
    if (state.depth == 0)
        return JL_EVALUATION_INVALID;
    *result = state.stack[state.depth - 1];
    return JL_EVALUATION_DONE;
}
