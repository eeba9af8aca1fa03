#include "target/binary.h"

#include "support/must.h"

#define GO_RULE_REACH UINT64_C(4096)

enum {
    MAX_GO_FRAME = 1 << 30
};

void jl_binary_destroy(struct jl_binary *binary, struct jl_file_budget *budget)
{
    jl_mapped_file_deinit(&binary->file, budget);
    jl_table_destroy(binary->eh_table);
    jl_table_destroy(binary->debug_table);
    jl_table_destroy(binary->go_table);
    jl_image_destroy(binary->image);
    jl_root_release(binary->root);
    free(binary->path);
    free(binary);
}

struct jl_build_id jl_binary_build_id(const struct jl_binary *binary)
{
    struct jl_build_id id = binary->build_id;
    const unsigned char *bytes;
    size_t size = binary->image ? jl_image_build_id(binary->image, &bytes) : 0;
    if (size) {
        id.size = (uint8_t)JL_MIN(size, sizeof id.bytes);
        memcpy(id.bytes, bytes, id.size);
    }
    return id;
}

static struct jl_table *table_over(const struct jl_binary *binary, struct jl_cfi *cfi)
{
    cfi->cpu = jl_cpu_for(jl_image_arch(binary->image));
    cfi->method = binary->is_injected ? JL_BY_JIT_TABLE : JL_BY_TABLE;
    if (!cfi->cpu)
        return NULL;
    struct jl_table *table = jl_table_create(binary->rules, cfi);
    JL_MUST(table);
    return table;
}

void jl_binary_load_tables(struct jl_binary *binary)
{
    struct jl_cfi cfi = {0};
    if (jl_image_eh_frame(binary->image, &cfi.frames, &cfi.header))
        binary->eh_table = table_over(binary, &cfi);
}

bool jl_binary_is_intact(struct jl_binary *binary, struct jl_host *host)
{
    binary->checked_batch = host->batch;
    if (binary->state != JL_BINARY_READY || binary->finding != JL_FILE_FOUND)
        return binary->state == JL_BINARY_READY;
    if (!jl_image_is_overwritten(binary->image) &&
        (binary->file.copied_bytes ||
         !jl_mapped_file_is_overwritten(&binary->file, binary->root, binary->path)))
        return true;
    binary->state = JL_BINARY_MISSING;
    jl_host_warn(host,
                 "%s or its debug file was written over, so some of its frames have no names or "
                 "lines",
                 binary->path);
    return false;
}

enum jl_text_match jl_binary_compare(const struct jl_binary *binary, struct jl_live_memory *memory,
                                     uint64_t bias, uint64_t start, uint64_t end)
{
    enum {
        SPOT_SIZE = 512,
        SPOT_COUNT = 8,
        BYTES_PER_DIFFERENCE = 8 /* probes and patches change a few */
    };
    size_t compared = 0, different = 0;
    bool was_read = false;
    uint64_t stride = JL_MAX((end - start) / SPOT_COUNT, (uint64_t)SPOT_SIZE);
    for (uint64_t at = start; at < end; at += JL_MIN(stride, end - at)) {
        unsigned char live[SPOT_SIZE];
        struct jl_piece file;
        if (!jl_image_segment_at(binary->image, at - bias, &file))
            continue;
        size_t skipped = at - bias - file.address;
        size_t size = JL_MIN(JL_MIN(end - at, sizeof live), file.size - skipped);
        if (!jl_live_memory_read(memory, at, live, size))
            continue;
        was_read = true;
        /* Zeros are alike everywhere, and may be where the copying has yet to come. */
        for (size_t i = 0; i < size; i++) {
            compared += live[i] != 0;
            different += live[i] && live[i] != file.bytes[skipped + i];
        }
    }
    if (!compared)
        return was_read ? JL_BYTES_BLANK : JL_BYTES_UNKNOWN;
    return different * BYTES_PER_DIFFERENCE <= compared ? JL_BYTES_MATCH : JL_BYTES_DIFFER;
}

/* The rules that Go's linker would have put in .debug_frame, which it makes from the same table. */
static const struct jl_rule *go_rule(struct jl_binary *binary, uint64_t linked)
{
    const struct jl_rule *known = binary->go_table ? jl_table_find(binary->go_table, linked) : NULL;
    const struct jl_cpu *cpu = jl_cpu_for(jl_image_arch(binary->image));
    struct jl_go_frame frame;
    if (known || !cpu || !jl_image_go_frame_at(binary->image, linked, &frame) ||
        frame.size > MAX_GO_FRAME)
        return known;
    struct jl_rule rule;
    jl_rule_at_entry(cpu, &rule);
    rule.method = JL_BY_TABLE;
    rule.cfa.offset[0] += frame.size;
    if (cpu->has_link_register && frame.size)
        rule.return_address = jl_formula_slot(0, JL_BASE_CFA, -frame.size);
    if (cpu->has_link_register && frame.is_outermost)
        rule.flags |= JL_RULE_ROOT;
    if (!binary->go_table)
        binary->go_table = jl_table_create(binary->rules, NULL);
    uint32_t number = jl_rule_intern(binary->rules, &rule);
    JL_MUST(binary->go_table && number &&
            jl_table_set(binary->go_table, JL_MAX(frame.start, linked & -GO_RULE_REACH),
                         JL_MIN(frame.end, (linked | (GO_RULE_REACH - 1)) + 1), number));
    return jl_rule_numbered(binary->rules, number);
}

const struct jl_rule *jl_binary_rule(struct jl_binary *binary, uint64_t linked)
{
    const struct jl_rule *rule = binary->eh_table ? jl_table_find(binary->eh_table, linked) : NULL;
    if (rule)
        return rule;
    struct jl_cfi cfi = {.is_debug_frame = true};
    if (!binary->has_tried_debug_frame && jl_image_debug_frame(binary->image, &cfi.frames))
        binary->debug_table = table_over(binary, &cfi);
    binary->has_tried_debug_frame = true;
    rule = binary->debug_table ? jl_table_find(binary->debug_table, linked) : NULL;
    return rule ? rule : go_rule(binary, linked);
}

bool jl_binary_function_bounds(struct jl_binary *binary, uint64_t linked, uint64_t *start,
                               uint64_t *end)
{
    struct jl_symbol symbol;
    if (jl_image_symbol_at(binary->image, linked, &symbol)) {
        *start = symbol.start;
        *end = symbol.start + symbol.size;
        return true;
    }
    struct jl_piece segment = {linked, 1, NULL};
    jl_image_segment_at(binary->image, linked, &segment);
    *start = segment.address;
    *end = segment.address + segment.size;
    struct jl_table *const tables[] = {binary->eh_table, binary->debug_table};
    for (size_t i = 0; i < JL_COUNT_OF(tables); i++) {
        uint64_t low = 0, high = UINT64_MAX;
        bool is_covered = tables[i] && jl_table_bounds(tables[i], linked, &low, &high);
        *start = is_covered ? low : JL_MAX(*start, low);
        *end = is_covered ? high : JL_MIN(*end, high);
        if (is_covered)
            return true;
    }
    return false;
}
