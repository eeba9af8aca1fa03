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
    NOT_IMPLEMENTED = 8,
    MAX_LOOKS = 8,
    NO_METHOD = 4 /* in place of a stamp */
};

struct definition {
    uint64_t type, function, others[2], id;
};

void jl_ruby_plan_method(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                         uint8_t word)
{
    uint8_t type = jl_plan_new_variable(plan);
    struct jl_plan_label again = jl_plan_new_label(plan), done = jl_plan_new_label(plan);
    jl_plan_bind(plan, again);
    jl_plan_note(plan, word, 0, JL_RUBY_SLOT_SIZE);
    jl_plan_pick(plan, type, 0);
    jl_plan_and(plan, type, type, JL_RUBY_INTERNAL_MASK);
    jl_plan_pick(plan, word, offsetof(struct jl_ruby_slot, words));
    jl_plan_jump_if_equal(plan, type, JL_PLAN_ZERO, JL_RUBY_SPECIAL_VARIABLES, again);
    jl_plan_mix(plan, type);
    jl_plan_jump_if_seen(plan, type, done);
    jl_plan_pick(plan, word, offsetof(struct jl_ruby_slot, words[ENTRY_OWNER]));
    jl_ruby_plan_class(layout, plan, word, type);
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
 * An entry may have been freed or moved since the sample. A C method's definition is still its own
 * if that has its name.
 */
static struct jl_ruby_method *read_method(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                          uint64_t address, const struct jl_ruby_slot *entry,
                                          bool is_c_frame)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct definition definition = {0};
    jl_sampled_read(&now, entry->words[ENTRY_DEFINITION], &definition, sizeof definition);
    struct jl_ruby_slot current = jl_ruby_slot(&now, address);
    bool has_stayed =
        jl_ruby_has_type(&current, JL_RUBY_METHOD_ENTRY) && stamp_of(&current) == stamp_of(entry);
    unsigned type = definition.type & TYPE_MASK;
    bool is_c = (type == C_METHOD || type == NOT_IMPLEMENTED) &&
                (has_stayed || (is_c_frame && definition.id == entry->words[ENTRY_CALLED_ID]));
    bool is_from_block = has_stayed && type == FROM_BLOCK;
    char *prefix = jl_ruby_method_prefix(vm, sample, entry->words[ENTRY_OWNER], has_stayed);
    char *name = is_c || is_from_block ? jl_ruby_id_name(vm, definition.id) : jl_must_strdup("");
    struct jl_ruby_method *method = NULL;
    if (prefix && name) {
        size_t size = strlen(prefix) + strlen(name) + 1;
        method = jl_must_alloc(1, sizeof *method + size);
        stpcpy(stpcpy(method->name, prefix), name);
        method->name_hash = jl_hash_bytes(method->name, size);
        method->look_time = vm->host->look_time;
        method->looks_left = prefix[0] ? 0 : MAX_LOOKS;
        method->is_from_block = is_from_block;
        if (is_c)
            describe_c_method(vm, definition.function, method);
    }
    free(prefix);
    free(name);
    return method;
}

static bool is_due_for_a_look(const struct jl_ruby_vm *vm, const struct jl_ruby_method *method)
{
    return !method || (method->looks_left && method->look_time != vm->host->look_time);
}

static struct jl_ruby_method *method_of_entry(struct jl_ruby_vm *vm,
                                              struct jl_sampled_memory *sample, uint64_t address,
                                              const struct jl_ruby_slot *entry, bool is_c_frame)
{
    struct jl_ruby_method *known = jl_script_cache_code(&vm->cache, stamp_of(entry));
    if (!is_due_for_a_look(vm, known))
        return known;
    struct jl_ruby_method *method = read_method(vm, sample, address, entry, is_c_frame);
    if (known &&
        (!method || method->looks_left || (known->base.function && !method->base.function))) {
        free(method);
        known->looks_left--;
        known->look_time = vm->host->look_time;
        return known;
    }
    if (method)
        jl_script_cache_put_code(&vm->cache, stamp_of(entry), &method->base);
    return method;
}

static uint64_t key_of(const struct jl_ruby_iseq *iseq, uint64_t word)
{
    return jl_hash_pair(iseq ? iseq->body : 0, word);
}

/* For an entry that is read late, and may be another. */
static bool is_entry_of(struct jl_ruby_vm *vm, const struct jl_ruby_slot *entry,
                        const struct jl_ruby_iseq *iseq)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct definition definition;
    if (!iseq ||
        !jl_sampled_read(&now, entry->words[ENTRY_DEFINITION], &definition, sizeof definition))
        return false;
    if ((definition.type & TYPE_MASK) == FROM_BLOCK)
        return iseq->is_old;
    const char *space = strrchr(iseq->label, ' ');
    char *name = jl_ruby_id_name(vm, definition.id);
    bool is_same = name && strcmp(name, space ? space + 1 : iseq->label) == 0;
    free(name);
    return is_same;
}

const struct jl_ruby_method *jl_ruby_recall_method(const struct jl_ruby_vm *vm,
                                                   const struct jl_ruby_iseq *iseq, uint64_t word)
{
    const struct jl_ruby_method *method =
        jl_ruby_last_seen(vm, key_of(iseq, word), JL_RUBY_METHOD_RECORD);
    return is_due_for_a_look(vm, method) ? NULL : method;
}

const struct jl_ruby_method *jl_ruby_find_method(struct jl_ruby_vm *vm,
                                                 struct jl_sampled_memory *sample,
                                                 const struct jl_ruby_iseq *iseq, uint64_t word,
                                                 bool *is_unknown)
{
    uint64_t key = key_of(iseq, word);
    struct jl_ruby_slot entry = jl_ruby_slot(sample, word);
    struct jl_ruby_method *method;
    if (jl_ruby_has_type(&entry, JL_RUBY_SPECIAL_VARIABLES)) {
        word = entry.words[0];
        entry = jl_ruby_slot(sample, word);
    }
    if (word && jl_ruby_is_moving(&entry)) { /* or left out, since it has been seen */
        struct jl_sampled_memory now = jl_ruby_memory_now(vm);
        method = jl_ruby_last_seen(vm, key, JL_RUBY_METHOD_RECORD);
        *is_unknown = !method && jl_map_get(&vm->sightings, key) != NO_METHOD;
        if (method ? !is_due_for_a_look(vm, method) : !*is_unknown)
            return method;
        entry = jl_ruby_slot(&now, word);
        if (!jl_ruby_has_type(&entry, JL_RUBY_METHOD_ENTRY) ||
            (method ? stamp_of(&entry) != jl_map_get(&vm->sightings, key)
                    : !is_entry_of(vm, &entry, iseq)))
            return method;
    }
    bool is_entry = jl_ruby_has_type(&entry, JL_RUBY_METHOD_ENTRY);
    method = is_entry ? method_of_entry(vm, sample, word, &entry, !iseq) : NULL;
    jl_ruby_remember(&vm->sightings, key, is_entry ? stamp_of(&entry) : NO_METHOD);
    *is_unknown = is_entry && !method;
    return method;
}
