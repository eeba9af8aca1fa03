/* Finds the length of any x86-64 instruction, but the meaning of only a few. */
#include "arch/x86_64/effect.h"

#include "base/array.h"
#include "base/cursor.h"

/*
 * What follows each one-byte opcode: m ModRM; b, w, z, v an immediate of 1, 2, 2 or 4, 2 to 8
 * bytes; B, Z ModRM and such an immediate; o an address; g ModRM, and an immediate for test; .
 * none. p is a prefix, e leads to another map, and x traps or is not valid.
 */
static const char x86_operands[] = "mmmmbzxxmmmmbzxe"
                                   "mmmmbzxxmmmmbzxx"
                                   "mmmmbzpxmmmmbzpx"
                                   "mmmmbzpxmmmmbzpx"
                                   "pppppppppppppppp"
                                   "................"
                                   "xxemppppzZbB...."
                                   "bbbbbbbbbbbbbbbb"
                                   "BZxBmmmmmmmmmmmm"
                                   "..........x....."
                                   "oooo....bz......"
                                   "bbbbbbbbvvvvvvvv"
                                   "BBw.eeBZx.xxxbxx"
                                   "mmmmxxx.mmmmmmmm"
                                   "bbbbbbbbzzxb...."
                                   "pxppx.gg......mm";

enum {
    X86_REX_B = 1,
    X86_REX_R = 4,
    X86_REX_W = 8,
    X86_SP = 4,
    X86_BP = 5,
    X86_NO_REGISTER = 16
};

struct x86_parts {
    uint8_t rex, opcode;
    unsigned map; /* 0: one-byte opcodes; 1: after 0f; and so on */
    bool is_vector, has_size_prefix, has_address_prefix;
    unsigned reg;  /* ModRM's middle field, which may extend the opcode */
    unsigned rm;   /* the register that ModRM names, if it is not memory */
    unsigned base; /* of an address that has no index */
    int32_t displacement, immediate;
};

static bool x86_take_number(struct jl_cursor *cursor, size_t size, int32_t *number)
{
    const unsigned char *bytes = jl_cursor_here(cursor);
    if (!jl_cursor_skip(cursor, size))
        return false;
    *number = size == 1 ? (bytes[0] ^ 0x80) - 0x80 : 0;
    if (size == 4)
        memcpy(number, bytes, size);
    return true;
}

static bool x86_take_modrm(struct jl_cursor *cursor, struct x86_parts *parts)
{
    uint8_t modrm, sib = 0;
    if (!jl_take_u8(cursor, &modrm))
        return false;
    unsigned mode = modrm >> 6, low = modrm & 7, high = parts->rex & X86_REX_B ? 8 : 0;
    parts->reg = (modrm >> 3 & 7) | (parts->rex & X86_REX_R ? 8 : 0);
    if (mode == 3) {
        parts->rm = low | high;
        return true;
    }
    if (low == 4 && !jl_take_u8(cursor, &sib))
        return false;
    bool has_index = low == 4 && ((sib >> 3 & 7) != 4 || parts->rex & 2);
    low = low == 4 ? sib & 7 : low;
    bool has_base = mode != 0 || low != 5;
    if (has_base && !has_index)
        parts->base = low | high;
    return x86_take_number(cursor,
                           mode == 1                ? 1
                           : mode == 2 || !has_base ? 4
                                                    : 0,
                           &parts->displacement);
}

static char x86_operands_in_second_map(uint8_t opcode)
{
    static const char bare[] = "\x05\x31\x77\xa2\xc8\xc9\xca\xcb\xcc\xcd\xce\xcf";
    static const char with_byte[] = "\x70\x71\x72\x73\xa4\xac\xba\xc2\xc4\xc5\xc6";
    static const char unusual[] = "\x04\x06\x07\x08\x09\x0a\x0b\x0c\x0e\x0f\x30\x32\x33\x34\x35\x36"
                                  "\x37\xa0\xa1\xa8\xa9\xaa\xb9\xff";
    if (memchr(unusual, opcode, sizeof unusual - 1))
        return 'x';
    if (memchr(bare, opcode, sizeof bare - 1))
        return '.';
    if (memchr(with_byte, opcode, sizeof with_byte - 1))
        return 'B';
    return opcode >> 4 == 8 ? 'z' : 'm';
}

