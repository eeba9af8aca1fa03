/* Runs the instructions of an FDE, and turns each row that they describe into a rule. */
#include "unwind/cfi.h"

#include "unwind/expression.h"

enum {
    CFI_NOP,
    CFI_SET_LOC,
    CFI_ADVANCE_LOC1,
    CFI_ADVANCE_LOC2,
    CFI_ADVANCE_LOC4,
    CFI_OFFSET_EXTENDED,
    CFI_RESTORE_EXTENDED,
    CFI_UNDEFINED,
    CFI_SAME_VALUE,
    CFI_REGISTER,
    CFI_REMEMBER_STATE,
    CFI_RESTORE_STATE,
    CFI_DEF_CFA,
    CFI_DEF_CFA_REGISTER,
    CFI_DEF_CFA_OFFSET,
    CFI_DEF_CFA_EXPRESSION,
    CFI_EXPRESSION,
    CFI_OFFSET_EXTENDED_SF,
    CFI_DEF_CFA_SF,
    CFI_DEF_CFA_OFFSET_SF,
    CFI_VAL_OFFSET,
    CFI_VAL_OFFSET_SF,
    CFI_VAL_EXPRESSION,
    CFI_NEGATE_RA_STATE = 0x2d,
    CFI_ARGS_SIZE = 0x2e,
    CFI_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    CFI_ADVANCE_LOC = 0x40,
    CFI_OFFSET = 0x80,
    CFI_RESTORE = 0xc0
};

enum {
    MAX_REMEMBERED_ROWS = 6
};

struct cfi_row {
    struct jl_formula cfa;
    /* An expression for the CFA does not erase these: a later instruction may go back to them. */
    uint64_t cfa_register, cfa_offset;
    uint32_t changed; /* a bit for each column that does not keep its value */
    struct jl_formula columns[JL_REGISTER_COUNT];
};

