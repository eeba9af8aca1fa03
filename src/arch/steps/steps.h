/*
 * What the unwinder asks a CPU's folder: to check a table against the code, and to step over a
 * frame that has none. Each CPU defines jl_steps_NAME. Only step_by_frame_record is required.
 */
#ifndef JL_ARCH_STEPS_STEPS_H
#define JL_ARCH_STEPS_STEPS_H

#include "target/space_view.h"
#include "unwind/walk.h"

/* One address space, as one unwinder sees it. */
struct jl_stepping {
    struct jl_space_view view;  /* of the sample in hand */
    bool keeps_frame_pointers;  /* a runtime in it does, in the body of all that it generates */
    uint64_t sample_number;     /* from 1 */
    uint64_t extra_work;        /* instructions that analysis may decode for each sample, or 0 */
    struct jl_code_source code; /* which also tells when code has changed */
    struct jl_rule_set *rules;
    void *state; /* the CPU's own; NULL at first */
};

enum jl_return_kind {
    JL_RETURN_PUSHED,        /* by a call */
    JL_RETURN_FROM_SIGNAL,   /* planted by the kernel */
    JL_RETURN_AT_BOTTOM,     /* planted as a coroutine's first frame */
    JL_RETURN_TO_TRAMPOLINE, /* planted, and leads on to somewhere that the stack does not show */
};

/* Rules from machine code. The callbacks are for looking ahead. */
struct jl_analysis_steps {
    bool (*has_code)(struct jl_stepping *stepping, struct jl_pc pc); /* its bytes can be had */
    /* `offered` is the rule that the code's generator gave, or NULL. */
    enum jl_ending (*step)(struct jl_stepping *stepping, struct jl_walk *walk,
                           const struct jl_walk_callbacks *callbacks,
                           const struct jl_rule *offered);
    /* For a frame whose table says that it has no caller, although its code can return. Optional.
     */
    enum jl_ending (*step_past_root)(struct jl_stepping *stepping, struct jl_walk *walk,
                                     const struct jl_walk_callbacks *callbacks);
    /* The last step's rule, if it can be repeated unchecked to the same caller; or NULL. */
    const struct jl_rule *(*settled_rule)(struct jl_stepping *stepping);
    /* Whether a word is the address after a call that can have led to a pc. */
    bool (*may_return_to)(struct jl_stepping *stepping, struct jl_pc pc, uint64_t word);
    /* Narrows a range to the function around an address, or to a run of code that belongs together.
     */
    void (*group)(struct jl_stepping *stepping, uint64_t address, struct jl_range *range);
};

struct jl_cpu_steps {
    int trap_byte;                 /* with which runtimes fill dead code, or -1 */
    unsigned signal_return_length; /* if the pc is past that code while the kernel carries it out */

    void (*forget)(struct jl_stepping *stepping); /* all that the state holds about code */
    void (*destroy)(struct jl_stepping *stepping);

    /* The frame pointer is known. This refuses where it may be an ancestor's. */
    enum jl_ending (*step_by_frame_record)(struct jl_stepping *stepping, struct jl_walk *walk);
    const struct jl_analysis_steps *analysis;

    /* The place is that of the byte before the return address. */
    enum jl_return_kind (*classify_return)(struct jl_stepping *stepping,
                                           const struct jl_place *place, uint64_t address);
    /* Whether the code casts doubt on its rule: it has changed stacks, or returns from a "root". */
    bool (*contradicts_rule)(struct jl_stepping *stepping, const struct jl_place *place,
                             struct jl_pc pc, const struct jl_rule *rule);
    /* Whether these are the registers of a thread that has just been started on a new stack. */
    bool (*is_new_thread)(struct jl_stepping *stepping, const struct jl_registers *registers);

    /* For a pc that was noted before its instruction ran, and registers from after. False if the
     * two cannot be made to agree. */
    bool (*reconcile)(struct jl_stepping *stepping, struct jl_walk *walk);

    /* For programs of the CPU's 32-bit forerunner. */
    enum jl_ending (*walk_compat)(struct jl_stepping *stepping, struct jl_walk *walk,
                                  const struct jl_walk_callbacks *callbacks);
    bool (*compat_lacks_frame_record)(struct jl_stepping *stepping, struct jl_pc pc);
};

#define JL_DECLARE_STEPS(name) extern const struct jl_cpu_steps jl_steps_##name;
JL_EACH_CPU(JL_DECLARE_STEPS)

/* Steps by a rule if that leads to code, and otherwise leaves the walk where it is. */
enum jl_ending jl_step_to_code(const struct jl_space_view *view, struct jl_walk *walk,
                               const struct jl_rule *rule);

#endif