/* Follows 0f, or a VEX or EVEX prefix, to the real opcode. Gives its letter. */
static char x86_take_escape(struct jl_cursor *cursor, struct x86_parts *parts)
{
    uint8_t escape = parts->opcode, next;
    if (!jl_take_u8(cursor, &next))
        return 'x';
    parts->is_vector = escape != 0x0f;
    if (escape == 0x0f)
        parts->map = next == 0x38 ? 2 : next == 0x3a ? 3 : 1;
    else
        parts->map = escape == 0xc5 ? 1 : next & 7;
    parts->opcode = next;
    if (!jl_cursor_skip(cursor, escape == 0x62 ? 2 : escape == 0xc4) ||
        ((parts->is_vector || parts->map > 1) && !jl_take_u8(cursor, &parts->opcode)))
        return 'x';
    if (parts->map == 1)
        return x86_operands_in_second_map(parts->opcode);
    return "xxmBxmmx"[parts->map];
}

static size_t x86_immediate_size(char letter, const struct x86_parts *parts)
{
    bool is_wide = parts->rex & X86_REX_W;
    size_t usual = parts->has_size_prefix && !is_wide ? 2 : 4;
    switch (letter) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return is_wide ? 8 : usual;
    case 'o':
        return parts->has_address_prefix ? 4 : 8;
    case 'g':
        return (parts->reg & 7) > 1 ? 0 : parts->opcode & 1 ? usual : 1;
    default:
        return 0;
    }
}

static bool x86_take_instruction(struct jl_cursor *cursor, struct x86_parts *parts)
{
    *parts = (struct x86_parts){.rm = X86_NO_REGISTER, .base = X86_NO_REGISTER};
    for (;;) {
        if (!jl_take_u8(cursor, &parts->opcode))
            return false;
        if (x86_operands[parts->opcode] != 'p')
            break;
        parts->rex = parts->opcode >> 4 == 4 ? parts->opcode : 0;
        parts->has_size_prefix |= parts->opcode == 0x66;
        parts->has_address_prefix |= parts->opcode == 0x67;
    }
    char letter = x86_operands[parts->opcode];
    if (letter == 'e')
        letter = x86_take_escape(cursor, parts);
    bool has_modrm = letter == 'm' || letter == 'B' || letter == 'Z' || letter == 'g';
    return letter != 'x' && (!has_modrm || x86_take_modrm(cursor, parts)) &&
           x86_take_number(cursor, x86_immediate_size(letter, parts), &parts->immediate);
}

/* The general register that an instruction sets, for those that could sensibly set rsp or rbp. */
static unsigned x86_destination(const struct x86_parts *parts)
{
    unsigned opcode = parts->opcode;
    if (parts->map)
        return parts->map == 1 && !parts->is_vector && opcode >> 4 == 4 ? parts->reg
                                                                        : X86_NO_REGISTER;
    if (opcode < 0x38 && (opcode & 5) == 1)
        return opcode & 2 ? parts->reg : parts->rm;
    if (opcode == 0x87)
        return parts->reg == X86_SP || parts->reg == X86_BP ? parts->reg : parts->rm;
    if (opcode == 0x8b || opcode == 0x8d)
        return parts->reg;
    if (opcode == 0x89 || opcode == 0xc7 || ((opcode | 2) == 0x83 && (parts->reg & 7) != 7))
        return parts->rm;
    if (opcode >> 3 == 0x90 >> 3 || opcode >> 3 == 0xb8 >> 3)
        return (opcode & 7) | (parts->rex & X86_REX_B ? 8 : 0);
    return X86_NO_REGISTER;
}

