#include "arch/x86_64/analysis/instruction.h"

#include <Zydis/Zydis.h>

/* The DWARF number of the general register that a Zydis register is a part of. */
static uint8_t enclosing_register(ZydisRegister part)
{
    static const uint8_t by_encoding[JL_X86_GENERAL_COUNT] = {
        JL_X86_RAX, JL_X86_RCX, JL_X86_RDX, JL_X86_RBX, JL_X86_RSP, JL_X86_RBP,
        JL_X86_RSI, JL_X86_RDI, JL_X86_R8,  JL_X86_R9,  JL_X86_R10, JL_X86_R11,
        JL_X86_R12, JL_X86_R13, JL_X86_R14, JL_X86_R15};
    if (part < ZYDIS_REGISTER_AL || part > ZYDIS_REGISTER_R15)
        return JL_NO_REGISTER;
    if (part >= ZYDIS_REGISTER_AX)
        return by_encoding[(part - ZYDIS_REGISTER_AX) % JL_X86_GENERAL_COUNT];
    unsigned byte = part - ZYDIS_REGISTER_AL; /* al to bl, ah to bh, then spl onwards */
    return by_encoding[byte < 4 ? byte : byte - 4];
}

static bool is_whole_register(ZydisRegister part)
{
    return part >= ZYDIS_REGISTER_RAX && part <= ZYDIS_REGISTER_R15;
}

static struct jl_operand constant_operand(int64_t number)
{
    return (struct jl_operand){.kind = JL_OPERAND_CONSTANT, .number = number};
}

static struct jl_operand memory_operand(const ZydisDecodedOperand *operand, uint64_t next)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    bool is_relative = memory->base == ZYDIS_REGISTER_RIP;
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS ||
        (memory->base && !is_relative && !is_whole_register(memory->base)) ||
        (memory->index && !is_whole_register(memory->index)))
        return (struct jl_operand){0};
    return (struct jl_operand){
        .kind = JL_OPERAND_MEMORY,
        .base = enclosing_register(memory->base),
        .index = enclosing_register(memory->index),
        .scale = memory->scale,
        .size = operand->size / 8u,
        .number = (int64_t)((uint64_t)memory->disp.value + (is_relative ? next : 0)),
    };
}

static struct jl_operand plain_operand(const ZydisDecodedOperand *operand, uint64_t next)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_whole_register(operand->reg.value))
        return (struct jl_operand){JL_OPERAND_REGISTER, enclosing_register(operand->reg.value)};
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return memory_operand(operand, next);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant_operand(
            (int64_t)(operand->imm.value.u + (operand->imm.is_relative ? next : 0)));
    return (struct jl_operand){0};
}

/* Writing a 32-bit register clears its upper half, so a constant put there is the whole value. */
static enum jl_operation as_constant_load(struct jl_x86_instruction *instruction,
                                          const ZydisDecodedOperand *target, uint32_t number)
{
    if (target->type != ZYDIS_OPERAND_TYPE_REGISTER || target->size < 32)
        return JL_OP_OTHER;
    instruction->target =
        (struct jl_operand){JL_OPERAND_REGISTER, enclosing_register(target->reg.value)};
    instruction->source = constant_operand(number);
    return JL_OP_MOVE;
}

static enum jl_operation classify_data(const ZydisDecodedInstruction *decoded,
                                       const ZydisDecodedOperand *operands,
                                       struct jl_x86_instruction *instruction)
{
    bool is_wide = decoded->operand_width == 64 && instruction->target.kind != JL_OPERAND_NONE;
    bool has_constant = instruction->source.kind == JL_OPERAND_CONSTANT;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (!is_wide && has_constant)
            return as_constant_load(instruction, operands, (uint32_t)instruction->source.number);
        return is_wide ? JL_OP_MOVE : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_XOR:
        if (operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            operands[0].reg.value != operands[1].reg.value)
            return JL_OP_OTHER;
        return as_constant_load(instruction, operands, 0);
    case ZYDIS_MNEMONIC_OR: /* with 0 it is a stack probe or a fence, and changes nothing */
        if (has_constant && instruction->source.number == 0 && !instruction->writes)
            instruction->target.kind = JL_OPERAND_NONE;
        return JL_OP_OTHER;
    case ZYDIS_MNEMONIC_XCHG:
        return is_wide ? JL_OP_EXCHANGE : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_LEA:
        return is_wide ? JL_OP_ADDRESS : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_MOVSXD:
        return is_wide ? JL_OP_LOAD_SIGNED : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_ADD:
        if (has_constant && instruction->source.number == 0 && !instruction->writes)
            instruction->target.kind = JL_OPERAND_NONE;
        return is_wide && instruction->target.kind ? JL_OP_ADD : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_SUB:
        if (!is_wide || !has_constant)
            return is_wide ? JL_OP_SUBTRACT : JL_OP_OTHER;
        instruction->source.number = -instruction->source.number;
        return JL_OP_ADD;
    case ZYDIS_MNEMONIC_CMP:
        return JL_OP_COMPARE;
    default:
        return JL_OP_OTHER;
    }
}

