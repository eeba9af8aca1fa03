/* The offsets in CRuby's structures that differ between releases. Ruby exports none. */
#ifndef JL_RUNTIMES_RUBY_LAYOUT_H
#define JL_RUNTIMES_RUBY_LAYOUT_H

#include "runtimes/ops.h"

struct jl_ruby_layout {
    unsigned version;       /* the first release that has this layout: 30400 is 3.4.0 */
    uint32_t frame_size;    /* of a rb_control_frame_t, which ends in jit_return */
    uint32_t machine_stack; /* in a rb_execution_context_t: its start, end and greatest size */
    uint32_t line_table;    /* insns_info, in an iseq's body */
    uint32_t old_flag;      /* of an object that has survived collections */
    uint32_t singleton_flag;
    struct {
        uint32_t context, name;
        uint32_t coroutine; /* set for an M:N thread; 0 before those */
    } thread;
    struct {
        uint32_t identity; /* a pointer to memory of its own, which compaction does not move */
        uint32_t path, attached; /* 0 where they are instance variables */
    } class;
};

enum {
    JL_RUBY_3_2 = 30200
};

/* NULL if this is no Ruby, or with a warning if it is one that cannot be read. */
const struct jl_ruby_layout *jl_ruby_find_layout(const struct jl_runtime_host *host);

#endif