static struct jl_effect x86_effect_on_registers(const struct x86_parts *parts)
{
    unsigned opcode = parts->map ? 0 : parts->opcode, destination = x86_destination(parts);
    bool is_wide = parts->rex & X86_REX_W;
    bool is_sum = (opcode | 2) == 0x83 && (parts->reg == 0 || parts->reg == 5);
    if (destination == X86_SP && is_wide && is_sum && parts->immediate != INT32_MIN)
        return (struct jl_effect){JL_EFFECT_GOES_ON,
                                  .sp_change = parts->reg ? -parts->immediate : parts->immediate};
    if (destination == X86_SP && is_wide && opcode == 0x8d && parts->base == X86_SP)
        return (struct jl_effect){JL_EFFECT_GOES_ON, .sp_change = parts->displacement};
    if (destination == X86_SP)
        return (struct jl_effect){JL_EFFECT_LOSES_SP};
    if (destination != X86_BP)
        return (struct jl_effect){JL_EFFECT_GOES_ON};
    bool is_from_sp =
        (opcode == 0x89 && parts->reg == X86_SP) || (opcode == 0x8b && parts->rm == X86_SP);
    return (struct jl_effect){is_wide && is_from_sp ? JL_EFFECT_SETS_FRAME : JL_EFFECT_CHANGES_FP};
}

static struct jl_effect x86_push_or_pop(const struct x86_parts *parts, bool is_push, unsigned what)
{
    if (parts->has_size_prefix || (!is_push && what == X86_SP))
        return (struct jl_effect){JL_EFFECT_LOSES_SP};
    return (struct jl_effect){JL_EFFECT_GOES_ON, .sp_change = is_push ? -8 : 8, .is_store = is_push,
                              .moves_fp = what == X86_BP, .slot = is_push ? -8 : 0};
}

static struct jl_effect x86_effect_of_parts(const struct x86_parts *parts)
{
    unsigned opcode = parts->opcode, extension = parts->reg & 7;
    if (parts->map == 1 && !parts->is_vector && opcode >> 4 == 8)
        return (struct jl_effect){JL_EFFECT_BRANCHES};
    if (parts->map)
        return x86_effect_on_registers(parts);
    if (opcode >> 4 == 5)
        return x86_push_or_pop(parts, opcode < 0x58, (opcode & 7) | (parts->rex & X86_REX_B) << 3);
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && extension == 6))
        return x86_push_or_pop(parts, true, X86_NO_REGISTER);
    if (opcode == 0x9d || opcode == 0x8f)
        return x86_push_or_pop(parts, false, parts->rm);
    if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
        return (struct jl_effect){JL_EFFECT_BRANCHES};
    if (opcode == 0xe9 || opcode == 0xeb)
        return (struct jl_effect){JL_EFFECT_JUMPS};
    if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
        return (struct jl_effect){JL_EFFECT_CALLS};
    if (opcode == 0xff && extension > 2)
        return (struct jl_effect){JL_EFFECT_JUMPS_AWAY};
    if (opcode == 0xc2 || opcode == 0xc3)
        return (struct jl_effect){JL_EFFECT_RETURNS};
    if (opcode == 0xc9)
        return (struct jl_effect){JL_EFFECT_DROPS_FRAME};
    return x86_effect_on_registers(parts);
}

struct jl_effect jl_x86_effect_of(const unsigned char *code, size_t size)
{
    struct jl_cursor cursor = jl_cursor_over(code, JL_MIN(size, JL_LONGEST_INSTRUCTION));
    struct x86_parts parts;
    if (!x86_take_instruction(&cursor, &parts))
        return (struct jl_effect){JL_EFFECT_STOPS};
    struct jl_effect effect = x86_effect_of_parts(&parts);
    effect.length = (uint32_t)cursor.position;
    effect.distance = (int32_t)((uint32_t)parts.immediate + effect.length);
    return effect;
}

/*
 * Nothing is decoded, so data among the code does no harm. A byte that only looks like a ret is
 * inside an instruction, where it is never looked up, unless it is the last byte of a call.
 */
uint32_t jl_x86_find_epilogue(const unsigned char *code, uint32_t from, uint32_t size)
{
    enum {
        RET = 0xc3,
        POP_RBP = 0x5d,
        LEAVE = 0xc9,
        CALL = 0xe8
    };
    for (uint32_t at = JL_MAX(from, 1); at < size; at++) {
        const unsigned char *found = memchr(code + at, RET, size - at);
        if (!found)
            break;
        at = (uint32_t)(found - code);
        bool may_end_call = at >= 4 && code[at - 4] == CALL && at + 1 < size;
        if ((code[at - 1] == POP_RBP || code[at - 1] == LEAVE) && !may_end_call)
            return at;
    }
    return size;
}
