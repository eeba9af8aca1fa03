#include "arch/x86_64/analysis/i386.h"

#include <Zydis/Zydis.h>

#include "base/array.h"
#include "base/hash.h"
#include "support/must.h"

enum {
    WORD = 4,
    MAX_INSTRUCTIONS = 20000,
    MAX_CALL_LENGTH = 7,
};

struct i386_instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The state on reaching an address. */
struct i386_path {
    uint64_t address;
    struct jl_i386_frame frame;
    bool has_pushed_ebp; /* and esp has not moved since */
};

static bool decode_i386(const struct jl_piece *code, uint64_t address,
                        struct i386_instruction *instruction)
{
    ZydisDecoder decoder;
    size_t offset = (size_t)(address - code->address);
    return jl_piece_holds(code, address, 1) &&
           ZYAN_SUCCESS(
               ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->bytes + offset, code->size - offset,
                                               &instruction->decoded, instruction->operands));
}

static bool is_register(const struct i386_instruction *instruction, unsigned position,
                        ZydisRegister wanted)
{
    const ZydisDecodedOperand *operand = &instruction->operands[position];
    return position < instruction->decoded.operand_count_visible &&
           operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

static bool writes(const struct i386_instruction *instruction, ZydisRegister wanted)
{
    for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    }
    return false;
}

/* The destination of a direct call or jump; 0 for any other instruction. */
static uint64_t target_of(const struct i386_instruction *instruction, uint64_t next)
{
    const ZydisDecodedOperand *operand = instruction->operands;
    bool is_direct = instruction->decoded.operand_count_visible &&
                     operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative;
    return is_direct ? (uint32_t)(next + operand->imm.value.u) : 0;
}

/* How many bytes an instruction that writes esp puts on the stack. False if that is not fixed. */
static bool growth_of(const struct i386_instruction *instruction, uint64_t next, int32_t *growth)
{
    const ZydisDecodedOperand *amount = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_CALL: /* one to the next instruction only reads the pc */
        *growth = target_of(instruction, next) == next ? WORD : 0;
        return true;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
        *growth = mnemonic == ZYDIS_MNEMONIC_PUSH ? WORD : -WORD;
        return instruction->decoded.operand_width == 32;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_ADD:
        *growth = (int32_t)(mnemonic == ZYDIS_MNEMONIC_SUB ? amount->imm.value.u
                                                           : 0 - amount->imm.value.u);
        return amount->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    default:
        return false;
    }
}

static void run_with_record(struct i386_path *path, const struct i386_instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    if (!writes(instruction, ZYDIS_REGISTER_EBP))
        return;
    /* Where esp was realigned before the record was built, it is not back yet. */
    bool pops_record = mnemonic == ZYDIS_MNEMONIC_LEAVE || mnemonic == ZYDIS_MNEMONIC_POP;
    path->frame = (struct jl_i386_frame){
        pops_record && path->frame.ebp_depth == WORD ? JL_I386_BY_ESP : JL_I386_UNKNOWN};
}

static void run_without_record(struct i386_path *path, const struct i386_instruction *instruction,
                               uint64_t next)
{
    struct jl_i386_frame *frame = &path->frame;
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    bool names_ebp = is_register(instruction, 0, ZYDIS_REGISTER_EBP);
    if (path->has_pushed_ebp && mnemonic == ZYDIS_MNEMONIC_MOV && names_ebp &&
        is_register(instruction, 1, ZYDIS_REGISTER_ESP)) {
        bool is_known = frame->kind == JL_I386_BY_ESP;
        /* After realigning esp, gcc pushes a copy of the return address for the record. */
        if (!is_known || frame->ebp_depth == WORD)
            *frame = (struct jl_i386_frame){JL_I386_BY_EBP, .ebp_depth = is_known ? WORD : 0};
        path->has_pushed_ebp = false;
        return;
    }
    if (mnemonic == ZYDIS_MNEMONIC_POP && names_ebp && frame->ebp_depth == frame->depth)
        frame->ebp_depth = 0;
    else if (writes(instruction, ZYDIS_REGISTER_EBP))
        frame->has_lost_ebp |= !frame->ebp_depth;
    if (!writes(instruction, ZYDIS_REGISTER_ESP))
        return;

    int32_t growth = 0;
    if (!growth_of(instruction, next, &growth) || (int64_t)frame->depth + growth < 0)
        frame->kind = JL_I386_UNKNOWN;
    frame->depth += (uint32_t)growth;
    if (mnemonic == ZYDIS_MNEMONIC_CALL && !growth)
        return;
    path->has_pushed_ebp =
        mnemonic == ZYDIS_MNEMONIC_PUSH && names_ebp && !frame->ebp_depth && !frame->has_lost_ebp;
    if (path->has_pushed_ebp)
        frame->ebp_depth = frame->depth;
}