struct cfi_machine {
    const struct jl_cfi *cfi;
    struct jl_cfi_entry entry;
    struct jl_cursor code;
    uint64_t next_address;
    struct cfi_row row, initial, remembered[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
};

static struct jl_formula checked_sum(uint64_t base, uint64_t offset)
{
    if ((int64_t)offset != (int32_t)offset)
        return jl_formula_sum(JL_BASE_UNKNOWN, 0);
    return jl_formula_sum((unsigned)base, (int32_t)offset);
}

static struct jl_formula register_sum(uint64_t number, uint64_t offset)
{
    return checked_sum(number < JL_REGISTER_COUNT ? number : JL_BASE_UNKNOWN, offset);
}

static bool set_column(struct cfi_machine *machine, uint64_t column, struct jl_formula formula)
{
    if (column < JL_REGISTER_COUNT) { /* the others are vector registers */
        formula.target = (uint8_t)column;
        machine->row.columns[column] = formula;
        machine->row.changed |= UINT32_C(1) << column;
    }
    return true;
}

static bool keep_column(struct cfi_machine *machine, uint64_t column)
{
    if (column < JL_REGISTER_COUNT)
        machine->row.changed &= ~(UINT32_C(1) << column);
    return true;
}

static bool restore_column(struct cfi_machine *machine, uint64_t column)
{
    if (column < JL_REGISTER_COUNT && (machine->initial.changed >> column & 1))
        return set_column(machine, column, machine->initial.columns[column]);
    return keep_column(machine, column);
}

static bool take_factored(struct cfi_machine *machine, bool is_signed, uint64_t *offset)
{
    if (is_signed ? !jl_take_sleb(&machine->code, (int64_t *)offset)
                  : !jl_take_uleb(&machine->code, offset))
        return false;
    *offset *= (uint64_t)machine->entry.data_alignment;
    return true;
}

static bool set_column_by_offset(struct cfi_machine *machine, uint8_t opcode, uint64_t column)
{
    uint64_t offset;
    if (!take_factored(machine, opcode == CFI_OFFSET_EXTENDED_SF || opcode == CFI_VAL_OFFSET_SF,
                       &offset))
        return false;
    struct jl_formula formula =
        checked_sum(JL_BASE_CFA, opcode == CFI_NEGATIVE_OFFSET_EXTENDED ? 0 - offset : offset);
    formula.loads = opcode != CFI_VAL_OFFSET && opcode != CFI_VAL_OFFSET_SF;
    return set_column(machine, column, formula);
}

static bool take_expression(struct cfi_machine *machine, bool is_address,
                            struct jl_formula *formula)
{
    uint64_t size;
    struct jl_cursor code;
    if (!jl_take_uleb(&machine->code, &size) || !jl_take_part(&machine->code, size, &code) ||
        machine->code.position > INT32_MAX)
        return false;
    if (!jl_expression_to_formula(code, formula) || formula->loads + is_address > 2) {
        *formula = jl_formula_sum(JL_BASE_EXPRESSION, (int32_t)(machine->code.position - size));
        formula->offset[2] = (int32_t)size;
    }
    if (is_address)
        formula->loads++;
    return true;
}

static bool run_column_instruction(struct cfi_machine *machine, uint8_t opcode)
{
    uint64_t column, source;
    struct jl_formula formula;
    if (!jl_take_uleb(&machine->code, &column))
        return false;
    switch (opcode) {
    case CFI_RESTORE_EXTENDED:
        return restore_column(machine, column);
    case CFI_SAME_VALUE:
        return keep_column(machine, column);
    case CFI_UNDEFINED:
        return set_column(machine, column, jl_formula_sum(JL_BASE_UNKNOWN, 0));
    case CFI_REGISTER:
        return jl_take_uleb(&machine->code, &source) &&
               set_column(machine, column, register_sum(source, 0));
    case CFI_EXPRESSION:
    case CFI_VAL_EXPRESSION:
        return take_expression(machine, opcode == CFI_EXPRESSION, &formula) &&
               set_column(machine, column, formula);
    default:
        return set_column_by_offset(machine, opcode, column);
    }
}

static bool run_cfa_instruction(struct cfi_machine *machine, uint8_t opcode)
{
    struct cfi_row *row = &machine->row;
    bool has_register = opcode != CFI_DEF_CFA_OFFSET && opcode != CFI_DEF_CFA_OFFSET_SF;
    if (has_register && !jl_take_uleb(&machine->code, &row->cfa_register))
        return false;
    if ((opcode == CFI_DEF_CFA || opcode == CFI_DEF_CFA_OFFSET) &&
        !jl_take_uleb(&machine->code, &row->cfa_offset))
        return false;
    if ((opcode == CFI_DEF_CFA_SF || opcode == CFI_DEF_CFA_OFFSET_SF) &&
        !take_factored(machine, true, &row->cfa_offset))
        return false;
    /* As in libgcc, a new offset alone does not end an expression. */
    if (has_register || (row->cfa.base != JL_BASE_EXPRESSION && row->cfa.loads == 0))
        row->cfa = register_sum(row->cfa_register, row->cfa_offset);
    return true;
}

static bool advance_row(struct cfi_machine *machine, uint64_t steps)
{
    machine->next_address += steps * machine->entry.code_alignment;
    return true;
}

static bool run_cfi_instruction(struct cfi_machine *machine, uint8_t opcode)
{
    struct jl_cursor *code = &machine->code;
    uint8_t low_bits = opcode & 0x3f, byte;
    uint16_t half;
    uint32_t word;
    uint64_t unused;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case CFI_NOP:
    case CFI_NEGATE_RA_STATE: /* every return address has its signature masked off */
        return true;
    case CFI_ARGS_SIZE:
        return jl_take_uleb(code, &unused);
    case CFI_ADVANCE_LOC:
        return advance_row(machine, low_bits);
    case CFI_ADVANCE_LOC1:
        return jl_take_u8(code, &byte) && advance_row(machine, byte);
    case CFI_ADVANCE_LOC2:
        return jl_take_u16(code, &half) && advance_row(machine, half);
    case CFI_ADVANCE_LOC4:
        return jl_take_u32(code, &word) && advance_row(machine, word);
    case CFI_SET_LOC:
        return jl_cfi_take_pointer(code, machine->entry.pointer_encoding,
                                   machine->cfi->frames.address, &machine->next_address);
    case CFI_OFFSET:
        return set_column_by_offset(machine, CFI_OFFSET, low_bits);
    case CFI_RESTORE:
        return restore_column(machine, low_bits);
    case CFI_OFFSET_EXTENDED:
    case CFI_OFFSET_EXTENDED_SF:
    case CFI_NEGATIVE_OFFSET_EXTENDED:
    case CFI_VAL_OFFSET:
    case CFI_VAL_OFFSET_SF:
    case CFI_RESTORE_EXTENDED:
    case CFI_SAME_VALUE:
    case CFI_UNDEFINED:
    case CFI_REGISTER:
    case CFI_EXPRESSION:
    case CFI_VAL_EXPRESSION:
        return run_column_instruction(machine, opcode);
    case CFI_DEF_CFA:
    case CFI_DEF_CFA_SF:
    case CFI_DEF_CFA_REGISTER:
    case CFI_DEF_CFA_OFFSET:
    case CFI_DEF_CFA_OFFSET_SF:
        return run_cfa_instruction(machine, opcode);
    case CFI_DEF_CFA_EXPRESSION:
        return take_expression(machine, false, &machine->row.cfa);
    case CFI_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case CFI_RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    default:
        return false;
    }
}

static uint8_t flags_of_row(const struct cfi_machine *machine)
{
    const struct cfi_row *row = &machine->row;
    /* OCaml flags its stack switches as signal frames too, but only a real one saves register 0. */
    if (machine->entry.is_signal_frame)
        return row->changed & 1 ? JL_RULE_SIGNAL : JL_RULE_SWITCHES;
    /* Code that calls on another stack keeps the old one in a register or a slot. */
    bool is_from_sp = row->cfa.base == machine->cfi->cpu->sp && row->cfa.loads == 0;
    return !is_from_sp && machine->cfi->method == JL_BY_TABLE ? JL_RULE_SWITCHES : 0;
}

