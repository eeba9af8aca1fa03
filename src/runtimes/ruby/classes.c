#include "runtimes/ruby/classes.h"

#include "runtimes/ruby/symbols.h"

enum {
    WORD = 8,
    MAX_VARIABLES = 256,
    /* 3.1: a class has an extension, with a hash table of its variables. */
    EXTENSION_TABLE = 8,
    EXTENSION_CLASS = 80,
    TABLE_BOUNDS = 32,
    /* 3.2: it has an array of them, and a shape that is a list of their names. */
    SHAPE_ID_SHIFT = 32,
    VM_SHAPES = 376
};

/* An instance variable that is known by its name, until its ID has been met. */
struct variable {
    const char *name;
    uint64_t *id;
};

static bool is_id_of(struct jl_ruby_vm *vm, uint64_t id, struct variable variable)
{
    char *name = *variable.id ? NULL : jl_ruby_id_name(vm, id);
    if (name && strcmp(name, variable.name) == 0)
        *variable.id = id;
    free(name);
    return id && id == *variable.id;
}

static uint64_t value_in_table(struct jl_ruby_vm *vm, const struct jl_ruby_slot *class,
                               struct variable variable)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct {
        uint64_t first, end, entries;
    } table;
    struct {
        uint64_t hash, key, value;
    } entry;
    if (!jl_sampled_read(&now,
                         jl_sampled_word(&now, class->words[2] + EXTENSION_TABLE) + TABLE_BOUNDS,
                         &table, sizeof table))
        return 0;
    for (uint64_t i = table.first; i < table.end && i - table.first < MAX_VARIABLES; i++)
        if (jl_sampled_read(&now, table.entries + i * sizeof entry, &entry, sizeof entry) &&
            entry.hash != UINT64_MAX && is_id_of(vm, entry.key, variable))
            return entry.value;
    return 0;
}

static uint64_t value_by_shape(struct jl_ruby_vm *vm, const struct jl_ruby_slot *class,
                               struct variable variable)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct {
        uint64_t edges, name;
        uint32_t next_index, capacity, type, parent;
    } shape = {.parent = (uint32_t)(class->flags >> SHAPE_ID_SHIFT)};
    if (!vm->vm_pointer)
        vm->vm_pointer = vm->host->find_symbol(vm->host->context, "ruby_current_vm_ptr");
    uint64_t shapes = jl_sampled_word(&now, jl_sampled_word(&now, vm->vm_pointer) + VM_SHAPES);
    for (unsigned i = 0;
         i < MAX_VARIABLES && shape.parent != UINT32_MAX &&
         jl_sampled_read(&now, shapes + shape.parent * sizeof shape, &shape, sizeof shape);
         i++)
        if (shape.name && is_id_of(vm, shape.name, variable))
            return jl_sampled_word(&now, class->words[3] + (uint64_t)(shape.next_index - 1) * WORD);
    return 0;
}

static bool is_class_or_module(const struct jl_ruby_slot *slot)
{
    return jl_ruby_has_type(slot, JL_RUBY_CLASS) || jl_ruby_has_type(slot, JL_RUBY_MODULE);
}

static uint64_t member_of(struct jl_ruby_vm *vm, struct jl_sampled_memory *memory, uint64_t class,
                          const struct jl_ruby_slot *slot, uint32_t offset,
                          struct variable variable)
{
    return offset                              ? jl_sampled_word(memory, class + offset)
           : vm->layout->version < JL_RUBY_3_2 ? value_in_table(vm, slot, variable)
                                               : value_by_shape(vm, slot, variable);
}

/* NULL if something is missing, or is being moved. */
static char *read_prefix(struct jl_ruby_vm *vm, struct jl_sampled_memory *memory, uint64_t class)
{
    const struct jl_ruby_layout *layout = vm->layout;
    struct jl_ruby_slot slot = jl_ruby_slot(memory, class);
    bool is_singleton =
        jl_ruby_has_type(&slot, JL_RUBY_CLASS) && (slot.flags & layout->singleton_flag);
    if (is_singleton) {
        class = member_of(vm, memory, class, &slot, layout->class.attached,
                          (struct variable){"__attached__", &vm->attached_id});
        slot = jl_ruby_slot(memory, class);
    }
    if (!is_class_or_module(&slot))
        return jl_ruby_is_moving(&slot) ? NULL : jl_must_strdup("");
    uint64_t value = member_of(vm, memory, class, &slot, layout->class.path,
                               (struct variable){"__classpath__", &vm->path_id});
    if (!layout->class.path && !vm->path_id)
        return NULL;
    char *path =
        value > JL_RUBY_LAST_SPECIAL ? jl_ruby_string(layout, memory, value) : jl_must_strdup("");
    /* A class within an anonymous one has a path such as "#<Module:0x...>::Foo". */
    char *prefix = !path ? NULL
                   : path[0] && path[0] != '#'
                       ? jl_must_format("%s%c", path, is_singleton ? '.' : '#')
                       : jl_must_strdup("");
    free(path);
    return prefix;
}