static enum jl_condition condition_of(ZydisMnemonic mnemonic)
{
    if (mnemonic == ZYDIS_MNEMONIC_JZ || mnemonic == ZYDIS_MNEMONIC_JNZ)
        return mnemonic == ZYDIS_MNEMONIC_JZ ? JL_IF_EQUAL : JL_IF_NOT_EQUAL;
    bool is_above = mnemonic == ZYDIS_MNEMONIC_JNBE || mnemonic == ZYDIS_MNEMONIC_JBE;
    return is_above ? JL_IF_ABOVE : JL_IF_OTHER;
}

static enum jl_operation classify_control(const ZydisDecodedInstruction *decoded,
                                          struct jl_x86_instruction *instruction)
{
    ZydisInstructionCategory category = decoded->meta.category;
    instruction->source = instruction->target;
    instruction->target = (struct jl_operand){0};
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return JL_OP_TRAP;
    if (category == ZYDIS_CATEGORY_RET)
        return decoded->mnemonic == ZYDIS_MNEMONIC_RET ? JL_OP_RETURN : JL_OP_TRAP;
    if (category == ZYDIS_CATEGORY_CALL) {
        bool only_pushes = instruction->source.kind == JL_OPERAND_CONSTANT &&
                           (uint64_t)instruction->source.number == jl_instruction_end(instruction);
        return only_pushes ? JL_OP_PUSH : JL_OP_CALL;
    }
    if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
        return JL_OP_JUMP;
    instruction->condition = (uint8_t)condition_of(decoded->mnemonic);
    bool has_destination = decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE;
    return has_destination ? JL_OP_BRANCH : JL_OP_OTHER;
}

static enum jl_operation classify(const ZydisDecodedInstruction *decoded,
                                  const ZydisDecodedOperand *operands,
                                  struct jl_x86_instruction *instruction)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return JL_OP_NOP;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        instruction->source = instruction->target;
        instruction->target = (struct jl_operand){0};
        return decoded->operand_width == 64 ? JL_OP_PUSH : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return decoded->operand_width == 64 ? JL_OP_POP : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_ENTER:
        return instruction->source.number == 0 ? JL_OP_ENTER : JL_OP_OTHER;
    case ZYDIS_MNEMONIC_LEAVE:
        return JL_OP_LEAVE;
    case ZYDIS_MNEMONIC_SYSCALL:
        return JL_OP_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return JL_OP_TRAP;
    default:
        break;
    }
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return classify_control(decoded, instruction);
    case ZYDIS_CATEGORY_IO: /* no program runs these, so the bytes are data */
    case ZYDIS_CATEGORY_IOSTRINGOP:
        return JL_OP_TRAP;
    default:
        return classify_data(decoded, operands, instruction);
    }
}

bool jl_decode_bytes(const unsigned char *bytes, size_t size, uint64_t address,
                     struct jl_x86_instruction *instruction)
{
    static _Thread_local ZydisDecoder zydis;
    static _Thread_local bool is_ready;
    if (!is_ready)
        is_ready = ZYAN_SUCCESS(
            ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));

    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (size >= 2 && bytes[0] == 0 && bytes[1] == 0)
        return false; /* unused memory, which would read as an endless run of additions */
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&zydis, &context, bytes, size, &decoded)) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&zydis, &context, &decoded, operands,
                                                 decoded.operand_count)))
        return false;

    *instruction = (struct jl_x86_instruction){.address = address, .length = decoded.length};
    for (unsigned i = 0; i < decoded.operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        uint8_t written = enclosing_register(operands[i].reg.value);
        if (written != JL_NO_REGISTER)
            instruction->writes |= (uint16_t)(1u << written);
    }
    if (decoded.operand_count_visible > 0)
        instruction->target = plain_operand(&operands[0], address + decoded.length);
    if (decoded.operand_count_visible > 1)
        instruction->source = plain_operand(&operands[1], address + decoded.length);
    instruction->operation = (uint8_t)classify(&decoded, operands, instruction);
    if (instruction->operation == JL_OP_OTHER && instruction->target.kind &&
        !(operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        instruction->target.kind = JL_OPERAND_NONE;
    return true;
}

bool jl_decode(struct jl_decoder *decoder, uint64_t address, struct jl_x86_instruction *instruction)
{
    uint64_t offset = address - decoder->window_start;
    if (offset >= decoder->window_size || decoder->window_size - offset < JL_LONGEST_INSTRUCTION) {
        const struct jl_code_source *source = decoder->source;
        decoder->window_start = address;
        decoder->window_size =
            source->read(source->context, address, decoder->window, sizeof decoder->window);
        offset = 0;
    }
    decoder->decoded++;
    jl_source_spend(decoder->source, 1);
    return jl_decode_bytes(decoder->window + offset, decoder->window_size - offset, address,
                           instruction);
}
