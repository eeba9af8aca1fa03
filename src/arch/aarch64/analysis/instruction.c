#include "arch/aarch64/analysis/instruction.h"

#include "arch/aarch64/effect.h"

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1u << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    int32_t sign = 1 << (width - 1);
    return ((int32_t)field(word, lowest, width) ^ sign) - sign;
}

/* For an operand in which 31 is xzr. */
static uint8_t general(uint32_t word, unsigned lowest)
{
    unsigned number = field(word, lowest, 5);
    return (uint8_t)(number == JL_ARM_SP ? JL_ARM_NONE : number);
}

/* For one in which it is sp. */
static uint8_t any(uint32_t word, unsigned lowest)
{
    return (uint8_t)field(word, lowest, 5);
}

static uint32_t bit_of(unsigned number)
{
    return number == JL_ARM_NONE ? 0 : UINT32_C(1) << number;
}

static struct jl_arm_instruction plain(enum jl_arm_operation operation, unsigned first,
                                       unsigned base, int32_t amount)
{
    return (struct jl_arm_instruction){(uint8_t)operation, (uint8_t)first, JL_ARM_NONE,
                                       (uint8_t)base, .amount = amount};
}

static struct jl_arm_instruction writing(uint32_t registers)
{
    struct jl_arm_instruction instruction = plain(JL_ARM_OTHER, JL_ARM_NONE, JL_ARM_NONE, 0);
    instruction.writes = registers;
    return instruction;
}

static struct jl_arm_instruction decode_with_immediate(uint32_t word)
{
    bool is_wide = word >> 31;
    unsigned kind = field(word, 29, 2), group = field(word, 23, 3), half = field(word, 21, 2);
    int32_t amount = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
    int32_t constant = (int32_t)field(word, 5, 16);
    if (group == 2 && is_wide && !(kind & 1)) /* add, sub */
        return plain(JL_ARM_SUM, any(word, 0), any(word, 5), kind ? -amount : amount);
    if (group == 5 && (half == 0 || (half == 1 && constant <= INT16_MAX))) {
        if (kind == 2 || (kind == 0 && is_wide)) /* movz, movn */
            return plain(JL_ARM_CONSTANT, general(word, 0), JL_ARM_NONE,
                         kind ? constant << 16 * half : ~(constant << 16 * half));
        if (kind == 3 && half == 1)
            return plain(JL_ARM_INSERT_HIGH, general(word, 0), JL_ARM_NONE, constant);
    }
    bool can_set_sp = ((group == 2 || group == 3) && !(kind & 1)) || (group == 4 && kind != 3);
    return writing(bit_of(can_set_sp ? any(word, 0) : general(word, 0)));
}

static struct jl_arm_instruction decode_with_registers(uint32_t word)
{
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        return plain(JL_ARM_SUM, general(word, 0), general(word, 16), 0);
    if ((word & 0xbfe06000) == 0x8b206000) { /* add or sub, in the form that can name sp */
        int32_t scale = 1 << field(word, 10, 3);
        struct jl_arm_instruction sum = plain(JL_ARM_SUM_OF_TWO, any(word, 0), any(word, 5),
                                              field(word, 30, 1) ? -scale : scale);
        sum.second = general(word, 16);
        return sum;
    }
    if ((word & 0xffe0ffff) == 0xeb2063ff)
        return (struct jl_arm_instruction){JL_ARM_COMPARE_SP, JL_ARM_NONE, general(word, 16),
                                           JL_ARM_SP};
    bool only_signs = (word & 0xffff8000) == 0xdac10000;
    bool only_sets_flags = (word & 0x1fe00000) == 0x1a400000 ||
                           ((word & 0x1fe00000) == 0x1a000000 && field(word, 10, 6));
    bool can_set_sp = (word & 0x3f200000) == 0x0b200000 || (word & 0xffe0fc00) == 0x9ac01000;
    return writing(
        only_signs || only_sets_flags ? 0 : bit_of(can_set_sp ? any(word, 0) : general(word, 0)));
}

static struct jl_arm_instruction transfer(uint32_t word, bool is_load, unsigned size, bool is_pair)
{
    bool is_vector = field(word, 26, 1), is_whole = !is_vector && size == 8;
    unsigned first = general(word, 0), second = is_pair ? general(word, 10) : JL_ARM_NONE;
    return (struct jl_arm_instruction){
        .operation = is_load ? JL_ARM_LOAD : JL_ARM_STORE,
        .first = (uint8_t)(is_whole ? first : JL_ARM_NONE),
        .second = (uint8_t)(is_whole ? second : JL_ARM_NONE),
        .base = any(word, 5),
        .size = (uint8_t)(size << is_pair),
        .writes = is_load && !is_vector && !is_whole ? bit_of(first) | bit_of(second) : 0};
}