/* An old class's prefix is kept, for when it has moved. A young one may soon be replaced. */
struct known_class {
    struct jl_script_code base;
    char prefix[];
};

static uint64_t key_of(uint64_t address, uint64_t identity)
{
    return jl_ruby_stamp(jl_hash_pair(address, identity), JL_RUBY_CLASS_RECORD);
}

static char *read_prefix_late(struct jl_ruby_vm *vm, uint64_t class, uint64_t sampled_identity,
                              bool has_stayed)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    struct jl_ruby_slot slot = jl_ruby_slot(&now, class);
    uint64_t identity = jl_sampled_word(&now, class + vm->layout->class.identity);
    bool is_old = slot.flags & vm->layout->old_flag;
    bool is_alike =
        is_class_or_module(&slot) && (has_stayed || (identity && identity == sampled_identity));
    if (is_alike && !has_stayed && !is_old)
        return NULL;
    char *prefix = is_alike ? read_prefix(vm, &now, class) : NULL;
    uint64_t key = key_of(class, is_alike ? identity : sampled_identity);
    struct known_class *known = jl_script_cache_code(&vm->cache, key);
    if (!prefix)
        return known ? jl_must_strdup(known->prefix) : NULL;
    if (prefix[0] && is_old) {
        known = jl_must_alloc(1, sizeof *known + strlen(prefix) + 1);
        stpcpy(known->prefix, prefix);
        jl_script_cache_put_code(&vm->cache, key, &known->base);
    }
    return prefix;
}

/* In 3.1 a class has a serial number, and its extension leads back to wherever it has moved. */
static uint64_t follow_class(const struct jl_ruby_vm *vm, const struct jl_ruby_slot *sampled)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    if (vm->layout->version >= JL_RUBY_3_2 || !is_class_or_module(sampled))
        return 0;
    uint64_t class = jl_sampled_word(&now, sampled->words[2] + EXTENSION_CLASS);
    struct jl_ruby_slot slot = jl_ruby_slot(&now, class);
    return is_class_or_module(&slot) && slot.words[2] == sampled->words[2] &&
                   slot.words[3] == sampled->words[3]
               ? class
               : 0;
}

char *jl_ruby_method_prefix(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample, uint64_t class,
                            bool has_stayed)
{
    char *prefix = vm->layout->class.path ? read_prefix(vm, sample, class) : NULL;
    if (prefix)
        return prefix;
    struct jl_ruby_slot sampled = jl_ruby_slot(sample, class);
    uint64_t identity = jl_sampled_word(sample, class + vm->layout->class.identity);
    uint64_t current = has_stayed ? class : follow_class(vm, &sampled);
    return read_prefix_late(vm, current ? current : class, identity, current != 0);
}

void jl_ruby_plan_class(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                        uint8_t class, uint8_t scratch)
{
    if (!layout->class.path) {
        jl_plan_note(plan, class, 0, JL_RUBY_SLOT_SIZE);
        return;
    }
    struct jl_plan_label has_path = jl_plan_new_label(plan);
    jl_plan_note(plan, class, 0, layout->class.path + WORD);
    jl_plan_pick(plan, scratch, 0);
    jl_plan_and(plan, scratch, scratch, layout->singleton_flag);
    jl_plan_jump_if_equal(plan, scratch, JL_PLAN_ZERO, 0, has_path);
    jl_plan_pick(plan, class, layout->class.attached);
    jl_plan_note(plan, class, 0, layout->class.path + WORD);
    jl_plan_bind(plan, has_path);
    jl_plan_pick(plan, class, layout->class.path);
    jl_ruby_plan_string(layout, plan, class, scratch);
}
