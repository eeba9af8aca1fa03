#include "runtimes/ruby/iseq.h"

#include "base/text.h"

enum {
    WORD = 8,
    BODY = 16, /* in the object */
    /* In the body. The last three count from its line table. */
    WORD_COUNT = 4,
    BYTECODE = 8,
    PATH = 64,
    LABEL = 80,
    FIRST_LINE = 88,
    ENTRY_COUNT = 16,
    RANKS = 24,
    LINE_TABLE_SIZE = 32,
    MAX_BODY_SIZE = 152,
    MAX_WORDS = 1 << 22,
    /* A path is a string, or a short array of that and the real path. */
    GIVEN_PATH = 16,
    REAL_PATH = 24,
    ENTRY_SIZE = 12,
    /* The rank of a position is the number of entries up to it. The first ranks are stored whole.
     */
    DIRECT_RANKS = 54,
    RANKS_IN_A_WORD = 9,
    DIRECT_RANK_BITS = 7,
    DIRECT_SIZE = DIRECT_RANKS / RANKS_IN_A_WORD * WORD,
    BLOCK_POSITIONS = 512,
    PART_RANK_BITS = 9,
    KEY_FACTOR = 0x2545f491 /* spreads an address over a key */
};

struct rank_block {
    uint32_t rank, padding;
    uint64_t part_ranks; /* before each word of bits but the first */
    uint64_t bits[BLOCK_POSITIONS / 64];
};

struct body {
    uint64_t address, stamp;
    unsigned char fields[MAX_BODY_SIZE];
};

static uint32_t body_size(const struct jl_ruby_layout *layout)
{
    return layout->line_table + LINE_TABLE_SIZE;
}

static size_t size_of_ranks(uint64_t word_count)
{
    return word_count < DIRECT_RANKS
               ? (word_count + RANKS_IN_A_WORD - 1) / RANKS_IN_A_WORD * WORD
               : DIRECT_SIZE + (word_count - DIRECT_RANKS + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS *
                                   sizeof(struct rank_block);
}

static uint64_t rank_of(const unsigned char *ranks, uint64_t position)
{
    if (position < DIRECT_RANKS)
        return jl_word_in(ranks, (uint32_t)position / RANKS_IN_A_WORD * WORD) >>
                   position % RANKS_IN_A_WORD * DIRECT_RANK_BITS &
               ((1 << DIRECT_RANK_BITS) - 1);
    struct rank_block block;
    position -= DIRECT_RANKS;
    memcpy(&block, ranks + DIRECT_SIZE + position / BLOCK_POSITIONS * sizeof block, sizeof block);
    uint64_t part = position % BLOCK_POSITIONS / 64;
    uint64_t before = part ? block.part_ranks >> (part - 1) * PART_RANK_BITS : 0;
    return block.rank + before % (1 << PART_RANK_BITS) +
           (uint64_t)__builtin_popcountll(block.bits[part] << (63 - position % 64));
}

uint32_t jl_ruby_line_at(const struct jl_ruby_iseq *iseq, uint64_t address)
{
    if (!iseq->entry_count || !jl_range_holds(iseq->bytecode, address))
        return 0;
    uint64_t index = iseq->entry_count == 1
                         ? 0
                         : rank_of(iseq->tables, (address - iseq->bytecode.start) / WORD) - 1;
    size_t entries = size_of_ranks((iseq->bytecode.end - iseq->bytecode.start) / WORD);
    int32_t line = 0;
    if (index < iseq->entry_count)
        memcpy(&line, iseq->tables + entries + index * ENTRY_SIZE, sizeof line);
    return (uint32_t)JL_MAX(line, 0);
}

static bool read_body(const struct jl_ruby_layout *layout, struct jl_sampled_memory *memory,
                      uint64_t address, struct body *body)
{
    if (!jl_sampled_read(memory, address, body->fields, body_size(layout)))
        return false;
    body->address = address;
    body->stamp = jl_ruby_stamp(
        jl_hash_pair(address, jl_hash_bytes(body->fields, body_size(layout))), JL_RUBY_ISEQ_RECORD);
    return true;
}

static bool is_unchanged(const struct jl_ruby_vm *vm, const struct body *body)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct body current;
    return read_body(vm->layout, &now, body->address, &current) && current.stamp == body->stamp;
}

