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
    struct jl_script_cache cache; /* of iseqs and methods, each in one allocation */

    /* The stamp that an address last had. Frames often share an object. */
    struct jl_ruby_sighting {
        uint64_t address, stamp, sample_number;
    } sightings[2048];
    uint64_t sample_number;
    struct jl_map compiled_places; /* from native pcs to bytecode */

    /* Each is 0 until it is first needed. */
    uint64_t symbol_table, symbol_search_time;
    uint64_t path_id, attached_id, vm_pointer; /* for the classes of 3.1 and 3.2 */
};

/* The lowest bit of a stamp says what kind of record it leads to. */
enum jl_ruby_record {
    JL_RUBY_ISEQ_RECORD,
    JL_RUBY_METHOD_RECORD
};

static inline uint64_t jl_ruby_stamp(uint64_t hash, enum jl_ruby_record kind)
{
    return hash << 1 | kind;
}

static inline struct jl_ruby_sighting *jl_ruby_sighting_for(struct jl_ruby_vm *vm, uint64_t address)
{
    return &vm->sightings[jl_hash_word(address) % JL_COUNT_OF(vm->sightings)];
}

static inline void jl_ruby_note_sighting(struct jl_ruby_vm *vm, uint64_t address, uint64_t stamp)
{
    *jl_ruby_sighting_for(vm, address) =
        (struct jl_ruby_sighting){address, stamp, vm->sample_number};
}

/* The record of the object that was last seen at an address, if that was no earlier than a sample.
 */
static inline void *jl_ruby_last_seen(struct jl_ruby_vm *vm, uint64_t address,
                                      enum jl_ruby_record kind, uint64_t sample_number)
{
    const struct jl_ruby_sighting *sighting = jl_ruby_sighting_for(vm, address);
    return sighting->address == address && (sighting->stamp & 1) == kind &&
                   sighting->sample_number >= sample_number
               ? jl_script_cache_code(&vm->cache, sighting->stamp)
               : NULL;
}

static inline struct jl_sampled_memory jl_ruby_memory_now(const struct jl_ruby_vm *vm)
{
    return (struct jl_sampled_memory){.host = vm->host};
}

#endif
