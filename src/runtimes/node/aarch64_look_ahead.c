#include "runtimes/node/aarch64_look_ahead.h"

#include "arch/aarch64/registers.h"

enum {
    STEP = JL_V8_ARM_STEP,
    WORD = 8,
    RECORD_SIZE = 2 * WORD,
    FIRST_SAVED = 19,
    FIRST_SAVED_VECTOR = 8,
    SAVED_COUNT = 10,
    SAVED_VECTOR_COUNT = 8,
    MAX_STEPS = 1024, /* over all paths */
    MAX_PATHS = 16,
    MAX_TARGETS = 64,
    MAX_PROLOGUE_STEPS = 6, /* from the store of a record to the setting of fp */
    MAX_TABLE_STEPS = 6,    /* from the check of an index to the jump through a table */
    MAX_DISTANCE = 1 << 20
};

enum path_outcome {
    GOES_ON,
    FOUND,
    LOST
};

struct v8_path {
    uint64_t address;
    struct jl_v8_caller caller; /* as far as the code has restored it; its sp is the path's own */
    bool has_called;            /* so the link register is no longer the return address */
    bool is_sp_lost;
};

struct v8_search {
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
    unsigned char line[64];
    uint64_t line_address;
    size_t line_size;
    struct v8_path paths[MAX_PATHS]; /* that are yet to be followed */
    uint64_t targets[MAX_TARGETS];
    size_t path_count, target_count;
    bool has_seen_call;
};

static const struct jl_v8_caller by_record = {.is_from_fp = true,
                                              .sp = RECORD_SIZE,
                                              .saved = UINT32_C(3) << JL_ARM_FP,
                                              .slots = {[JL_ARM_LR] = WORD}};

/* 0, which is no instruction, if it cannot be read. */
static uint32_t word_at(struct v8_search *search, uint64_t address)
{
    uint64_t offset = address % sizeof search->line;
    uint32_t word = 0;
    if (search->line_address != address - offset || offset + STEP > search->line_size) {
        search->line_address = address - offset;
        search->line_size =
            search->read(search->context, search->line_address, search->line, sizeof search->line);
    }
    if (offset + STEP <= search->line_size)
        memcpy(&word, search->line + offset, STEP);
    else /* code may begin inside a line */
        search->read(search->context, address, &word, STEP);
    return word;
}

static struct jl_effect effect_at(struct v8_search *search, uint64_t address)
{
    uint32_t word = word_at(search, address);
    return jl_arm_effect_of((const unsigned char *)&word, STEP);
}

static bool is_new_target(struct v8_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == address)
            return false;
    if (search->target_count == MAX_TARGETS)
        return false;
    search->targets[search->target_count++] = address;
    return true;
}

static void add_path(struct v8_search *search, struct v8_path path, uint64_t address)
{
    path.address = address;
    if (search->path_count < MAX_PATHS && is_new_target(search, address))
        search->paths[search->path_count++] = path;
}

/* An ldp or stp at sp, of registers that C preserves. */
static bool moves_saved_pair(uint32_t word)
{
    unsigned first = word & 31, second = word >> 10 & 31;
    if ((word & 0xfe0003e0) == 0x6c0003e0)
        return first - FIRST_SAVED_VECTOR < SAVED_VECTOR_COUNT;
    return (word & 0xfe0003e0) == 0xa80003e0 && first - FIRST_SAVED < SAVED_COUNT &&
           second == first + 1;
}

static void note_restored_pair(uint32_t word, struct jl_effect effect, struct jl_v8_caller *caller)
{
    if (!moves_saved_pair(word) || effect.is_store || word >> 26 & 1)
        return;
    int32_t slot = caller->sp + (effect.sp_change ? 0 : (int32_t)(word >> 15 & 63) * WORD);
    caller->slots[word & 31] = slot;
    caller->slots[(word & 31) + 1] = slot + WORD;
    caller->saved |= UINT32_C(3) << (word & 31);
}

/* An entry from C pushes the registers that it must preserve, and then its record. */
static int32_t pushed_before(struct v8_search *search, uint64_t address)
{
    int32_t size = 0;
    for (unsigned i = 1; i <= SAVED_COUNT; i++) {
        uint64_t at = address - (uint64_t)i * STEP;
        struct jl_effect effect = effect_at(search, at);
        if (effect.signs_return)
            continue;
        if (!moves_saved_pair(word_at(search, at)) || !effect.is_store)
            break;
        size -= effect.sp_change;
    }
    return size;
}

/* The path has come to where the return address is stored. The frame's top is from its sp. */
static enum path_outcome end_at_prologue(struct v8_search *search, struct v8_path *path,
                                         uint64_t store, int32_t top)
{
    if (path->has_called || path->caller.is_from_fp)
        return LOST;
    path->caller.sp += top + pushed_before(search, store);
    return FOUND;
}

static enum path_outcome end_at_new_frame(struct v8_search *search, struct v8_path *path,
                                          int32_t record)
{
    for (unsigned i = 1; i <= MAX_PROLOGUE_STEPS; i++) {
        uint64_t at = path->address - (uint64_t)i * STEP;
        struct jl_effect effect = effect_at(search, at);
        if (effect.is_store && effect.moves_fp && effect.moves_link)
            return end_at_prologue(search, path, at, record + RECORD_SIZE);
    }
    return LOST;
}

