#include "runtimes/luajit/traces.h"

enum {
    TRACE_SNAPSHOT_COUNT = 10,
    TRACE_INSTRUCTIONS = 32, /* from here to the end of the code's address, nothing ever changes */
    TRACE_SNAPSHOTS = 48,
    TRACE_ENTRIES = 56,
    TRACE_CODE_SIZE = 84,
    TRACE_CODE = 88,
    TRACE_HEAD_SIZE = 96,
    IR_SIZE = 8,
    IR_OPERATION = 5,
    IR_LAST_COMPARISON = 9,
    FIRST_VARIABLE = 0x8000, /* lower references are to constants */

    MAX_CALL_TAIL = 32, /* bytes of code */
    BASE_SLOT = 2,
    MAX_STATE_SIZE = 8192, /* the global state ends with the bytecode of built-in functions */
    MAX_TRACES = 1 << 14
};

struct stored_snapshot {
    uint32_t first_entry;
    uint16_t first_instruction, code_offset;
    uint8_t slot_count, top_slot, entry_count, exit_count;
};

static void destroy_trace(struct jl_lua_trace *trace)
{
    for (size_t i = 0; trace && i < trace->snapshot_count; i++)
        JL_ARRAY_FREE(&trace->snapshots[i].frames);
    free(trace ? trace->snapshots : NULL);
    free(trace);
}

void jl_lua_traces_deinit(struct jl_lua_traces *traces)
{
    size_t position = 0;
    for (struct jl_lua_trace *trace; (trace = jl_map_next_pointer(&traces->by_number, &position));)
        destroy_trace(trace);
    jl_map_deinit(&traces->by_number);
}

static struct jl_lua_trace *read_trace(struct jl_sampled_memory *now, const unsigned char *head)
{
    size_t count = (uint16_t)jl_word_in(head, TRACE_SNAPSHOT_COUNT);
    uint64_t code = jl_word_in(head, TRACE_CODE);
    uint32_t code_size = (uint32_t)jl_word_in(head, TRACE_CODE_SIZE);
    struct stored_snapshot *stored = jl_must_alloc(count + 1, sizeof *stored);
    struct jl_lua_trace *trace = NULL;
    if (count &&
        jl_sampled_read(now, jl_word_in(head, TRACE_SNAPSHOTS), stored, count * sizeof *stored)) {
        trace = jl_must_alloc(1, sizeof *trace);
        *trace = (struct jl_lua_trace){.instructions = jl_word_in(head, TRACE_INSTRUCTIONS),
                                       .entries = jl_word_in(head, TRACE_ENTRIES),
                                       .code = {code, code + code_size},
                                       .snapshot_count = count,
                                       .snapshots = jl_must_alloc(count, sizeof *trace->snapshots)};
    }
    for (size_t i = 0; trace && i < count; i++)
        trace->snapshots[i] =
            (struct jl_lua_snapshot){stored[i].code_offset, stored[i].first_entry,
                                     stored[i].first_instruction, stored[i].entry_count};
    free(stored);
    return trace;
}

/* A flush gives numbers and addresses to new traces, so each is checked once in a batch. */
static struct jl_lua_trace *trace_numbered(const struct jl_lua_trace_finder *finder,
                                           uint32_t number, uint64_t pc)
{
    struct jl_map *map = &finder->traces->by_number;
    struct jl_sampled_memory now = {.host = finder->protos->host};
    uint64_t look_time = finder->protos->host->look_time;
    uint64_t key = jl_hash_pair(finder->dispatch, number);
    struct jl_lua_trace *known = jl_map_get_pointer(map, key);
    if (known && known->look_time == look_time)
        return jl_range_holds(known->code, pc) ? known : NULL;
    unsigned char head[TRACE_HEAD_SIZE];
    uint64_t table = jl_sampled_word(&now, jl_lua_offset(finder->dispatch, finder->layout->traces));
    uint64_t address = jl_sampled_word(&now, table + (uint64_t)number * JL_LUA_SLOT);
    if (jl_sampled_read(&now, address, head, sizeof head) && head[JL_LUA_TYPE] == JL_LUA_TRACE) {
        uint64_t hash = jl_hash_bytes(head + TRACE_INSTRUCTIONS, sizeof head - TRACE_INSTRUCTIONS);
        struct jl_lua_trace *fresh =
            known && known->head_hash == hash ? NULL : read_trace(&now, head);
        if (fresh) {
            destroy_trace(known);
            known = fresh;
            known->dispatch = finder->dispatch;
            known->number = number;
            known->head_hash = hash;
            JL_MUST(jl_map_put(map, key, (uintptr_t)known));
        }
    }
    if (known)
        known->look_time = look_time;
    return known && jl_range_holds(known->code, pc) ? known : NULL;
}