static bool is_alive(const struct jl_ruby_vm *vm, uint64_t address, const struct body *body)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct jl_ruby_slot slot = jl_ruby_slot(&now, address);
    return jl_ruby_has_type(&slot, JL_RUBY_ISEQ) && slot.words[1] == body->address &&
           is_unchanged(vm, body);
}

struct names {
    char *label, *path;
};

/* RubyGems loads its `require` as "<internal:/path>", to keep it out of warnings. */
static char *unwrap_path(char *path)
{
    if (path && jl_starts_with(path, "<internal:/") && jl_ends_with(path, ">")) {
        size_t start = strlen("<internal:"), length = strlen(path) - start - 1;
        memmove(path, path + start, length);
        path[length] = '\0';
    }
    return path;
}

static struct names read_names(const struct jl_ruby_layout *layout,
                               struct jl_sampled_memory *memory, const struct body *body)
{
    char *label = jl_ruby_string(layout, memory, jl_word_in(body->fields, LABEL));
    uint64_t path = jl_word_in(body->fields, PATH);
    struct jl_ruby_slot pair = jl_ruby_slot(memory, path);
    if (jl_ruby_has_type(&pair, JL_RUBY_ARRAY))
        path = pair.words[2] > JL_RUBY_LAST_SPECIAL ? pair.words[2] : pair.words[1];
    return (struct names){label, unwrap_path(jl_ruby_string(layout, memory, path))};
}

/* Tables that were too long for the sample can be gone by now. */
static bool read_tables(const struct jl_ruby_vm *vm, struct jl_sampled_memory *memory,
                        const struct body *body, size_t ranks_size, struct jl_ruby_iseq *iseq)
{
    const unsigned char *table = body->fields + vm->layout->line_table;
    memory->has_read_late = false;
    return jl_sampled_read(memory, jl_word_in(table, 0), iseq->tables + ranks_size,
                           (size_t)iseq->entry_count * ENTRY_SIZE) &&
           (iseq->entry_count == 1 ||
            jl_sampled_read(memory, jl_word_in(table, RANKS), iseq->tables, ranks_size)) &&
           (!memory->has_read_late || is_unchanged(vm, body));
}

static struct jl_ruby_iseq *make_iseq(const struct jl_ruby_vm *vm, struct jl_sampled_memory *memory,
                                      const struct body *body, struct names names)
{
    uint32_t word_count = (uint32_t)jl_word_in(body->fields, WORD_COUNT);
    uint32_t entry_count = (uint32_t)jl_word_in(body->fields, vm->layout->line_table + ENTRY_COUNT);
    uint64_t start = jl_word_in(body->fields, BYTECODE);
    int32_t first_line = (int32_t)jl_word_in(body->fields, FIRST_LINE);
    if (word_count > MAX_WORDS || entry_count > word_count)
        entry_count = 0;
    size_t ranks_size = entry_count ? size_of_ranks(word_count) : 0;
    size_t tables_size = ranks_size + (size_t)entry_count * ENTRY_SIZE;
    size_t label_size = strlen(names.label) + 1, path_size = strlen(names.path) + 1;
    struct jl_ruby_iseq *iseq =
        jl_must_alloc(1, sizeof *iseq + tables_size + label_size + path_size);
    iseq->body = body->address;
    iseq->bytecode = (struct jl_range){start, start + (uint64_t)word_count * WORD};
    /* In 3.1 it is a Ruby integer. */
    iseq->first_line = (uint32_t)JL_MAX(first_line, 0) >> (vm->layout->version < JL_RUBY_3_2);
    iseq->entry_count = entry_count;
    iseq->label = memcpy(iseq->tables + tables_size, names.label, label_size);
    iseq->path = memcpy(iseq->tables + tables_size + label_size, names.path, path_size);
    if (entry_count && !read_tables(vm, memory, body, ranks_size, iseq))
        iseq->entry_count = 0;
    return iseq;
}