static bool goes_on(const struct i386_instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    return decoded->meta.category != ZYDIS_CATEGORY_RET &&
           decoded->meta.category != ZYDIS_CATEGORY_UNCOND_BR &&
           decoded->mnemonic != ZYDIS_MNEMONIC_HLT && decoded->mnemonic != ZYDIS_MNEMONIC_UD2 &&
           decoded->mnemonic != ZYDIS_MNEMONIC_INT3;
}

struct i386_search {
    JL_ARRAY(struct i386_path) paths;
    struct jl_map seen;
    size_t next_path;
};

/*
 * Follows one path up to a call or a jump, and queues what comes next. So the paths with the fewest
 * of those come first, ahead of any that falls out of a call which never returns.
 */
static bool follow_path(struct i386_search *search, const struct jl_piece *function,
                        struct jl_pc pc, struct i386_path *path)
{
    struct i386_instruction instruction;
    while (!jl_map_get(&search->seen, path->address) &&
           decode_i386(function, path->address, &instruction)) {
        JL_MUST(jl_map_put(&search->seen, path->address, true));
        uint64_t next = path->address + instruction.decoded.length;
        bool is_call = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
        if (pc.is_return ? is_call && next == pc.address : path->address == pc.address)
            return true;
        if (path->frame.kind == JL_I386_BY_EBP)
            run_with_record(path, &instruction);
        else
            run_without_record(path, &instruction, next);
        path->address = is_call ? next : target_of(&instruction, next);
        if (path->address)
            JL_PUSH(&search->paths, *path);
        if (is_call || !goes_on(&instruction))
            break;
        path->address = next;
    }
    return false;
}

struct jl_i386_frame jl_i386_frame_at(const struct jl_piece *function, struct jl_pc pc)
{
    struct i386_search search = {0};
    struct jl_i386_frame found = {JL_I386_UNKNOWN};
    JL_PUSH(&search.paths, (struct i386_path){function->address, {JL_I386_BY_ESP}});
    while (search.next_path < search.paths.count && search.seen.count < MAX_INSTRUCTIONS) {
        struct i386_path path = search.paths.items[search.next_path++];
        if (follow_path(&search, function, pc, &path)) {
            found = path.frame;
            break;
        }
    }
    JL_ARRAY_FREE(&search.paths);
    jl_map_deinit(&search.seen);
    return found;
}

bool jl_i386_call_before(const struct jl_piece *code, uint64_t address, uint64_t *target)
{
    bool is_found = false;
    *target = 0;
    for (uint64_t length = 2; length <= MAX_CALL_LENGTH && !*target; length++) {
        struct i386_instruction call;
        if (!jl_piece_holds(code, address - length, 1))
            break;
        unsigned char opcode = code->bytes[address - length - code->address];
        if ((opcode != 0xe8 && opcode != 0xff && opcode != 0x65) ||
            !decode_i386(code, address - length, &call) || call.decoded.length != length ||
            call.decoded.mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        is_found = true;
        *target = target_of(&call, address);
    }
    return is_found;
}
