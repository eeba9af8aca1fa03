#include "target/eviction.h"

#include "support/must.h"

/* Lines and unwind data come ahead of their code's record, which may not be written yet. */
enum {
    TAIL_KEPT = 1 << 16
};

struct eviction {
    const struct jl_generated *generated;
    const struct jl_mappings *executable;
    uint64_t from, until;
};

static bool may_go(const struct eviction *eviction, const struct jl_generated_code *code)
{
    return code->earliest >= eviction->from && code->latest < eviction->until;
}

/*
 * A collector that reuses memory puts new code at other starts, with headers and padding between,
 * so not every byte of dead code is ever covered. Its start, middle and end soon are.
 */
static bool is_overwritten(const struct jl_code_map *map, const struct jl_generated_code *code,
                           uint64_t time)
{
    const uint32_t offsets[] = {0, code->size / 2, code->size - 1};
    for (size_t i = 0; i < JL_COUNT_OF(offsets); i++) {
        struct jl_code_match match = jl_code_map_find(map, code->address + offsets[i], time);
        if (match.code == code || match.is_doubtful)
            return false;
    }
    return true;
}

static bool is_dead_in_dump(const struct jl_generated_code *code, void *context)
{
    const struct eviction *eviction = context;
    return may_go(eviction, code) &&
           is_overwritten(&eviction->generated->dumped_codes, code, eviction->until);
}

/* V8 lists bytecode in its map, all over its heap, and leaves it out of its dump. */
static bool is_data(const struct eviction *eviction, const struct jl_generated_code *code)
{
    return eviction->generated->dumps.count &&
           code->latest < jl_generated_settled_until(eviction->generated) &&
           !jl_mappings_find(eviction->executable, code->address);
}

static bool is_unneeded_in_map(const struct jl_generated_code *code, void *context)
{
    const struct eviction *eviction = context;
    if (!may_go(eviction, code))
        return false;
    const struct jl_generated_code *dumped =
        jl_code_map_find(&eviction->generated->dumped_codes, code->address, eviction->until).code;
    if (dumped && dumped->latest < eviction->until &&
        (dumped->earliest > code->latest ||
         (dumped->address == code->address && dumped->name_hash == code->name_hash)))
        return true;
    return is_data(eviction, code) ||
           is_overwritten(&eviction->generated->map->codes, code, eviction->until);
}

struct kept_parts {
    const struct jl_dump_origin *dump;
    JL_ARRAY(struct jl_file_part) parts;
};

static void leave_in_dump(struct jl_generated_code *code, void *context)
{
    struct kept_parts *kept = context;
    if (code->dump != kept->dump || !code->load_offset)
        return;
    free(code->details);
    code->details = NULL;
    struct jl_file_part part = {code->load_offset, code->load_offset + code->load_size};
    if (code->lines_offset)
        part.start = JL_MIN(part.start, code->lines_offset);
    if (code->unwinding_offset)
        part.start = JL_MIN(part.start, code->unwinding_offset);
    JL_PUSH(&kept->parts, part);
}

static int by_start(const void *left, const void *right)
{
    const struct jl_file_part *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void evict_from_dump(struct jl_jitdump_file *dump)
{
    struct kept_parts kept = {.dump = &dump->origin};
    uint64_t end = dump->file.offset;
    JL_PUSH(&kept.parts, (struct jl_file_part){end - JL_MIN(end, TAIL_KEPT), end});
    jl_code_map_visit(dump->codes, leave_in_dump, &kept);
    qsort(kept.parts.items, kept.parts.count, sizeof *kept.parts.items, by_start);
    jl_jit_file_free_disk_space(&dump->file, kept.parts.items, kept.parts.count);
    free(kept.parts.items);
}

void jl_generated_evict(struct jl_generated *generated, const struct jl_mappings *executable,
                        uint64_t time)
{
    struct eviction eviction = {generated, executable, jl_generated_inherited_until(generated),
                                time};
    jl_generated_prune(generated, time); /* this also drops the remembered matches */
    if (generated->map) {
        jl_code_map_forget(&generated->map->codes, is_unneeded_in_map, &eviction);
        jl_jit_file_free_disk_space(&generated->map->file, NULL, 0);
    }
    jl_code_map_forget(&generated->dumped_codes, is_dead_in_dump, &eviction);
    for (size_t i = 0; i < generated->dumps.count; i++)
        evict_from_dump(generated->dumps.items[i]);
}