/* Gives the record that is known, unless the sample shows other names. */
static struct jl_ruby_iseq *read_iseq(struct jl_ruby_vm *vm, const struct jl_sampled_memory *sample,
                                      uint64_t address, const struct body *body,
                                      struct jl_ruby_iseq *known)
{
    struct jl_sampled_memory memory = {sample->sample, known ? NULL : vm->host, sample->next_note};
    struct names names = read_names(vm->layout, &memory, body);
    struct jl_ruby_iseq *iseq = known;
    if (names.label && names.path &&
        (known ? strcmp(names.label, known->label) != 0 || strcmp(names.path, known->path) != 0
               : !memory.has_read_late || is_alive(vm, address, body))) {
        memory.host = vm->host;
        iseq = make_iseq(vm, &memory, body, names);
        jl_script_cache_put_code(&vm->cache, body->stamp, &iseq->base);
    }
    free(names.label);
    free(names.path);
    return iseq;
}

/* The body of old code that was seen before is neither copied nor read from a stopped thread. */
static struct jl_ruby_iseq *find_by_body(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                         uint64_t address, const struct jl_ruby_slot *slot)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct jl_ruby_iseq *iseq = jl_ruby_last_seen(vm, address, JL_RUBY_ISEQ_RECORD);
    bool is_known = iseq && iseq->body == slot->words[1],
         is_old = slot->flags & vm->layout->old_flag;
    struct body body;
    if (!jl_ruby_has_type(slot, JL_RUBY_ISEQ))
        return NULL;
    if (is_known && is_old && iseq->is_old && sample->sample->read)
        return iseq;
    if (!read_body(vm->layout, sample, slot->words[1], &body)) {
        if (is_known)
            return iseq;
        if (!read_body(vm->layout, &now, slot->words[1], &body) || !is_alive(vm, address, &body))
            return NULL;
    }
    iseq = jl_script_cache_code(&vm->cache, body.stamp);
    if (!iseq || !is_old)
        iseq = read_iseq(vm, sample, address, &body, iseq);
    if (iseq)
        iseq->is_old = is_old;
    jl_ruby_remember(&vm->sightings, address, body.stamp);
    return iseq;
}

/* It leaves out the object too, if an inner frame had it or if compaction has taken it. */
struct jl_ruby_iseq *jl_ruby_find_iseq(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                       uint64_t address, uint64_t pc)
{
    struct jl_ruby_slot slot = jl_ruby_slot(sample, address);
    if (!jl_ruby_is_moving(&slot))
        return find_by_body(vm, sample, address, &slot);
    struct jl_ruby_iseq *iseq = jl_ruby_last_seen(vm, address, JL_RUBY_ISEQ_RECORD);
    if (iseq && jl_ruby_iseq_holds(iseq, pc))
        return iseq;
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    slot = jl_ruby_slot(&now, address);
    iseq = find_by_body(vm, sample, address, &slot);
    return iseq && jl_ruby_iseq_holds(iseq, pc) ? iseq : NULL;
}

