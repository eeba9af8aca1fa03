#include "runtimes/ruby/methods.h"

#include "runtimes/ruby/classes.h"
#include "runtimes/ruby/symbols.h"

/* The words of an entry after its flags, and the types of its definition. */
enum {
    ENTRY_DEFINITION = 1,
    ENTRY_CALLED_ID = 2,
    ENTRY_OWNER = 3,
    TYPE_MASK = 0xf,
    C_METHOD = 1,
    FROM_BLOCK = 4,
    NOT_IMPLEMENTED = 8
};

struct definition {
    uint64_t type, function, others[2], id;
};

void jl_ruby_plan_method(struct jl_plan_builder *plan, uint8_t word)
{
    uint8_t type = jl_plan_new_variable(plan);
    struct jl_plan_label again = jl_plan_new_label(plan), done = jl_plan_new_label(plan);
    jl_plan_bind(plan, again);
    jl_plan_jump_if_repeated(plan, word, done);
    jl_plan_note(plan, word, 0, JL_RUBY_SLOT_SIZE);
    jl_plan_pick(plan, type, 0);
    jl_plan_and(plan, type, type, JL_RUBY_INTERNAL_MASK);
    jl_plan_pick(plan, word, offsetof(struct jl_ruby_slot, words));
    jl_plan_jump_if_equal(plan, type, JL_PLAN_ZERO, JL_RUBY_SPECIAL_VARIABLES, again);
    jl_plan_bind(plan, done);
}

static uint64_t stamp_of(const struct jl_ruby_slot *entry)
{
    return jl_ruby_stamp(jl_hash_bytes(entry->words, sizeof entry->words), JL_RUBY_METHOD_RECORD);
}

static void describe_c_method(struct jl_ruby_vm *vm, uint64_t address,
                              struct jl_ruby_method *method)
{
    const struct jl_runtime_host *host = vm->host;
    struct jl_range range;
    method->base.function = jl_script_cache_function(&vm->cache, method->name, NULL, 0);
    if (host->function_at(host->context, address, &range)) {
        method->code = range;
        method->is_code_nameless = !host->raw_name_at(host->context, address, &range);
    }
}

/*
 * An entry may have been freed or moved since the sample. It still names its class if that is too
 * old to be another, and a C method's definition is still its own if that has its name.
 */
static struct jl_ruby_method *read_method(struct jl_ruby_vm *vm, uint64_t address,
                                          const struct jl_ruby_slot *entry)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct definition definition = {0};
    uint64_t owner = entry->words[ENTRY_OWNER];
    jl_sampled_read(&now, entry->words[ENTRY_DEFINITION], &definition, sizeof definition);
    unsigned type = definition.type & TYPE_MASK;
    bool is_c = type == C_METHOD || type == NOT_IMPLEMENTED,
         needs_name = is_c || type == FROM_BLOCK;
    char *prefix = jl_ruby_method_prefix(vm, owner);
    char *name = needs_name ? jl_ruby_id_name(vm, definition.id) : NULL;
    struct jl_ruby_slot current = jl_ruby_slot(&now, address);
    bool is_alive = jl_ruby_has_type(&current, JL_RUBY_METHOD_ENTRY) &&
                    current.words[ENTRY_DEFINITION] == entry->words[ENTRY_DEFINITION];
    bool is_known = is_alive ? stamp_of(&current) == stamp_of(entry) && (name || !needs_name)
                             : prefix && (jl_ruby_slot(&now, owner).flags & vm->layout->old_flag);
    bool has_name = name && (is_alive || (is_c && definition.id == entry->words[ENTRY_CALLED_ID]));
    struct jl_ruby_method *method = NULL;
    if (is_known && (has_name || !is_c)) {
        char *text = jl_must_format("%s%s", prefix ? prefix : "", has_name ? name : "");
        size_t size = strlen(text) + 1;
        method = jl_must_alloc(1, sizeof *method + size);
        memcpy(method->name, text, size);
        free(text);
        method->stamp = stamp_of(entry);
        method->is_from_block = is_alive && type == FROM_BLOCK;
        if (is_c)
            describe_c_method(vm, definition.function, method);
    }
    free(prefix);
    free(name);
    return method;
}

const struct jl_ruby_method *jl_ruby_find_method(struct jl_ruby_vm *vm,
                                                 struct jl_sampled_memory *sample, uint64_t word,
                                                 bool *is_unknown)
{
    struct jl_ruby_method *method =
        jl_ruby_last_seen(vm, word, JL_RUBY_METHOD_RECORD, vm->sample_number);
    *is_unknown = false;
    if (method || !word)
        return method;
    struct jl_ruby_slot entry = jl_ruby_slot(sample, word);
    if (jl_ruby_has_type(&entry, JL_RUBY_SPECIAL_VARIABLES)) {
        word = entry.words[0];
        entry = jl_ruby_slot(sample, word);
    }
    if (word && jl_ruby_is_moving(&entry)) {
        method = jl_ruby_last_seen(vm, word, JL_RUBY_METHOD_RECORD, 0);
    } else if (jl_ruby_has_type(&entry, JL_RUBY_METHOD_ENTRY)) {
        uint64_t stamp = stamp_of(&entry);
        method = jl_script_cache_code(&vm->cache, stamp);
        if (!method && (method = read_method(vm, word, &entry)))
            jl_script_cache_put_code(&vm->cache, stamp, &method->base);
        jl_ruby_note_sighting(vm, word, stamp);
    } else {
        return NULL;
    }
    *is_unknown = !method;
    return method;
}
