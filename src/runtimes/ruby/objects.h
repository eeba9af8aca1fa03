/* Reads CRuby's plainest objects. */
#ifndef JL_RUNTIMES_RUBY_OBJECTS_H
#define JL_RUNTIMES_RUBY_OBJECTS_H

#include "runtimes/ruby/layout.h"
#include "runtimes/sampled_memory.h"

/* An object begins with its flags. Those of the VM's internal objects have a second type. */
enum {
    JL_RUBY_TYPE_MASK = 0x1f,
    JL_RUBY_CLASS = 0x02,
    JL_RUBY_MODULE = 0x03,
    JL_RUBY_STRING = 0x05,
    JL_RUBY_ARRAY = 0x07,
    JL_RUBY_MOVED = 0x1e,
    JL_RUBY_INTERNAL_MASK = 0xf01f,
    JL_RUBY_SPECIAL_VARIABLES = 0x201a,
    JL_RUBY_METHOD_ENTRY = 0x601a,
    JL_RUBY_ISEQ = 0x701a,

    JL_RUBY_SLOT_SIZE = 40,  /* no object is smaller */
    JL_RUBY_LAST_SPECIAL = 8 /* false and nil are no greater */
};

struct jl_ruby_slot {
    uint64_t flags, words[4];
};

/* Its flags are 0 if the value is no object, or cannot be read. */
struct jl_ruby_slot jl_ruby_slot(struct jl_sampled_memory *memory, uint64_t value);

static inline bool jl_ruby_has_type(const struct jl_ruby_slot *slot, unsigned type)
{
    return (slot->flags & (type > JL_RUBY_TYPE_MASK ? JL_RUBY_INTERNAL_MASK : JL_RUBY_TYPE_MASK)) ==
           type;
}

/* While the heap is compacted, an object can be on a locked page or have left a forwarding slot. */
static inline bool jl_ruby_is_moving(const struct jl_ruby_slot *slot)
{
    return !slot->flags || jl_ruby_has_type(slot, JL_RUBY_MOVED);
}

/* NULL for what is no string. The caller frees it. */
char *jl_ruby_string(const struct jl_ruby_layout *layout, struct jl_sampled_memory *memory,
                     uint64_t value);

/* 0 for what is no array, or past its end. */
uint64_t jl_ruby_element(const struct jl_ruby_layout *layout, struct jl_sampled_memory *memory,
                         uint64_t array, uint64_t index);

/* Adds steps that note a string, and mix it into a stamp. They change the variable `string`. */
void jl_ruby_plan_string(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                         uint8_t string, uint8_t stamp);

#endif