static bool rule_of_row(const struct cfi_machine *machine, struct jl_rule *rule)
{
    const struct cfi_row *row = &machine->row;
    const struct jl_cpu *cpu = machine->cfi->cpu;
    unsigned return_column = (unsigned)(machine->entry.return_column % JL_REGISTER_COUNT);
    memset(rule, 0, offsetof(struct jl_rule, saves));
    rule->method = (uint8_t)machine->cfi->method;
    bool has_return_rule = row->changed >> return_column & 1;
    if (has_return_rule && row->columns[return_column].base == JL_BASE_UNKNOWN) {
        rule->flags = JL_RULE_ROOT;
        return true;
    }
    if (row->cfa.base == JL_BASE_UNKNOWN || (!has_return_rule && !cpu->has_link_register))
        return false;

    rule->flags = flags_of_row(machine);
    rule->cfa = row->cfa;
    rule->return_address =
        has_return_rule ? row->columns[return_column] : jl_formula_sum(return_column, 0);
    rule->return_address.target = 0;
    bool uses_expression =
        rule->cfa.base == JL_BASE_EXPRESSION || rule->return_address.base == JL_BASE_EXPRESSION;
    uint32_t saved = row->changed & ~(UINT32_C(1) << return_column);
    for (unsigned column = 0; saved; column++, saved >>= 1) {
        if (saved & 1) {
            rule->saves[rule->save_count++] = row->columns[column];
            uses_expression |= row->columns[column].base == JL_BASE_EXPRESSION;
        }
    }
    if (uses_expression)
        rule->expressions = machine->cfi->frames.bytes;
    return true;
}

/* Runs instructions until one moves the address on. The last row runs to the end of the code. */
static bool run_to_end_of_row(struct cfi_machine *machine)
{
    uint64_t address = machine->next_address;
    for (uint8_t opcode; jl_take_u8(&machine->code, &opcode);) {
        if (!run_cfi_instruction(machine, opcode))
            return false;
        if (machine->next_address != address)
            return machine->next_address > address;
    }
    machine->next_address = machine->entry.end;
    return true;
}

void jl_cfi_rows(const struct jl_cfi *cfi, const struct jl_fde *fde, uint64_t from, uint64_t to,
                 jl_cfi_visitor *visit, void *context)
{
    struct cfi_machine machine;
    if (!jl_cfi_read_entry(cfi, fde->offset, &machine.entry) ||
        machine.entry.return_column >= JL_REGISTER_COUNT)
        return;
    machine.cfi = cfi;
    machine.remembered_count = 0;
    machine.initial.changed = 0;
    machine.row = (struct cfi_row){.cfa.base = JL_BASE_UNKNOWN, .cfa_register = JL_BASE_UNKNOWN};
    machine.code = machine.entry.initial_instructions;
    machine.next_address = machine.entry.start;
    if (!run_to_end_of_row(&machine))
        return;
    machine.initial = machine.row;

    machine.code = machine.entry.instructions;
    machine.next_address = machine.entry.start;
    while (machine.next_address < JL_MIN(to, machine.entry.end)) {
        uint64_t start = machine.next_address;
        if (!run_to_end_of_row(&machine))
            return;
        uint64_t end = JL_MIN(machine.next_address, machine.entry.end);
        struct jl_rule rule;
        if (end > from && rule_of_row(&machine, &rule))
            visit(context, start, end, &rule);
    }
}

struct rule_capture {
    struct jl_rule *rule;
    bool is_found;
};

static void capture_rule(void *context, uint64_t start, uint64_t end, const struct jl_rule *rule)
{
    (void)start, (void)end;
    struct rule_capture *capture = context;
    *capture->rule = *rule;
    capture->is_found = true;
}

static bool find_covering_fde(const struct jl_cfi *cfi, uint64_t address, struct jl_fde *fde)
{
    if (jl_cfi_header_count(cfi)) {
        size_t rank = jl_cfi_header_rank(cfi, address);
        return rank > 0 && jl_cfi_header_fde(cfi, rank - 1, fde);
    }
    for (size_t position = 0; jl_cfi_next_fde(cfi, &position, fde);) {
        if (address >= fde->start && address < fde->end)
            return true;
    }
    return false;
}

bool jl_cfi_rule_at(const struct jl_cfi *cfi, uint64_t address, struct jl_rule *rule)
{
    struct jl_fde fde;
    struct rule_capture capture = {rule, false};
    if (find_covering_fde(cfi, address, &fde))
        jl_cfi_rows(cfi, &fde, address, address + 1, capture_rule, &capture);
    if (capture.is_found)
        jl_rule_classify(rule);
    return capture.is_found;
}