static void plan_names(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                       uint8_t stamp, uint8_t scratch)
{
    uint8_t label = jl_plan_new_variable(plan), path = jl_plan_new_variable(plan);
    struct jl_plan_label has_path = jl_plan_new_label(plan);
    jl_plan_pick(plan, label, LABEL);
    jl_plan_pick(plan, path, PATH);
    jl_ruby_plan_string(layout, plan, label, stamp);
    jl_plan_note(plan, path, 0, JL_RUBY_SLOT_SIZE);
    jl_plan_pick(plan, scratch, 0);
    jl_plan_and(plan, scratch, scratch, JL_RUBY_TYPE_MASK);
    jl_plan_jump_if_equal(plan, scratch, JL_PLAN_ZERO, JL_RUBY_STRING, has_path);
    jl_plan_pick(plan, path, REAL_PATH);
    jl_plan_and(plan, scratch, path, -(uint64_t)(2 * JL_RUBY_LAST_SPECIAL));
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, scratch, 0, has_path);
    jl_plan_pick(plan, path, GIVEN_PATH);
    jl_plan_bind(plan, has_path);
    jl_ruby_plan_string(layout, plan, path, stamp);
}

/* The ranks take under a byte for each word of bytecode, beyond those of the first block. */
static void plan_tables(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                        uint8_t body, uint8_t count)
{
    uint8_t table = jl_plan_new_variable(plan), size = jl_plan_new_variable(plan);
    jl_plan_load(plan, table, body, layout->line_table);
    jl_plan_load(plan, count, body, layout->line_table + ENTRY_COUNT);
    jl_plan_and(plan, count, count, UINT32_MAX);
    jl_plan_set(plan, size, JL_PLAN_ZERO, 0);
    jl_plan_subtract(plan, size, count, -ENTRY_SIZE);
    jl_plan_note_with_tail(plan, table, 0, size);
    jl_plan_load(plan, table, body, layout->line_table + RANKS);
    jl_plan_load(plan, size, body, WORD_COUNT);
    jl_plan_and(plan, size, size, UINT32_MAX & -BLOCK_POSITIONS);
    jl_plan_note_with_tail(plan, table, DIRECT_SIZE + sizeof(struct rank_block), size);
}

struct jl_ruby_iseq_plan jl_ruby_plan_iseq(const struct jl_ruby_layout *layout,
                                           struct jl_plan_builder *plan, uint8_t iseq, uint8_t key,
                                           struct jl_plan_label done)
{
    uint8_t flags = jl_plan_new_variable(plan), body = jl_plan_new_variable(plan);
    struct jl_plan_label is_young = jl_plan_new_label(plan);
    jl_plan_note(plan, iseq, 0, JL_RUBY_SLOT_SIZE);
    jl_plan_pick(plan, flags, 0);
    jl_plan_and(plan, flags, flags, JL_RUBY_INTERNAL_MASK | layout->old_flag);
    jl_plan_pick(plan, body, BODY);
    jl_plan_jump_if_below(plan, flags, JL_PLAN_ZERO, JL_RUBY_ISEQ | layout->old_flag, is_young);
    jl_plan_subtract(plan, key, body, KEY_FACTOR);
    jl_plan_jump_if_seen(plan, key, done);
    jl_plan_bind(plan, is_young);
    return (struct jl_ruby_iseq_plan){flags, body};
}

void jl_ruby_plan_iseq_body(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                            struct jl_ruby_iseq_plan iseq, struct jl_plan_label done)
{
    uint8_t stamp = jl_plan_new_variable(plan);
    struct jl_plan_label is_young = jl_plan_new_label(plan);
    jl_plan_jump_if_below(plan, iseq.flags, JL_PLAN_ZERO, JL_RUBY_ISEQ, done); /* C code has none */
    jl_plan_note(plan, iseq.body, 0, body_size(layout));
    jl_plan_set(plan, stamp, JL_PLAN_ZERO, 0);
    jl_plan_mix(plan, stamp);
    jl_plan_jump_if_below(plan, iseq.flags, JL_PLAN_ZERO, JL_RUBY_ISEQ | layout->old_flag,
                          is_young);
    jl_plan_jump_if_seen(plan, stamp, done);
    jl_plan_bind(plan, is_young);
    plan_names(layout, plan, stamp, iseq.flags);
    jl_plan_jump_if_seen(plan, stamp, done);
    plan_tables(layout, plan, iseq.body, iseq.flags);
    jl_plan_jump(plan, done);
}
