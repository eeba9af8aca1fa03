#include "runtimes/hotspot/aarch64/machine.h"

#include "base/array.h"

enum {
    ZERO_REGISTER = 31, /* where it is not sp */
    FIRST_PRESERVED = 19
};

static const struct jl_arm_word unknown = {JL_ARM_WORD_UNKNOWN};

static struct jl_arm_word known(uint64_t number)
{
    return (struct jl_arm_word){JL_ARM_WORD_NUMBER, number};
}

static uint32_t field(uint32_t instruction, unsigned lowest, unsigned width)
{
    return instruction >> lowest & ((1u << width) - 1);
}

static uint64_t signed_field(uint32_t instruction, unsigned lowest, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (field(instruction, lowest, width) ^ sign) - sign;
}

void jl_arm_machine_init(struct jl_arm_machine *machine, const struct jl_registers *registers,
                         const struct jl_memory *memory, struct jl_arm_stores *stores)
{
    *machine = (struct jl_arm_machine){.memory = memory, .stores = stores};
    for (unsigned i = 0; i < JL_REGISTER_COUNT; i++) {
        if (jl_register_known(registers, i))
            machine->registers[i] = known(registers->value[i]);
    }
}

struct jl_arm_word jl_arm_machine_load(const struct jl_arm_machine *machine, uint64_t address)
{
    for (size_t i = machine->store_count; i-- > 0;) {
        if (machine->stores->items[i].address == address)
            return machine->stores->items[i].word;
    }
    return (struct jl_arm_word){JL_ARM_WORD_ON_STACK, address};
}

struct jl_arm_word jl_arm_machine_read(const struct jl_arm_machine *machine, unsigned number)
{
    struct jl_arm_word word = machine->registers[number];
    uint64_t value = word.number;
    return word.kind == JL_ARM_WORD_NUMBER || (word.kind == JL_ARM_WORD_ON_STACK &&
                                               jl_memory_word(machine->memory, word.number, &value))
               ? known(value)
               : unknown;
}

static struct jl_arm_word operand(const struct jl_arm_machine *machine, unsigned number)
{
    return number == ZERO_REGISTER ? known(0) : machine->registers[number];
}

static void set_unless_zero_register(struct jl_arm_machine *machine, unsigned number,
                                     struct jl_arm_word word)
{
    if (number != ZERO_REGISTER)
        machine->registers[number] = word;
}

static struct jl_arm_word sum(const struct jl_arm_machine *machine, unsigned number,
                              struct jl_arm_word amount, bool is_negative)
{
    if (machine->registers[number].kind == JL_ARM_WORD_IN_CODE)
        return machine->registers[number];
    struct jl_arm_word base = jl_arm_machine_read(machine, number);
    if (base.kind != JL_ARM_WORD_NUMBER || amount.kind != JL_ARM_WORD_NUMBER)
        return unknown;
    return known(is_negative ? base.number - amount.number : base.number + amount.number);
}

/* Only the patterns of 64 bits that do not repeat, which are all that a frame needs. */
static struct jl_arm_word run_logical(const struct jl_arm_machine *machine, uint32_t instruction)
{
    unsigned rotation = field(instruction, 16, 6), source = field(instruction, 5, 5);
    uint64_t ones = UINT64_MAX >> (63 - field(instruction, 10, 6));
    uint64_t pattern = ones >> rotation | ones << (-rotation & 63);
    if ((instruction & 0xffc00000) == 0xb2400000 && source == ZERO_REGISTER) /* mov */
        return known(pattern);
    struct jl_arm_word word = jl_arm_machine_read(machine, source);
    bool is_and = (instruction & 0xffc00000) == 0x92400000 && source != ZERO_REGISTER;
    return is_and && word.kind == JL_ARM_WORD_NUMBER ? known(word.number & pattern) : unknown;
}

static void run_arithmetic(struct jl_arm_machine *machine, uint32_t instruction)
{
    unsigned target = field(instruction, 0, 5), source = field(instruction, 5, 5);
    bool is_negative = field(instruction, 30, 1);
    struct jl_arm_word second = operand(machine, field(instruction, 16, 5)), result = unknown;
    if ((instruction & 0xbf800000) == 0x91000000) { /* add, sub: an immediate */
        uint64_t amount = field(instruction, 10, 12) << 12 * field(instruction, 22, 1);
        machine->registers[target] = sum(machine, source, known(amount), is_negative);
    } else if ((instruction & 0xbfe00000) == 0x8b200000) { /* add, sub: an extended register */
        bool is_whole = field(instruction, 13, 2) == 3;
        second.number <<= field(instruction, 10, 3);
        machine->registers[target] = sum(machine, source, is_whole ? second : unknown, is_negative);
    } else if ((instruction & 0x1f800000) == 0x12000000 && field(instruction, 29, 2) != 3) {
        machine->registers[target] = run_logical(machine, instruction);
    } else if ((instruction & 0xffffc000) != 0xdac10000) { /* signing keeps the address */
        /* mov; or csel, for which either outcome will do, as for a branch */
        if ((instruction & 0xffe0ffe0) == 0xaa0003e0 || (instruction & 0xffe00c00) == 0x9a800000)
            result = second;
        else if ((instruction & 0xbfe00000) == 0x92800000) /* movz, movn */
            result = known(field(instruction, 5, 16) ^ (is_negative ? 0 : UINT64_MAX));
        else if ((instruction & 0x9f000000) == 0x10000000) /* adr */
            result.kind = JL_ARM_WORD_IN_CODE;
        else if ((instruction & 0xbf200000) == 0x8b000000 && source != ZERO_REGISTER)
            result = sum(machine, source, unknown, false); /* add, sub: a shifted register */
        set_unless_zero_register(machine, target, result);
    }
}