struct jl_lua_trace *jl_lua_find_trace(const struct jl_lua_trace_finder *finder, uint32_t number,
                                       uint64_t pc)
{
    if (!finder->layout->traces)
        return NULL;
    if (finder->traces->by_number.count > MAX_TRACES)
        jl_lua_traces_deinit(finder->traces);
    struct jl_lua_trace *trace = number ? trace_numbered(finder, number, pc) : NULL;
    if (trace)
        return trace;
    /* The collector puts its own mark in the number's place, and a trace's first step is to set it.
     */
    size_t position = 0;
    while ((trace = jl_map_next_pointer(&finder->traces->by_number, &position)))
        if (trace->dispatch == finder->dispatch && jl_range_holds(trace->code, pc))
            return trace_numbered(finder, trace->number, pc);
    return NULL;
}

struct snapshot_reader {
    struct jl_sampled_memory now;
    const struct jl_lua_trace *trace;
    uint32_t entries[UINT8_MAX + 2]; /* a slot in the top byte, and a reference in the low half */
    size_t count;
};

static uint64_t constant_in_slot(struct snapshot_reader *reader, uint64_t slot)
{
    for (size_t i = 0; i < reader->count; i++) {
        uint64_t reference = (uint16_t)reader->entries[i];
        if (reader->entries[i] >> 24 == slot && reference < FIRST_VARIABLE)
            return jl_sampled_word(&reader->now,
                                   reader->trace->instructions + (reference + 1) * IR_SIZE);
    }
    return 0;
}

/* Moves to the caller's slot and pc. A built-in function's pc is 0. */
static bool step_to_caller(struct snapshot_reader *reader, uint64_t *slot, uint64_t *pc)
{
    uint64_t link = constant_in_slot(reader, *slot - 1), distance = link / JL_LUA_SLOT;
    uint8_t call_slot;
    *pc = 0;
    if (!(link & JL_LUA_LINK_IS_DISTANCE)) {
        if (!jl_sampled_read(&reader->now, jl_lua_offset(link, JL_LUA_CALL_SLOT), &call_slot, 1))
            return false;
        *pc = link;
        distance = call_slot + (uint64_t)BASE_SLOT;
    } else if ((link & JL_LUA_LINK_KIND) == JL_LUA_LINK_CONTINUATION) {
        *pc = constant_in_slot(reader, *slot - 3);
    }
    bool fits = distance && distance <= *slot - BASE_SLOT;
    *slot -= distance;
    return fits;
}

static const struct jl_lua_proto *built_in_at(const struct jl_lua_trace_finder *finder,
                                              struct snapshot_reader *reader, uint64_t slot)
{
    uint64_t value = jl_lua_value_of(constant_in_slot(reader, slot - BASE_SLOT), JL_LUA_FUNCTION);
    struct jl_lua_callee callee = jl_lua_find_callee(finder->protos, &reader->now, value);
    return callee.kind == JL_LUA_NATIVE ? callee.proto : NULL;
}