/* The mode is 1 after the access, 3 before it, and anything else where the base stays. */
static void add_offset(struct jl_arm_instruction *instruction, int32_t offset, unsigned mode)
{
    instruction->amount = mode == 1 ? 0 : offset;
    instruction->advance = mode & 1 ? offset : 0;
}

static struct jl_arm_instruction decode_pair(uint32_t word)
{
    bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1);
    unsigned width = field(word, 30, 2), size = 4u << (is_vector ? width : width / 2);
    bool has_tag = !is_vector && !is_load && width == 1; /* stgp */
    struct jl_arm_instruction pair = transfer(word, is_load, has_tag ? 8 : size, true);
    add_offset(&pair, signed_field(word, 15, 7) * (int32_t)(has_tag ? 16 : size),
               field(word, 23, 2));
    return pair;
}

static struct jl_arm_instruction decode_single(uint32_t word)
{
    bool is_vector = field(word, 26, 1), is_scaled = field(word, 24, 1);
    unsigned kind = field(word, 22, 2), mode = field(word, 10, 2);
    unsigned size = is_vector && kind >= 2 ? 16 : 1u << field(word, 30, 2);
    bool is_load = is_vector ? kind & 1 : kind != 0;
    bool has_immediate = is_scaled || !field(word, 21, 1);
    if (!has_immediate && mode != 2) /* atomics, and loads that authenticate */
        return writing(bit_of(general(word, 0)) | (mode == 3 ? bit_of(any(word, 5)) : 0));
    if (!is_vector && size == 8 && kind >= 2) /* prfm */
        return writing(0);
    if (!has_immediate)
        return writing(is_load && !is_vector ? bit_of(general(word, 0)) : 0);
    struct jl_arm_instruction single = transfer(word, is_load, size, false);
    add_offset(&single,
               is_scaled ? (int32_t)(field(word, 10, 12) * size) : signed_field(word, 12, 9),
               is_scaled ? 0 : mode);
    return single;
}

static struct jl_arm_instruction decode_exclusive(uint32_t word)
{
    bool is_ordered = field(word, 23, 1), is_load = field(word, 22, 1),
         has_two = field(word, 21, 1);
    uint32_t status = bit_of(general(word, 16));
    if (has_two && (is_ordered || !(word >> 31))) /* cas, casp */
        return writing(is_ordered ? status : (status | status << 1) & ~bit_of(JL_ARM_SP));
    if (!is_load)
        return writing(is_ordered ? 0 : status);
    return writing(bit_of(general(word, 0)) | (has_two ? bit_of(general(word, 10)) : 0));
}

static struct jl_arm_instruction decode_memory(uint32_t word)
{
    uint32_t target = bit_of(general(word, 0)), base = bit_of(any(word, 5));
    if ((word & 0x3a000000) == 0x28000000)
        return decode_pair(word);
    if ((word & 0x3a000000) == 0x38000000)
        return decode_single(word);
    if ((word & 0x3f000000) == 0x08000000)
        return decode_exclusive(word);
    if ((word & 0x3b000000) == 0x18000000) /* from a literal */
        return writing(field(word, 26, 1) || field(word, 30, 2) == 3 ? 0 : target);
    if ((word & 0xbe000000) == 0x0c000000) /* structures of vectors */
        return writing(field(word, 23, 1) ? base : 0);
    if ((word & 0x3b200c00) == 0x19000400) /* memcpy and memset in one instruction */
        return writing(target | bit_of(general(word, 5)) | bit_of(general(word, 16)));
    if ((word & 0xff200000) == 0xd9200000) /* of memory tags */
        return writing(field(word, 10, 1) ? base : field(word, 11, 1) ? 0 : target);
    if ((word & 0x3f200c00) == 0x19000000) /* ldapur, stlur */
        return writing(field(word, 22, 2) ? target : 0);
    return plain(JL_ARM_STOP, JL_ARM_NONE, JL_ARM_NONE, 0);
}

