#include "capture/plan_builder.h"

#include <string.h>

/* Marks the part as faulty unless a condition holds. Returns whether the part is still sound. */
static bool require(struct jl_plan_part *part, bool condition)
{
    part->is_faulty |= !condition;
    return !part->is_faulty;
}

struct jl_plan_label jl_plan_new_label(struct jl_plan_builder *builder)
{
    struct jl_plan_part *part = &builder->part;
    return (struct jl_plan_label){
        require(part, part->label_count < JL_PLAN_MAX_LABELS) ? part->label_count++ : 0};
}

/* Parts run one after another, so each may use all the variables. */
uint8_t jl_plan_new_variable(struct jl_plan_builder *builder)
{
    struct jl_plan_part *part = &builder->part;
    if (!require(part, JL_PLAN_VARIABLE + part->variable_count < JL_PLAN_VALUE_COUNT))
        return JL_PLAN_ZERO;
    return (uint8_t)(JL_PLAN_VARIABLE + part->variable_count++);
}

void jl_plan_bind(struct jl_plan_builder *builder, struct jl_plan_label label)
{
    struct jl_plan_part *part = &builder->part;
    if (!require(part, label.number < part->label_count && !part->labels[label.number].is_bound))
        return;
    part->labels[label.number].is_bound = true;
    part->labels[label.number].position = (uint8_t)(builder->step_count + part->step_count);
}

static void add_step(struct jl_plan_builder *builder, struct jl_plan_step step)
{
    struct jl_plan_part *part = &builder->part;
    unsigned value_count = JL_PLAN_VARIABLE + part->variable_count;
    bool writes = step.operation < JL_PLAN_COPY;
    if (require(part, builder->step_count + part->step_count < JL_PLAN_MAX_STEPS) &&
        require(part, step.value < value_count && step.base < value_count) &&
        require(part, step.size <= JL_PLAN_MAX_NOTE) &&
        require(part, !writes || step.value >= JL_PLAN_VARIABLE))
        part->steps[part->step_count++] = step;
}

void jl_plan_set(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_SET, variable, base, .offset = offset});
}

void jl_plan_add(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_ADD, variable, base, .offset = offset});
}

void jl_plan_subtract(struct jl_plan_builder *builder, uint8_t variable, uint8_t base,
                      int64_t factor)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_SUBTRACT, variable, base, .offset = factor});
}

void jl_plan_and(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, uint64_t mask)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_AND, variable, base, .offset = (int64_t)mask});
}

void jl_plan_load(struct jl_plan_builder *builder, uint8_t variable, uint8_t base, int64_t offset)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_LOAD, variable, base, .offset = offset});
}

void jl_plan_pick(struct jl_plan_builder *builder, uint8_t variable, uint32_t at)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_PICK, variable, JL_PLAN_ZERO, .offset = at});
}

void jl_plan_mix(struct jl_plan_builder *builder, uint8_t variable)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_MIX, variable, JL_PLAN_ZERO});
}

void jl_plan_copy(struct jl_plan_builder *builder, uint8_t from, uint8_t base, int64_t offset)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_COPY, from, base, .offset = offset});
}

void jl_plan_end_stack(struct jl_plan_builder *builder, uint8_t base, int64_t offset)
{
    add_step(builder,
             (struct jl_plan_step){JL_PLAN_END_STACK, JL_PLAN_ZERO, base, .offset = offset});
}

void jl_plan_note(struct jl_plan_builder *builder, uint8_t base, int64_t offset, uint32_t size)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_NOTE, JL_PLAN_ZERO, base, 0, size, offset});
}

void jl_plan_note_with_tail(struct jl_plan_builder *builder, uint8_t base, uint32_t header_size,
                            uint8_t tail_size)
{
    add_step(builder, (struct jl_plan_step){JL_PLAN_NOTE, tail_size, base, .size = header_size});
}

static void add_jump(struct jl_plan_builder *builder, struct jl_plan_step step,
                     struct jl_plan_label label)
{
    step.next = (uint8_t)label.number;
    if (require(&builder->part, label.number < builder->part.label_count))
        add_step(builder, step);
}

void jl_plan_jump_if_below(struct jl_plan_builder *builder, uint8_t value, uint8_t base,
                           int64_t offset, struct jl_plan_label label)
{
    add_jump(builder, (struct jl_plan_step){JL_PLAN_JUMP_IF_BELOW, value, base, .offset = offset},
             label);
}

void jl_plan_jump_if_equal(struct jl_plan_builder *builder, uint8_t value, uint8_t base,
                           int64_t offset, struct jl_plan_label label)
{
    add_jump(builder, (struct jl_plan_step){JL_PLAN_JUMP_IF_EQUAL, value, base, .offset = offset},
             label);
}

void jl_plan_jump_if_seen(struct jl_plan_builder *builder, uint8_t value,
                          struct jl_plan_label label)
{
    add_jump(builder, (struct jl_plan_step){JL_PLAN_JUMP_IF_SEEN, value, JL_PLAN_ZERO}, label);
}

void jl_plan_jump_if_repeated(struct jl_plan_builder *builder, uint8_t value,
                              struct jl_plan_label label)
{
    add_jump(builder, (struct jl_plan_step){JL_PLAN_JUMP_IF_REPEATED, value, JL_PLAN_ZERO}, label);
}

void jl_plan_jump(struct jl_plan_builder *builder, struct jl_plan_label label)
{
    jl_plan_jump_if_below(builder, JL_PLAN_ZERO, JL_PLAN_ZERO, 1, label);
}

bool jl_plan_end_part(struct jl_plan_builder *builder)
{
    struct jl_plan_part *part = &builder->part;
    for (unsigned i = 0; i < part->label_count; i++)
        require(part, part->labels[i].is_bound);
    bool is_kept = !part->is_faulty;
    /* The steps after the last part stay zero, which is JL_PLAN_END. */
    for (unsigned i = 0; is_kept && i < part->step_count; i++) {
        struct jl_plan_step step = part->steps[i];
        if (step.operation >= JL_PLAN_JUMP_IF_BELOW)
            step.next = part->labels[step.next].position;
        builder->plan.can_end_stack |= step.operation == JL_PLAN_END_STACK;
        builder->plan.steps[builder->step_count++] = step;
    }
    memset(part, 0, sizeof *part);
    return is_kept;
}