/* A switch jumps into a table just ahead. Its default case is as good a way on as any. */
static bool is_switch(struct v8_search *search, const struct v8_path *path)
{
    unsigned through = word_at(search, path->address) >> 5 & 31;
    bool has_table = false;
    for (unsigned i = 1; i <= MAX_TABLE_STEPS; i++) {
        uint64_t at = path->address - (uint64_t)i * STEP;
        uint32_t word = word_at(search, at);
        struct jl_effect effect = effect_at(search, at);
        if (effect.kind == JL_EFFECT_BRANCHES && has_table)
            add_path(search, *path, at + (uint64_t)(int64_t)effect.distance);
        if (effect.kind != JL_EFFECT_GOES_ON)
            break;
        has_table |= (word & 0x9f00001f) == (0x10000000 | through); /* adr */
    }
    return has_table;
}

static enum path_outcome follow_flow(struct v8_search *search, struct v8_path *path,
                                     struct jl_effect effect)
{
    uint64_t target = path->address + (uint64_t)(int64_t)effect.distance;
    switch (effect.kind) {
    case JL_EFFECT_BRANCHES:
        add_path(search, *path, target);
        return GOES_ON;
    case JL_EFFECT_JUMPS:
        path->address = target - STEP;
        return is_new_target(search, target) ? GOES_ON : LOST;
    case JL_EFFECT_CALLS:
        path->has_called = search->has_seen_call = true;
        return GOES_ON;
    case JL_EFFECT_JUMPS_AWAY:
        return is_switch(search, path) || path->has_called ? LOST : FOUND;
    case JL_EFFECT_RETURNS:
        return path->has_called ? LOST : FOUND;
    case JL_EFFECT_SETS_FRAME:
        return end_at_new_frame(search, path, effect.slot);
    case JL_EFFECT_LOSES_SP:
        path->is_sp_lost = true;
        return GOES_ON;
    case JL_EFFECT_GOES_ON:
        return GOES_ON;
    default:
        return LOST;
    }
}

static void load_from_slot(struct v8_path *path, unsigned number, int32_t slot)
{
    path->caller.slots[number] = path->caller.sp + slot;
    path->caller.saved |= UINT32_C(1) << number;
}

static enum path_outcome advance(struct v8_search *search, struct v8_path *path)
{
    const uint32_t sp_from_fp = 0x910003bf, load_record_at_fp = 0xa9407bbd, padding = 0xcccccccc;
    uint32_t word = word_at(search, path->address);
    struct jl_effect effect = effect_at(search, path->address);
    struct jl_v8_caller *caller = &path->caller;
    /* After a record, only an entry from C has more to restore. Arguments count as the caller's. */
    if (caller->saved && !moves_saved_pair(word) && !effect.authenticates_return)
        return FOUND;
    if (word == padding)
        return LOST;
    if (word == load_record_at_fp) { /* before a tail call, such as to the next bytecode */
        *caller = by_record;
        path->is_sp_lost = false;
        return FOUND;
    }
    if (word == sp_from_fp) {
        *caller = (struct jl_v8_caller){.is_from_fp = true};
        path->is_sp_lost = false;
        return GOES_ON;
    }
    if (effect.moves_link && effect.is_store)
        return end_at_prologue(search, path, path->address,
                               effect.moves_fp ? effect.link_slot + WORD : 0);
    if (effect.moves_link) {
        if (path->is_sp_lost)
            return LOST;
        load_from_slot(path, JL_ARM_LR, effect.link_slot);
        if (effect.moves_fp)
            load_from_slot(path, JL_ARM_FP, effect.slot);
    } else if (caller->saved) {
        note_restored_pair(word, effect, caller);
    }
    caller->sp += effect.sp_change;
    if (abs(caller->sp) > MAX_DISTANCE)
        return LOST;
    /* Code with no frame keeps the return address on the stack around a call. */
    return effect.moves_link && !effect.moves_fp ? FOUND : follow_flow(search, path, effect);
}

bool jl_v8_arm_look_ahead(size_t (*read)(void *context, uint64_t address, void *out, size_t size),
                          void *context, uint64_t address, bool is_return,
                          struct jl_v8_caller *caller)
{
    struct v8_search search = {read, context, .line_address = 1};
    add_path(&search, (struct v8_path){.has_called = is_return}, address);
    for (unsigned steps = 0; search.path_count && steps < MAX_STEPS;) {
        struct v8_path path = search.paths[--search.path_count];
        enum path_outcome outcome = GOES_ON;
        for (; outcome == GOES_ON && steps++ < MAX_STEPS; path.address += STEP)
            outcome = advance(&search, &path);
        if (outcome == FOUND) {
            *caller = path.caller;
            /* A tail call pushes and drops arguments. Its caller is V8's, and goes by fp. */
            caller->sp = path.is_sp_lost ? 0 : JL_MAX(caller->sp, 0);
            return true;
        }
    }
    /* V8 walks its own stack by frame pointers, so code that makes calls has a frame. */
    *caller = by_record;
    return is_return || search.has_seen_call;
}
