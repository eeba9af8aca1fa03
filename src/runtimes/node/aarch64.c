/* The prologues and epilogues of V8's code on AArch64. A frame's record is at its top. */
#include "runtimes/node/aarch64_look_ahead.h"

enum {
    STEP = JL_V8_ARM_STEP,
    MAX_PROLOGUE_SIZE = 256,
    MAX_EPILOGUE_SIZE = 64,
    FRAME_HEAD_SIZE = 4 * STEP, /* the record, fp, and two pairs with the closure in either */
    MAX_REGEXP_ENTRY_SIZE = 16 * STEP
};

static struct jl_effect effect_at(const struct jl_piece *code, size_t offset)
{
    return offset < code->size ? jl_arm_effect_of(code->bytes + offset, code->size - offset)
                               : (struct jl_effect){JL_EFFECT_STOPS};
}

static bool moves_record(struct jl_effect effect, bool is_store)
{
    return effect.moves_fp && effect.moves_link && effect.is_store == is_store;
}

static bool runs_on(struct jl_effect effect)
{
    return effect.kind != JL_EFFECT_JUMPS && effect.kind != JL_EFFECT_JUMPS_AWAY &&
           effect.kind != JL_EFFECT_RETURNS && effect.kind != JL_EFFECT_STOPS;
}

/* Baseline code links its frame, and has a builtin fill it before any other call. */
static bool find_prologue(const struct jl_piece *code, bool is_baseline, uint32_t *offset)
{
    for (uint32_t at = 0; at < JL_MIN(MAX_PROLOGUE_SIZE, code->size); at += STEP) {
        struct jl_effect effect = effect_at(code, at);
        if (is_baseline ? effect.kind == JL_EFFECT_CALLS : moves_record(effect, true)) {
            *offset = is_baseline ? at + STEP : at;
            return true;
        }
    }
    return false;
}

/* After the record is loaded, the code only drops its arguments and returns. */
static enum jl_v8_frame_state state_near_epilogue(const struct jl_piece *code, uint32_t offset)
{
    if (moves_record(effect_at(code, offset), false))
        return JL_V8_FRAME_LINKED;
    for (uint32_t back = STEP; back <= JL_MIN(offset, MAX_EPILOGUE_SIZE); back += STEP) {
        struct jl_effect effect = effect_at(code, offset - back);
        if (moves_record(effect, false))
            return JL_V8_FRAME_ABSENT;
        if (!runs_on(effect))
            break;
    }
    return JL_V8_FRAME_COMPLETE;
}

static enum jl_v8_frame_state frame_state(const struct jl_piece *code, uint32_t prologue,
                                          uint32_t offset, bool is_return)
{
    if (prologue == UINT32_MAX || offset >= prologue + FRAME_HEAD_SIZE)
        return is_return ? JL_V8_FRAME_COMPLETE : state_near_epilogue(code, offset);
    if (is_return)
        return JL_V8_FRAME_UNKNOWN;
    return offset <= prologue          ? JL_V8_FRAME_ABSENT
           : offset == prologue + STEP ? JL_V8_FRAME_BEGUN
                                       : JL_V8_FRAME_LINKED;
}

static enum jl_v8_frame_state baseline_entry_state(const struct jl_piece *code, uint32_t offset)
{
    uint32_t prologue;
    return find_prologue(code, false, &prologue)
               ? JL_MIN(frame_state(code, prologue, offset, false), JL_V8_FRAME_LINKED)
               : JL_V8_FRAME_UNKNOWN;
}

static size_t read_piece(void *context, uint64_t address, void *out, size_t size)
{
    const struct jl_piece *code = context;
    if (!jl_piece_holds(code, address, 1))
        return 0;
    size = JL_MIN(size, code->size - (address - code->address));
    memcpy(out, code->bytes + (address - code->address), size);
    return size;
}

/*
 * It begins with a jump to its prologue, and has one epilogue. Between them it jumps through
 * registers and calls parts of itself, all in one frame, which is as the epilogue finds it.
 */
static bool find_regexp_caller(const struct jl_piece *code, uint32_t offset,
                               struct jl_v8_caller *caller)
{
    uint32_t jump = effect_at(code, 0).kind == JL_EFFECT_JUMPS ? 0 : STEP; /* after a bti */
    if (code->size < STEP || effect_at(code, jump).kind != JL_EFFECT_JUMPS)
        return false;
    uint32_t entry = jump + (uint32_t)effect_at(code, jump).distance, linked = entry;
    for (; effect_at(code, linked).kind != JL_EFFECT_SETS_FRAME; linked += STEP)
        if (linked - entry == MAX_REGEXP_ENTRY_SIZE)
            return false;
    uint32_t epilogue = jl_arm_find_epilogue(code->bytes, linked, (uint32_t)code->size);
    uint32_t end = epilogue;
    while (end - epilogue < MAX_EPILOGUE_SIZE && runs_on(effect_at(code, end)))
        end += STEP;
    if (effect_at(code, end).kind != JL_EFFECT_RETURNS)
        return false;
    bool is_in_body =
        offset > jump && (offset < entry || offset > linked) && (offset < epilogue || offset > end);
    struct jl_piece own = *code;
    return jl_v8_arm_look_ahead(
        read_piece, &own, code->address + (is_in_body ? epilogue - STEP : offset), false, caller);
}

static bool find_caller(const struct jl_runtime_host *host, struct jl_pc pc,
                        struct jl_v8_caller *caller)
{
    return jl_v8_arm_look_ahead(host->read_code, host->context, pc.address, pc.is_return, caller);
}

/* Newer versions fill it with "brk" or a mark. */
static bool is_wiped(const struct jl_piece *code)
{
    return code->size && effect_at(code, 0).kind == JL_EFFECT_STOPS;
}

/* A target out of an instruction's reach is taken by a jump, which the opposite test passes over.
 */
static bool next_branch(const struct jl_piece *code, uint32_t from, struct jl_v8_branch *branch)
{
    for (size_t at = (from + STEP - 1) / STEP * STEP; at < code->size; at += STEP) {
        struct jl_effect effect = effect_at(code, at), next = effect_at(code, at + STEP);
        if (effect.kind != JL_EFFECT_BRANCHES)
            continue;
        bool is_far = effect.distance == 2 * STEP && next.kind == JL_EFFECT_JUMPS;
        int64_t distance = is_far ? STEP + (int64_t)next.distance : effect.distance;
        if (distance <= 0 || (uint64_t)distance >= code->size - at)
            continue;
        uint32_t to = (uint32_t)(at + (uint64_t)distance);
        *branch = (struct jl_v8_branch){(uint32_t)at, to, !runs_on(effect_at(code, to - STEP))};
        return true;
    }
    return false;
}

/* Where indirect jumps are guarded, each begins with "bti j". */
static uint32_t lazy_exit_size(const struct jl_piece *code, uint32_t offset)
{
    return effect_at(code, offset).kind == JL_EFFECT_GOES_ON ? 2 * STEP : STEP;
}

const struct jl_v8_cpu jl_v8_aarch64 = {
    .registers = {.root = 26, .closure = 1, .bytecode = 20, .bytecode_offset = 19},
    .code_alignment = 32,
    .max_page_header_size = 132 << 10,
    .find_prologue = find_prologue,
    .frame_state = frame_state,
    .is_wiped = is_wiped,
    .next_branch = next_branch,
    .baseline_entry_state = baseline_entry_state,
    .find_caller = find_caller,
    .find_regexp_caller = find_regexp_caller,
    .lazy_exit_size = lazy_exit_size,
};
