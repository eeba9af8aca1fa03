/* One process's Ruby, and what has been learned of it. */
#ifndef JL_RUNTIMES_RUBY_VM_H
#define JL_RUNTIMES_RUBY_VM_H

#include "runtimes/ruby/binary.h"
#include "runtimes/ruby/objects.h"
#include "runtimes/script_cache.h"

struct jl_ruby_vm {
    const struct jl_runtime_host *host;
    const struct jl_ruby_layout *layout;
    const struct jl_ruby_cpu *cpu;
    struct jl_ruby_binary binary;
    struct jl_script_cache cache; /* of iseqs, methods and classes, each in one allocation */

    struct jl_map sightings;       /* the last stamp of an object, for samples that leave it out */
    struct jl_map compiled_places; /* from native pcs to bytecode */

    /* Each is 0 until it is first needed. */
    uint64_t symbol_table, symbol_search_time;
    uint64_t path_id, attached_id, vm_pointer; /* for the classes of 3.1 and 3.2 */
};

/* A stamp is never 0. Its two lowest bits say what kind of record it leads to. */
enum jl_ruby_record {
    JL_RUBY_ISEQ_RECORD = 1,
    JL_RUBY_METHOD_RECORD,
    JL_RUBY_CLASS_RECORD
};

static inline uint64_t jl_ruby_stamp(uint64_t hash, enum jl_ruby_record kind)
{
    return hash << 2 | kind;
}

/* For the maps above, whose entries can all be found again. */
static inline void jl_ruby_remember(struct jl_map *map, uint64_t key, uint64_t value)
{
    if (map->count == 1 << 16)
        jl_map_deinit(map);
    JL_MUST(jl_map_put(map, key, value));
}

static inline void *jl_ruby_last_seen(const struct jl_ruby_vm *vm, uint64_t key,
                                      enum jl_ruby_record kind)
{
    uint64_t stamp = jl_map_get(&vm->sightings, key);
    return (stamp & 3) == kind ? jl_script_cache_code(&vm->cache, stamp) : NULL;
}

static inline struct jl_sampled_memory jl_ruby_memory_now(const struct jl_ruby_vm *vm)
{
    return (struct jl_sampled_memory){.host = vm->host};
}

#endif