static bool read_frames(const struct jl_lua_trace_finder *finder, const struct jl_lua_trace *trace,
                        struct jl_lua_snapshot *snapshot)
{
    struct snapshot_reader reader = {
        {.host = finder->protos->host}, trace, .count = snapshot->entry_count};
    size_t size = sizeof *reader.entries;
    if (!jl_sampled_read(&reader.now, trace->entries + snapshot->first_entry * size, reader.entries,
                         (reader.count + 2) * size))
        return false;
    snapshot->has_own_base = reader.count && reader.entries[0] >> 24 < BASE_SLOT;
    uint64_t place = jl_word_in((unsigned char *)(reader.entries + reader.count), 0);
    uint64_t slot = BASE_SLOT + (place & UINT8_MAX), pc = (place >> 8) + JL_LUA_INSTRUCTION;
    for (;;) {
        bool is_script = pc && pc - (finder->dispatch - finder->layout->dispatch) >= MAX_STATE_SIZE;
        const struct jl_lua_proto *proto =
            is_script ? jl_lua_proto_around(finder->protos, pc - JL_LUA_INSTRUCTION)
                      : built_in_at(finder, &reader, slot);
        if (is_script && !proto)
            return false;
        if (proto)
            JL_PUSH(&snapshot->frames, (struct jl_lua_traced_frame){proto->stamp, pc});
        if (slot == BASE_SLOT)
            return true;
        if (!step_to_caller(&reader, &slot, &pc))
            return false;
    }
}

static uint64_t instruction_of(struct jl_sampled_memory *now, const struct jl_lua_trace *trace,
                               const struct jl_lua_snapshot *snapshot)
{
    uint64_t entry = (uint64_t)snapshot->first_entry + snapshot->entry_count;
    return jl_sampled_word(now, trace->entries + entry * sizeof(uint32_t)) >> 8;
}

/*
 * The snapshot of a branch's guard describes the way that the trace did not take. The one after it,
 * if it has been kept, describes the way that it did.
 */
static void follow_branch(const struct jl_lua_trace_finder *finder,
                          const struct jl_lua_trace *trace, struct jl_lua_snapshot *snapshot)
{
    struct jl_sampled_memory now = {.host = finder->protos->host};
    struct jl_lua_traced_frame *frame = snapshot->frames.items;
    uint64_t first = trace->instructions + (uint64_t)snapshot->first_instruction * IR_SIZE;
    uint8_t operation;
    if (snapshot == trace->snapshots || !snapshot->frames.count ||
        !jl_sampled_read(&now, first + IR_OPERATION, &operation, 1) ||
        operation > IR_LAST_COMPARISON)
        return;
    uint64_t other = jl_lua_other_way(jl_script_cache_code(&finder->protos->cache, frame->stamp),
                                      frame->pc - JL_LUA_INSTRUCTION);
    if (other && other != instruction_of(&now, trace, snapshot - 1))
        frame->pc = other + JL_LUA_INSTRUCTION;
}

static bool has_all_protos(const struct jl_lua_protos *protos,
                           const struct jl_lua_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->frames.count; i++)
        if (!jl_script_cache_code(&protos->cache, snapshot->frames.items[i].stamp))
            return false;
    return true;
}

const struct jl_lua_snapshot *jl_lua_snapshot_at(const struct jl_lua_trace_finder *finder,
                                                 struct jl_lua_trace *trace, struct jl_pc pc)
{
    size_t index = 0;
    uint64_t offset = jl_pc_for_lookup(pc) - trace->code.start;
    while (index + 1 < trace->snapshot_count && trace->snapshots[index + 1].code_offset <= offset)
        index++;
    /* A call with side effects has a snapshot just after it. The last one is of another place. */
    if (pc.is_return && index + 2 < trace->snapshot_count &&
        trace->snapshots[index + 1].code_offset - offset <= MAX_CALL_TAIL)
        index++;
    struct jl_lua_snapshot *snapshot = &trace->snapshots[index];
    if (snapshot->is_read && has_all_protos(finder->protos, snapshot))
        return snapshot;
    snapshot->frames.count = 0;
    snapshot->is_read = read_frames(finder, trace, snapshot);
    if (!snapshot->is_read)
        return NULL;
    follow_branch(finder, trace, snapshot);
    return snapshot;
}
