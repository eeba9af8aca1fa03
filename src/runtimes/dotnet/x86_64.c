/* Managed frames on x86-64. Their unwind data is that of Windows, on every system. */
#include "arch/x86_64/analysis/forward.h"
#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/registers.h"
#include "runtimes/dotnet/cpu.h"
#include "runtimes/peek.h"

enum {
    WORD = 8,
    MAX_FRAME_SIZE = 1 << 28,
    MAX_REPLACED_FRAME_SIZE = 64 << 10,
    MAX_POPS = 8,
    /* Bytes of unwind data, which goes on in slots of two. */
    PROLOGUE_SIZE = 1,
    SLOT_COUNT = 2,
    FRAME_REGISTER = 3,
    FIRST_SLOT = 4,
};

enum unwind_operation {
    PUSH = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE = 4, /* OSR code stores registers in the frame that it took over */
    SAVE_FAR = 5,
    SET_FAR_FRAME_REGISTER = 11,
};

/* In the order of their encoding. */
static const uint8_t registers[] = {
    JL_X86_RAX, JL_X86_RCX, JL_X86_RDX, JL_X86_RBX, JL_X86_RSP, JL_X86_RBP, JL_X86_RSI, JL_X86_RDI,
    JL_X86_R8,  JL_X86_R9,  JL_X86_R10, JL_X86_R11, JL_X86_R12, JL_X86_R13, JL_X86_R14, JL_X86_R15};

/* Undoes a frame from the inside out. */
struct undoing {
    struct jl_rule *rule;
    uint8_t base;
    int64_t height; /* from the base to what is undone next */
};

static struct undoing begin_undoing(struct jl_rule *rule)
{
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), rule);
    rule->method = JL_BY_RUNTIME;
    rule->flags = 0;
    return (struct undoing){rule, JL_X86_RSP};
}

static void undo_save(const struct undoing *undoing, uint8_t number, int64_t offset)
{
    struct jl_rule *rule = undoing->rule;
    if (rule->save_count < JL_RULE_MAX_SAVES)
        rule->saves[rule->save_count++] =
            jl_formula_slot(number, JL_BASE_CFA, (int32_t)(undoing->height + offset));
}

static void undo_push(struct undoing *undoing, uint8_t number)
{
    undo_save(undoing, number, 0);
    undoing->height += WORD;
}

static bool finish_undoing(const struct undoing *undoing)
{
    struct jl_rule *rule = undoing->rule;
    int64_t size = undoing->height + WORD;
    if (size < WORD || size > MAX_FRAME_SIZE)
        return false;
    rule->cfa = jl_formula_sum(undoing->base, (int32_t)size);
    for (size_t i = 0; i < rule->save_count; i++)
        rule->saves[i].offset[0] = (int32_t)(rule->saves[i].offset[0] - size);
    return true;
}

static struct jl_piece copy_unwind_data(const struct jl_runtime_host *host, uint64_t address)
{
    return jl_peek_copy(host, address,
                        address + FIRST_SLOT + 2 * jl_peek_number(host, address + SLOT_COUNT, 1));
}

static bool is_in_prologue(const struct jl_piece *data, uint32_t offset)
{
    return offset < jl_copy_field(data, PROLOGUE_SIZE, 1);
}

/* The prologue's steps are listed last first, each with the offset at which it is done. */
static bool rule_from_unwind_data(const struct jl_piece *data, uint32_t offset,
                                  struct jl_rule *rule)
{
    struct undoing undoing = begin_undoing(rule);
    uint64_t frame = jl_copy_field(data, FRAME_REGISTER, 1);
    for (size_t at = FIRST_SLOT, operand_size; at + 1 < data->size; at += 2 + operand_size) {
        unsigned operation = data->bytes[at + 1] % 16, detail = data->bytes[at + 1] / 16;
        bool is_far = operation >= SAVE_FAR || (operation == ALLOCATE_LARGE && detail);
        operand_size = is_far ? 4 : 2 * (operation == SAVE || operation == ALLOCATE_LARGE);
        int64_t operand = (int64_t)jl_copy_field(data, at + 2, operand_size);
        if (operation > SAVE_FAR && operation != SET_FAR_FRAME_REGISTER)
            return false;
        if (data->bytes[at] > offset)
            continue;
        if (operation == PUSH) {
            undo_push(&undoing, registers[detail]);
        } else if (operation == ALLOCATE_SMALL) {
            undoing.height += WORD * (detail + 1);
        } else if (operation == ALLOCATE_LARGE) {
            undoing.height += is_far ? operand : WORD * operand;
        } else if (operation == SAVE || operation == SAVE_FAR) {
            undo_save(&undoing, registers[detail], is_far ? operand : WORD * operand);
        } else {
            undoing.base = registers[frame % 16];
            undoing.height = -16 * (is_far ? operand : (int64_t)frame / 16);
        }
    }
    return data->size && finish_undoing(&undoing);
}