struct load_or_store {
    unsigned count; /* of general registers */
    bool is_whole;  /* they have 64 bits, and the offset is a constant */
    bool is_load;
    uint64_t offset;            /* of the first, from the base */
    struct jl_arm_word advance; /* of the base */
};

static struct load_or_store decode_pair(uint32_t instruction)
{
    bool is_vector = field(instruction, 26, 1), writes_back = field(instruction, 23, 1);
    unsigned scale = 2 + (instruction >> (is_vector ? 30 : 31));
    uint64_t offset = signed_field(instruction, 15, 7) << scale;
    return (struct load_or_store){is_vector ? 0 : 2, scale == 3, field(instruction, 22, 1),
                                  writes_back && !field(instruction, 24, 1) ? 0 : offset,
                                  known(writes_back ? offset : 0)};
}

static struct load_or_store decode_single(uint32_t instruction)
{
    bool is_scaled = field(instruction, 24, 1);
    bool is_immediate = is_scaled || !field(instruction, 21, 1);
    bool writes_back = !is_scaled && is_immediate && field(instruction, 10, 1);
    uint64_t offset = is_scaled ? 8 * field(instruction, 10, 12) : signed_field(instruction, 12, 9);
    bool is_prefetch = (instruction & 0xc0c00000) == 0xc0800000;
    return (struct load_or_store){
        !field(instruction, 26, 1) && !is_prefetch, instruction >> 30 == 3 && is_immediate,
        field(instruction, 22, 2) != 0, writes_back && !field(instruction, 11, 1) ? 0 : offset,
        known(writes_back ? offset : 0)};
}

/* ld1 and st1 with a base that moves on, by which the JVM saves vector registers. */
static struct load_or_store decode_vectors(const struct jl_arm_machine *machine,
                                           uint32_t instruction)
{
    static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    unsigned step = field(instruction, 16, 5);
    uint64_t size = counts[field(instruction, 12, 4)] * (field(instruction, 30, 1) ? 16u : 8u);
    return (struct load_or_store){.advance = step == ZERO_REGISTER ? known(size)
                                                                   : machine->registers[step]};
}

static bool run_transfer(struct jl_arm_machine *machine, uint32_t instruction,
                         struct load_or_store transfer)
{
    unsigned base = field(instruction, 5, 5);
    struct jl_arm_word start = base == JL_ARM_SP || base == JL_ARM_FP
                                   ? sum(machine, base, known(transfer.offset), false)
                                   : unknown;
    bool is_followed = transfer.is_whole && start.kind == JL_ARM_WORD_NUMBER;
    for (unsigned i = 0; i < transfer.count; i++) {
        unsigned number = field(instruction, 10 * i, 5);
        uint64_t address = start.number + 8 * i;
        if (transfer.is_load) {
            set_unless_zero_register(machine, number,
                                     is_followed ? jl_arm_machine_load(machine, address) : unknown);
        } else if (is_followed) {
            if (machine->store_count == JL_COUNT_OF(machine->stores->items))
                return false;
            machine->stores->items[machine->store_count++] =
                (struct jl_arm_stored_word){address, operand(machine, number)};
        }
    }
    if (transfer.advance.kind != JL_ARM_WORD_NUMBER || transfer.advance.number)
        machine->registers[base] = sum(machine, base, transfer.advance, false);
    return true;
}

bool jl_arm_machine_run(struct jl_arm_machine *machine, uint32_t instruction)
{
    if ((instruction & 0x3a000000) == 0x28000000)
        return run_transfer(machine, instruction, decode_pair(instruction));
    if ((instruction & 0x3a000000) == 0x38000000)
        return run_transfer(machine, instruction, decode_single(instruction));
    if ((instruction & 0xbfa00000) == 0x0c800000)
        return run_transfer(machine, instruction, decode_vectors(machine, instruction));
    if ((instruction & 0x3f000000) == 0x18000000 || /* ldr of a literal; ldar, ldxr */
        (instruction & 0x3f400000) == 0x08400000)
        set_unless_zero_register(machine, field(instruction, 0, 5), unknown);
    else if ((instruction & 0x1c000000) == 0x10000000 || (instruction & 0x0e000000) == 0x0a000000)
        run_arithmetic(machine, instruction);
    return true;
}

void jl_arm_machine_call(struct jl_arm_machine *machine)
{
    for (unsigned i = 0; i < FIRST_PRESERVED; i++)
        machine->registers[i] = unknown;
    machine->registers[JL_ARM_LR] = unknown;
}