static struct jl_arm_instruction decode_control(uint32_t word)
{
    const unsigned char bytes[] = {(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16),
                                   (uint8_t)(word >> 24)};
    struct jl_effect effect = jl_arm_effect_of(bytes, sizeof bytes);
    bool is_by_register = (word & 0xfe000000) == 0xd6000000;
    unsigned base = is_by_register ? any(word, 5) : JL_ARM_NONE;
    switch (effect.kind) {
    case JL_EFFECT_CALLS:
        return plain(JL_ARM_CALL, JL_ARM_NONE, base, effect.distance);
    case JL_EFFECT_JUMPS:
        return plain(JL_ARM_JUMP, JL_ARM_NONE, base, effect.distance);
    case JL_EFFECT_BRANCHES:
        return plain(JL_ARM_BRANCH, JL_ARM_NONE, base, effect.distance);
    case JL_EFFECT_RETURNS:
        return plain(JL_ARM_RETURN, JL_ARM_NONE, JL_ARM_LR, 0);
    case JL_EFFECT_JUMPS_AWAY:
        return plain(field(word, 21, 4) == 2 ? JL_ARM_RETURN : JL_ARM_JUMP_AWAY, JL_ARM_NONE, base,
                     0);
    case JL_EFFECT_STOPS:
        return plain(JL_ARM_STOP, JL_ARM_NONE, base, 0);
    default:
        break;
    }
    if ((word & 0xff000000) == 0xd4000000) /* svc */
        return writing(bit_of(0));
    return writing((word & 0xffe00000) == 0xd5200000 ? bit_of(general(word, 0)) : 0); /* mrs */
}

static bool moves_vector_to_general(uint32_t word)
{
    unsigned opcode = field(word, 16, 3);
    if ((word & 0x5f20fc00) == 0x1e200000) /* fmov, fcvtzs and the like */
        return opcode != 2 && opcode != 3 && opcode != 7;
    if ((word & 0x5f200000) == 0x1e000000) /* to fixed point */
        return opcode < 2;
    return (word & 0xbfe0ec00) == 0x0e002c00; /* smov, umov */
}

static struct jl_arm_instruction decode_scalable(uint32_t word)
{
    if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
        return writing(bit_of(any(word, 0)));
    bool has_general_result =
        (word & 0xffa0f000) == 0x04a05000 || (word & 0xff20e000) == 0x0420e000 || /* rdvl, cntb */
        (word & 0xff2ee000) == 0x0520a000 || (word & 0xff3fc000) == 0x25208000 || /* lasta, cntp */
        (word & 0xff38f800) == 0x25288800;                                        /* incp */
    return writing(has_general_result ? bit_of(general(word, 0)) : 0);
}

struct jl_arm_instruction jl_arm_decode_word(uint32_t word)
{
    unsigned group = field(word, 25, 4);
    if ((group & 14) == 8)
        return decode_with_immediate(word);
    if ((group & 14) == 10)
        return decode_control(word);
    if ((group & 5) == 4)
        return decode_memory(word);
    if ((group & 7) == 5)
        return decode_with_registers(word);
    if ((group & 7) == 7)
        return writing(moves_vector_to_general(word) ? bit_of(general(word, 0)) : 0);
    if (group == 2)
        return decode_scalable(word);
    bool is_matrix = group == 0 && word >> 31;
    return is_matrix ? writing(0) : plain(JL_ARM_STOP, JL_ARM_NONE, JL_ARM_NONE, 0);
}

static bool is_in_window(const struct jl_decoder *decoder, uint64_t address)
{
    uint64_t offset = address - decoder->window_start;
    return offset < decoder->window_size &&
           decoder->window_size - offset >= JL_ARM_INSTRUCTION_SIZE;
}

static void fill_window(struct jl_decoder *decoder, uint64_t start)
{
    const struct jl_code_source *source = decoder->source;
    decoder->window_start = start;
    decoder->window_size =
        source->read(source->context, start, decoder->window, sizeof decoder->window);
}

bool jl_arm_fetch(struct jl_decoder *decoder, uint64_t address, uint32_t *word)
{
    decoder->decoded++;
    jl_source_spend(decoder->source, 1);
    if (decoder->window_size && address + JL_ARM_INSTRUCTION_SIZE == decoder->window_start)
        fill_window(decoder, decoder->window_start - sizeof decoder->window);
    if (!is_in_window(decoder, address))
        fill_window(decoder, address);
    if (address % JL_ARM_INSTRUCTION_SIZE || !is_in_window(decoder, address))
        return false;
    memcpy(word, decoder->window + (address - decoder->window_start), sizeof *word);
    return true;
}

struct jl_arm_instruction jl_arm_decode(struct jl_decoder *decoder, uint64_t address)
{
    uint32_t word;
    return jl_arm_decode_word(jl_arm_fetch(decoder, address, &word) ? word : 0);
}
