/* The walk from a sample's registers to its thread's root. It allocates nothing. */
#ifndef JL_UNWIND_WALK_H
#define JL_UNWIND_WALK_H

#include "unwind/rule.h"

struct jl_frame {
    struct jl_pc pc;
    uint64_t sp;
    uint64_t tag;   /* 0, or whatever the callback that stepped over this frame noted about it */
    uint32_t label; /* from the frame's site */
    uint8_t method; /* enum jl_method: how this frame was found */
};

/* What is known about one pc. */
struct jl_site {
    const struct jl_rule *rule; /* NULL: the callbacks' step decides */
    uint32_t label;             /* the callbacks' own; it is copied to the frame */
    bool is_owned;              /* the callbacks' step decides although there is a rule */
    bool is_not_code;           /* a caller cannot be here */
    bool is_planted; /* no call pushed this return address, so its frame is at it, not before it */
};

/* The sites of one walk, innermost first. */
struct jl_trail {
    uint64_t generation;
    size_t count;
    struct jl_trail_mark {
        uint64_t key, sp;
        struct jl_site site;
    } marks[256];
};

struct jl_site_cache {
    struct jl_site_slot {
        uint64_t key; /* the pc's address and kind */
        uint64_t generation;
        struct jl_site site;
    } slots[1 << 16];
    struct jl_trail trails[2]; /* of the last walk, and of the one under way */
    unsigned last_trail;
};

struct jl_walk;

/* Whoever knows the address space. */
struct jl_walk_callbacks {
    void *context;
    /* Fills a zeroed site. Returns whether it holds for as long as the generation stays. */
    bool (*describe)(void *context, struct jl_pc pc, struct jl_site *site);
    /* Steps over the newest frame when its site leaves that open, or gives the ending. May be NULL.
     */
    enum jl_ending (*step)(void *context, struct jl_walk *walk, struct jl_site site);
    struct jl_site_cache *cache; /* zeroed at first; may be NULL */
    uint64_t generation;         /* not 0; names one state of one address space */
};

/* Asks the callbacks, through their cache. */
struct jl_site jl_walk_site(const struct jl_walk_callbacks *callbacks, struct jl_pc pc);

struct jl_walk {
    const struct jl_cpu *cpu;
    const struct jl_memory *memory;
    struct jl_registers registers; /* of the newest frame until it is stepped over */
    struct jl_frame *frames;       /* innermost first */
    size_t count, capacity;
    enum jl_method method;    /* how the registers were found */
    bool has_gap;             /* set by a callback that passed over frames */
    bool is_ending_final;     /* set by a callback that knows better than to try another way */
    uint64_t signature_bits;  /* beyond the CPU's own, where the kernel's addresses are shorter */
    uint64_t thread_pointer;  /* 0: not known */
    uint64_t missing_address; /* after an ending for lack of memory: what could not be read */
};

static inline uint64_t jl_walk_sp(const struct jl_walk *walk)
{
    return walk->registers.value[walk->cpu->sp];
}

/* A return address without its signature. */
static inline uint64_t jl_walk_code_address(const struct jl_walk *walk, uint64_t word)
{
    return word & walk->cpu->code_mask & ~walk->signature_bits;
}

#define JL_LABEL_GAP UINT32_MAX

/* Marks the place of frames that a frame pointer may have passed over. There must be room. */
static inline void jl_walk_add_gap(struct jl_walk *walk)
{
    walk->frames[walk->count++] =
        (struct jl_frame){.label = JL_LABEL_GAP, .method = JL_METHOD_COUNT};
    walk->has_gap = true;
}

/* Adds frames until the walk ends. Fill in cpu, memory, registers, frames and capacity first. */
enum jl_ending jl_walk_run(struct jl_walk *walk, const struct jl_walk_callbacks *callbacks);

/* Turns the registers into the caller's and gives JL_STEPPED, or leaves them and gives the ending.
 */
enum jl_ending jl_walk_step(struct jl_walk *walk, const struct jl_rule *rule);

/* Notes an address that could not be read, and gives the ending that fits it. */
enum jl_ending jl_walk_missed(struct jl_walk *walk, uint64_t address);

#endif
