/*
 * Assembles a process's capture plan from parts, one for each runtime. A part is the steps added
 * since the last jl_plan_end_part. Running off a part's end leads into the next part, so a part
 * that is done jumps to a label at its end. No call can fail: a faulty part is dropped when it
 * ends.
 */
#ifndef JL_CAPTURE_PLAN_BUILDER_H
#define JL_CAPTURE_PLAN_BUILDER_H

#include <stdbool.h>
#include <stdint.h>

#include "capture/plan.h"

enum {
    JL_PLAN_MAX_LABELS = 32 /* in one part */
};

struct jl_plan_label {
    unsigned number;
};

/* A zeroed builder is empty. It owns no memory. */
struct jl_plan_builder {
    struct jl_plan plan; /* the parts that were kept; it can be installed at any time */
    unsigned step_count; /* of the plan */

    struct jl_plan_part {
        struct jl_plan_step steps[JL_PLAN_MAX_STEPS]; /* a jump's `next` is its label's number */
        struct {
            bool is_bound;
            uint8_t position;
        } labels[JL_PLAN_MAX_LABELS];
        unsigned step_count, label_count, variable_count;
        bool is_faulty;
    } part; /* private */
};

/* Labels and variables last until their part ends. A variable's first value is undefined. */
struct jl_plan_label jl_plan_new_label(struct jl_plan_builder *builder);
uint8_t jl_plan_new_variable(struct jl_plan_builder *builder);

/* Makes a label stand for the next step. Each label is bound once. */
void jl_plan_bind(struct jl_plan_builder *builder, struct jl_plan_label label);

/* The steps of enum jl_plan_operation. Only the part's own variables may be written. */
void jl_plan_set(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset);
void jl_plan_add(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset);
void jl_plan_subtract(struct jl_plan_builder *builder, uint8_t variable, uint8_t base,
                      int64_t factor);
void jl_plan_and(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, uint64_t mask);
void jl_plan_load(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset);
void jl_plan_pick(struct jl_plan_builder *builder, uint8_t variable, uint32_t at);
void jl_plan_mix(struct jl_plan_builder *builder, uint8_t variable);
void jl_plan_copy(struct jl_plan_builder *builder, uint8_t from, uint8_t base, int64_t offset);
void jl_plan_end_stack(struct jl_plan_builder *builder, uint8_t base, int64_t offset);
void jl_plan_note(struct jl_plan_builder *builder, uint8_t base, int64_t offset, uint32_t size);
/* A note of a header and what follows it, whose size is in a value. */
void jl_plan_note_with_tail(struct jl_plan_builder *builder, uint8_t base, uint32_t header_size,
                            uint8_t tail_size);
void jl_plan_jump_if_below(struct jl_plan_builder *builder, uint8_t value, uint8_t base,
                           int64_t offset, struct jl_plan_label label);
void jl_plan_jump_if_equal(struct jl_plan_builder *builder, uint8_t value, uint8_t base,
                           int64_t offset, struct jl_plan_label label);
void jl_plan_jump_if_seen(struct jl_plan_builder *builder, uint8_t value,
                          struct jl_plan_label label);
void jl_plan_jump_if_repeated(struct jl_plan_builder *builder, uint8_t value,
                              struct jl_plan_label label);
void jl_plan_jump(struct jl_plan_builder *builder, struct jl_plan_label label);

/*
 * Appends the part to the plan. Returns false, and leaves the plan as it was, if the part does not
 * fit, has an unbound label, or broke a rule above.
 */
bool jl_plan_end_part(struct jl_plan_builder *builder);

#endif
