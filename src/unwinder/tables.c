#include "unwinder/tables.h"

#include "support/must.h"
#include "symbols/jit_object.h"
#include "target/code_details.h"

enum {
    MAX_ENTRY_CODE = 128, /* start-up code runs straight on from the entry point to its call */
    MAX_GENERATED_RULES = 1 << 17
};

static const struct jl_rule *interned(struct jl_tables *tables, const struct jl_rule *rule)
{
    uint32_t number = jl_rule_intern(&tables->rules, rule);
    JL_MUST(number);
    return jl_rule_numbered(&tables->rules, number);
}

void jl_tables_deinit(struct jl_tables *tables)
{
    jl_rule_set_deinit(&tables->rules);
    jl_map_deinit(&tables->generated_rules);
}

const struct jl_rule *jl_root_rule(struct jl_tables *tables)
{
    return interned(tables, &(struct jl_rule){.flags = JL_RULE_ROOT, .method = JL_BY_TABLE});
}

/* The dynamic loader's entry has no CFI, and neither has that of programs not written in C. */
static bool is_entry_code(const struct jl_place *place)
{
    uint64_t entry = jl_image_entry(place->binary->image), start, end;
    if (!entry || place->linked - entry >= MAX_ENTRY_CODE)
        return false;
    struct jl_symbol symbol;
    bool is_function = jl_binary_function_bounds(place->binary, place->linked, &start, &end);
    /* The entry of a library is merely its first function. */
    if (jl_image_symbol_at(place->binary->image, entry, &symbol))
        return strstr(symbol.name, "start") &&
               (!is_function || start == entry || strstr(place->binary->path, "/ld-"));
    return !is_function && strstr(place->binary->path, "/ld-");
}

static const struct jl_rule *signal_return_rule(struct jl_tables *tables,
                                                const struct jl_place *place, uint64_t linked)
{
    struct jl_piece segment;
    struct jl_rule rule;
    if (!jl_image_segment_at(place->binary->image, place->linked, &segment) ||
        !jl_piece_holds(&segment, linked, 1))
        return NULL;
    size_t offset = (size_t)(linked - segment.address);
    return jl_rule_signal_return(tables->cpu, segment.bytes + offset, segment.size - offset, &rule)
               ? interned(tables, &rule)
               : NULL;
}

/* While the kernel returns from a signal, the pc is past the system call, where no table goes. */
static const struct jl_rule *rule_after_signal_return(struct jl_tables *tables,
                                                      const struct jl_place *place)
{
    unsigned length = tables->steps->signal_return_length;
    uint64_t start, end;
    if (!length || (jl_binary_function_bounds(place->binary, place->linked, &start, &end) &&
                    start == place->linked))
        return NULL;
    return signal_return_rule(tables, place, place->linked - length);
}

const struct jl_rule *jl_native_rule(struct jl_tables *tables, const struct jl_place *place,
                                     struct jl_pc pc)
{
    if (place->kind != JL_PLACE_BINARY || !tables->cpu)
        return NULL;
    /* The return from a signal is never inside a frame. */
    uint64_t next = place->linked + pc.is_return;
    const struct jl_rule *rule = jl_binary_rule(place->binary, next);
    bool has_frame = !tables->cpu->has_link_register && rule && (rule->flags & JL_RULE_PLAIN) &&
                     rule->cfa.offset[0] > 8;
    const struct jl_rule *special = has_frame ? NULL : signal_return_rule(tables, place, next);
    if (special)
        return special;

    rule = jl_binary_rule(place->binary, place->linked);
    if (!rule && !pc.is_return)
        rule = rule_after_signal_return(tables, place);
    if (rule || place->binary->is_injected || !is_entry_code(place))
        return rule;
    return jl_root_rule(tables);
}

static bool compile_generated_rule(const struct jl_cpu *cpu, struct jl_generated_code *code,
                                   uint64_t address, struct jl_rule *rule)
{
    struct jl_cursor frames;
    struct jl_cfi cfi = {.cpu = cpu, .method = JL_BY_JIT_TABLE};
    if (code->object)
        return jl_jit_object_rule(code->object, cpu, address, rule);
    if (!jl_code_frames(code, &frames, &cfi.frames.address))
        return false;
    cfi.frames.bytes = frames.data;
    cfi.frames.size = frames.size;

    /* Writers disagree on where the data is taken to lie, but a lone FDE can only mean this code.
     */
    struct jl_fde first, second;
    size_t position = 0;
    if (jl_cfi_next_fde(&cfi, &position, &first) && !jl_cfi_next_fde(&cfi, &position, &second) &&
        (first.start < code->address || first.end > code->address + code->size + 16))
        address += first.start - code->address;
    return jl_cfi_rule_at(&cfi, address, rule) && !(rule->flags & JL_RULE_ROOT);
}

const struct jl_rule *jl_generated_rule(struct jl_tables *tables, struct jl_generated_code *code,
                                        uint64_t address)
{
    if (!code->unwinding_offset && !code->object)
        return NULL;
    uint64_t key = jl_hash_pair(code->serial, address - code->address);
    uint64_t number_plus_one = jl_map_get(&tables->generated_rules, key);
    if (!number_plus_one) {
        struct jl_rule rule;
        if (tables->generated_rules.count == MAX_GENERATED_RULES)
            jl_map_deinit(&tables->generated_rules);
        bool is_found = compile_generated_rule(tables->cpu, code, address, &rule);
        number_plus_one = 1 + (uint64_t)(is_found ? jl_rule_intern(&tables->rules, &rule) : 0);
        JL_MUST(jl_map_put(&tables->generated_rules, key, number_plus_one));
    }
    return jl_rule_numbered(&tables->rules, (uint32_t)(number_plus_one - 1));
}