/* A jump through a register is a tail call, and not a switch, only with the prefix REX.W. */
static bool leaves(const struct jl_piece *function, const struct jl_x86_instruction *last)
{
    uint8_t first_byte = function->bytes[last->address - function->address];
    uint64_t target = (uint64_t)last->source.number;
    if (last->operation != JL_OP_JUMP)
        return last->operation == JL_OP_RETURN;
    if (last->source.kind == JL_OPERAND_CONSTANT)
        return !jl_piece_holds(function, target - 1, 2);
    return (first_byte & 0xf8) == 0x48 || last->source.kind == JL_OPERAND_MEMORY;
}

/* Additions to rsp and pops, up to a return or a tail call. */
static bool rule_in_epilogue(const struct jl_piece *function, uint64_t pc, struct jl_rule *rule)
{
    struct undoing undoing = begin_undoing(rule);
    struct jl_x86_instruction next;
    for (size_t at = pc - function->address; rule->save_count <= MAX_POPS; at += next.length) {
        if (at >= function->size || !jl_decode_bytes(function->bytes + at, function->size - at,
                                                     function->address + at, &next))
            return false;
        bool moves_sp = next.target.kind == JL_OPERAND_REGISTER && next.target.base == JL_X86_RSP;
        if (next.operation == JL_OP_POP && next.target.kind == JL_OPERAND_REGISTER)
            undo_push(&undoing, next.target.base);
        else if (next.operation == JL_OP_ADD && moves_sp && next.source.kind == JL_OPERAND_CONSTANT)
            undoing.height += next.source.number;
        else
            return leaves(function, &next) && finish_undoing(&undoing);
    }
    return false;
}

/* mov rax, [count]; dec word [rax]; jz; and two jumps, in 24 bytes that are aligned to 8. */
static bool is_counting_stub(const struct jl_runtime_host *host, uint64_t address)
{
    enum {
        STUB_SIZE = 24,
        LOAD_SIZE = 7
    };
    static const char count_down[] = "\x66\xff\x08\x74\x06\xff\x25";
    char bytes[sizeof count_down - 1];
    for (uint64_t back = address % WORD; back < STUB_SIZE; back += WORD) {
        if (host->read_code(host->context, address - back + LOAD_SIZE, bytes, sizeof bytes) ==
                sizeof bytes &&
            memcmp(bytes, count_down, sizeof bytes) == 0)
            return true;
    }
    return false;
}

/* The runtime copies its barriers to the start of a page: a return, then mov [rdi], rsi. */
static bool is_write_barrier(const struct jl_runtime_host *host, uint64_t address)
{
    enum {
        MAX_BARRIERS_SIZE = 1024
    };
    unsigned char bytes[80];
    uint64_t offset = address % JL_PEEK_PAGE_SIZE;
    return offset < MAX_BARRIERS_SIZE &&
           host->read_code(host->context, address - offset, bytes, sizeof bytes) == sizeof bytes &&
           bytes[0] == 0xc3 && memmem(bytes, sizeof bytes, "\x48\x89\x37", 3);
}

static enum jl_clr_stub recognise_stub(const struct jl_runtime_host *host, uint64_t address)
{
    if (!host->is_generated(host->context, address))
        return JL_CLR_NO_STUB;
    if (is_write_barrier(host, address))
        return JL_CLR_WRITE_BARRIER;
    return is_counting_stub(host, address) ? JL_CLR_DISPATCH_STUB : JL_CLR_NO_STUB;
}

static bool reaches_epilogue(const struct jl_runtime_host *host, struct jl_pc pc)
{
    struct jl_code_source source = {.context = host->context, .read = host->read_code};
    struct jl_rule rule;
    return jl_analyse_forward(&source, pc, &rule);
}

/* An OSR frame begins with a copy of the replaced frame's saved rbp, but no return address. */
static bool step_osr(const struct jl_runtime_host *host, struct jl_walk *walk,
                     enum jl_ending *ending)
{
    uint64_t fp = walk->registers.value[JL_X86_RBP], outer_fp;
    if (!jl_register_known(&walk->registers, JL_X86_RBP) ||
        !jl_memory_word(walk->memory, fp, &outer_fp))
        return false;
    for (uint64_t at = fp + 16; at < outer_fp && at - fp < MAX_REPLACED_FRAME_SIZE; at += 8) {
        uint64_t record[2];
        if (!jl_memory_read(walk->memory, at, record, sizeof record)) {
            *ending = jl_walk_missed(walk, at + 8);
            return true;
        }
        if (record[0] == outer_fp && host->is_code(host->context, record[1])) {
            jl_runtime_set_caller(walk, record[1], at + sizeof record, outer_fp);
            *ending = JL_STEPPED;
            return true;
        }
    }
    return false;
}

const struct jl_dotnet_cpu jl_dotnet_x86_64 = {
    copy_unwind_data, is_in_prologue, rule_from_unwind_data, rule_in_epilogue, recognise_stub,
    reaches_epilogue, step_osr};
