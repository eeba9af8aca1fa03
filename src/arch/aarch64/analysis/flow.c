#include "arch/aarch64/analysis/flow.h"

#include "arch/aarch64/analysis/derive.h"
#include "support/must.h"

enum {
    STEP = JL_ARM_INSTRUCTION_SIZE,
    MAX_PROBE = 256, /* instructions */
    MAX_SWITCH = 512,
    MAX_NESTING = 3,             /* of switches */
    MAX_PASSES_PER_FUNCTION = 24 /* in all, of which a compiler's code needs a few */
};

struct node {
    struct jl_arm_instruction instruction;
    struct jl_arm_state *state;         /* where a block begins, once it is reached */
    struct jl_arm_state *state_of_jump; /* of one through a register */
    bool begins_block, is_queued;
    uint32_t guess; /* by which it was reached; a later one may not change it */
};

struct resumption {
    size_t at;
    struct jl_arm_state state;
};

/* The states in which blocks that nothing is seen to lead to may run. */
enum seed_kind {
    SEED_IN_FRAME,
    SEED_WITHOUT_FRAME,
    SEED_COUNT
};

struct function_flow {
    struct jl_decoder *decoder;
    struct jl_arm_function function;
    struct node *nodes;
    size_t count, work_left;
    JL_ARRAY(size_t) queue;
    JL_ARRAY(struct resumption) after_calls;
    struct jl_arm_state seeds[SEED_COUNT];
    bool has_seed[SEED_COUNT];
    uint32_t guess; /* 0 while all that is reached is reached from the entry */
    bool has_scratch_fp, is_proven, is_refuted, moves_sp, doubts_sp;
};

/* Past the count if it lies outside. */
static size_t target_of(const struct function_flow *flow, size_t at)
{
    return at + (size_t)(flow->nodes[at].instruction.amount / STEP);
}

static bool uses_fp_as_scratch(struct jl_arm_instruction instruction)
{
    bool sets_fp = instruction.operation != JL_ARM_STORE &&
                   (instruction.first == JL_ARM_FP || instruction.second == JL_ARM_FP);
    return (sets_fp && instruction.base != JL_ARM_SP) || (instruction.writes >> JL_ARM_FP & 1);
}

static void find_blocks(struct function_flow *flow)
{
    for (size_t at = 0; at < flow->count; at++) {
        struct jl_arm_instruction instruction =
            jl_arm_decode(flow->decoder, flow->function.bounds.start + at * STEP);
        flow->nodes[at].instruction = instruction;
        flow->has_scratch_fp |= uses_fp_as_scratch(instruction);
        bool has_target =
            instruction.operation == JL_ARM_BRANCH || instruction.operation == JL_ARM_JUMP;
        if (has_target && target_of(flow, at) < flow->count)
            flow->nodes[target_of(flow, at)].begins_block = true;
        flow->nodes[at + 1].begins_block |= jl_arm_ends_run(instruction);
    }
    flow->nodes[flow->count].begins_block = true;
}

static void keep_state(struct jl_arm_state **place, const struct jl_arm_state *state)
{
    if (!*place)
        *place = jl_must_alloc(1, sizeof *state);
    **place = *state;
}

static void reach(struct function_flow *flow, size_t at, const struct jl_arm_state *state)
{
    if (at >= flow->count)
        return;
    struct node *node = &flow->nodes[at];
    if (!node->state) {
        keep_state(&node->state, state);
        node->guess = flow->guess;
    } else if (node->guess != flow->guess || !jl_arm_merge(node->state, state)) {
        return;
    }
    if (!node->is_queued)
        JL_PUSH(&flow->queue, at);
    node->is_queued = true;
}

static bool can_return(const struct jl_arm_state *state)
{
    bool has_link = jl_arm_slot_with(state, JL_ARM_LR);
    for (unsigned number = 0; number < JL_ARM_SP; number++)
        has_link |= jl_arm_is_first_value(state->values[number], JL_ARM_LR);
    return has_link;
}

static bool is_in_frame(const struct jl_arm_state *state)
{
    struct jl_formula sp = state->values[JL_ARM_SP];
    return jl_arm_is_sum(sp, JL_ARM_SP) && sp.offset[0] < 0;
}

enum state_fit {
    FITS,
    UNTOLD,
    FOREIGN, /* it is some other function's code, or none */
    MISFITS  /* it leaves this function, but not from where the state has the frame */
};

static enum state_fit fit_of_return(const struct jl_arm_state *state, unsigned number)
{
    struct jl_formula link = state->values[number];
    if (jl_arm_is_first_value(link, JL_ARM_LR))
        return is_in_frame(state) ? MISFITS : FITS;
    return link.base == JL_ARM_BASE_STALE ? FOREIGN : MISFITS;
}

static bool begins_other_function(const struct jl_arm_state *state,
                                  struct jl_arm_instruction instruction)
{
    return jl_arm_copies_link(instruction) && state->values[JL_ARM_LR].base == JL_ARM_BASE_STALE;
}

static enum state_fit fit_of_join(const struct jl_arm_state *a, const struct jl_arm_state *b)
{
    struct jl_formula sp = a->values[JL_ARM_SP], other = b->values[JL_ARM_SP];
    if (jl_arm_has_saved_link(a) != jl_arm_has_saved_link(b))
        return FOREIGN;
    return sp.base != JL_ARM_SP || other.base != JL_ARM_SP || jl_arm_is_same(sp, other) ? FITS
                                                                                        : MISFITS;
}

static enum state_fit fit_of_run(struct function_flow *flow, size_t at, struct jl_arm_state *state,
                                 bool *has_called)
{
    for (size_t left = MAX_PROBE; left && flow->work_left; left--, flow->work_left--) {
        if (at >= flow->count)
            return jl_arm_is_first_value(state->values[JL_ARM_LR], JL_ARM_LR) && !is_in_frame(state)
                       ? FITS
                       : UNTOLD;
        const struct node *node = &flow->nodes[at];
        struct jl_arm_instruction instruction = node->instruction;
        if (node->state)
            return fit_of_join(node->state, state);
        if (instruction.operation == JL_ARM_RETURN)
            return fit_of_return(state, instruction.base);
        if (begins_other_function(state, instruction) ||
            (instruction.operation == JL_ARM_CALL && !can_return(state)))
            return FOREIGN;
        if (instruction.operation >= JL_ARM_JUMP_AWAY)
            return UNTOLD;
        *has_called |= instruction.operation == JL_ARM_CALL;
        jl_arm_execute(state, instruction);
        at = instruction.operation == JL_ARM_JUMP ? target_of(flow, at) : at + 1;
    }
    return UNTOLD;
}

/* Whether code that is not surely reached makes sense in a state, going by one way through it. */
static enum state_fit probe(struct function_flow *flow, size_t at, struct jl_arm_state state)
{
    bool has_called = false; /* and that call may never return */
    enum state_fit fit = fit_of_run(flow, at, &state, &has_called);
    return has_called && fit != MISFITS ? FITS : fit;
}

static void add_seed(struct function_flow *flow, const struct jl_arm_state *state)
{
    enum seed_kind kind = jl_arm_has_saved_link(state) ? SEED_IN_FRAME : SEED_WITHOUT_FRAME;
    if (flow->has_seed[kind])
        jl_arm_merge(&flow->seeds[kind], state);
    else
        flow->seeds[kind] = *state;
    flow->has_seed[kind] = true;
    if (kind == SEED_IN_FRAME)
        flow->seeds[kind].values[JL_ARM_LR] = jl_formula_sum(JL_ARM_BASE_STALE, 0);
}

/* Notes what the end of a run says about the entry. */
static void judge_end(struct function_flow *flow, const struct jl_arm_state *state,
                      struct jl_arm_instruction instruction)
{
    if (instruction.operation == JL_ARM_RETURN) {
        enum state_fit fit = fit_of_return(state, instruction.base);
        flow->is_proven |= fit == FITS;
        flow->doubts_sp |= fit == MISFITS;
    } else if (instruction.operation == JL_ARM_CALL) {
        flow->is_refuted |= !can_return(state) && !flow->is_proven;
    }
}

/* A loop that touches each page of a large frame ends when sp has reached its limit. */
static void leave_probing_loop(const struct function_flow *flow, size_t at,
                               struct jl_arm_state *state)
{
    struct jl_arm_instruction branch = flow->nodes[at].instruction;
    struct jl_arm_instruction test = flow->nodes[at - (at > 0)].instruction;
    if (branch.operation == JL_ARM_BRANCH && branch.amount < 0 &&
        test.operation == JL_ARM_COMPARE_SP && test.second != JL_ARM_NONE &&
        jl_arm_is_sum(state->values[test.second], JL_ARM_SP))
        state->values[JL_ARM_SP] = state->values[test.second];
}

static void run_block(struct function_flow *flow, size_t at)
{
    struct jl_arm_state state = *flow->nodes[at].state;
    do {
        struct jl_arm_instruction instruction = flow->nodes[at].instruction;
        flow->work_left -= flow->work_left > 0;
        jl_arm_execute(&state, instruction);
        flow->is_proven |= jl_arm_copies_link(instruction) && jl_arm_has_saved_link(&state);
        if (instruction.operation == JL_ARM_BRANCH || instruction.operation == JL_ARM_JUMP)
            reach(flow, target_of(flow, at), &state);
        leave_probing_loop(flow, at, &state);
        flow->moves_sp |= state.values[JL_ARM_SP].base != JL_ARM_SP;
        if (instruction.operation == JL_ARM_CALL && can_return(&state))
            JL_PUSH(&flow->after_calls, ((struct resumption){at + 1, state}));
        if (!jl_arm_ends_run(instruction))
            continue;
        if (instruction.operation == JL_ARM_JUMP_AWAY)
            keep_state(&flow->nodes[at].state_of_jump, &state);
        if (flow->guess)
            return;
        judge_end(flow, &state, instruction);
        if (instruction.operation == JL_ARM_JUMP_AWAY ||
            (instruction.operation == JL_ARM_CALL && jl_arm_has_saved_link(&state)))
            add_seed(flow, &state);
        return;
    } while (!flow->nodes[++at].begins_block);
    reach(flow, at, &state);
}

/* The ways on from calls come last, so that one which never returns meets code that is known. */
static void run_to_fixpoint(struct function_flow *flow)
{
    while (flow->work_left && (flow->queue.count || flow->after_calls.count)) {
        if (flow->queue.count) {
            size_t at = flow->queue.items[--flow->queue.count];
            flow->nodes[at].is_queued = false;
            run_block(flow, at);
            continue;
        }
        struct resumption next = flow->after_calls.items[--flow->after_calls.count];
        enum state_fit fit = probe(flow, next.at, next.state);
        /* The callee may have dropped its arguments. */
        flow->doubts_sp |= fit == MISFITS && !flow->guess && flow->function.is_generated;
        if (fit == FITS || fit == UNTOLD)
            reach(flow, next.at, &next.state);
    }
}

/* The state in which a block that nothing is seen to lead to most likely runs, or NULL. */
static const struct jl_arm_state *choose_seed(struct function_flow *flow, size_t at)
{
    const struct jl_arm_state *just_before = flow->nodes[at - 1].state_of_jump;
    if (just_before && is_in_frame(just_before) && probe(flow, at, *just_before) <= UNTOLD)
        return just_before;
    for (size_t jump = at, tries = 0;
         jump-- > 0 && at - jump < MAX_SWITCH && tries < MAX_NESTING;) {
        if (!flow->nodes[jump].state_of_jump)
            continue;
        tries++;
        struct jl_arm_state state = *flow->nodes[jump].state_of_jump;
        if (is_in_frame(&state) && fit_of_run(flow, at, &state, &(bool){false}) == FITS)
            return flow->nodes[jump].state_of_jump;
    }
    enum state_fit fits[SEED_COUNT];
    for (size_t kind = 0; kind < SEED_COUNT; kind++)
        fits[kind] = flow->has_seed[kind] ? probe(flow, at, flow->seeds[kind]) : FOREIGN;
    size_t best = fits[SEED_WITHOUT_FRAME] < fits[SEED_IN_FRAME];
    bool is_clear = fits[best] == FITS
                        ? fits[!best] != FITS
                        : fits[best] == UNTOLD && flow->function.extent == JL_ARM_ALONE;
    return is_clear ? &flow->seeds[best] : NULL;
}

/* The cases of a switch and the handlers of exceptions are reached through tables. */
static void seed_unreached_blocks(struct function_flow *flow)
{
    for (size_t at = 1; at < flow->count; at++) {
        bool is_unreached =
            !flow->nodes[at].state && jl_arm_ends_run(flow->nodes[at - 1].instruction);
        const struct jl_arm_state *seed = is_unreached ? choose_seed(flow, at) : NULL;
        if (!seed)
            continue;
        flow->guess++;
        reach(flow, at, seed);
        run_to_fixpoint(flow);
    }
}

struct row_writer {
    struct jl_analysis_cache *cache;
    enum jl_row_kind kind;
    struct jl_range range;
    uint32_t number;
};

static void flush_row(const struct row_writer *writer)
{
    if (writer->number)
        jl_cache_set_rows(writer->cache, writer->kind, writer->range, writer->number);
}

/* x29 outlasts what callees do to sp, but the registers of a sleeping thread do not include it. */
static enum jl_arm_sp_use use_of_sp(const struct function_flow *flow)
{
    if (flow->doubts_sp)
        return JL_ARM_SP_NEVER;
    bool prefers_fp = !flow->has_scratch_fp && (flow->function.is_generated || flow->moves_sp);
    return prefers_fp ? JL_ARM_SP_LAST : JL_ARM_SP_FIRST;
}

static void write_rows(const struct function_flow *flow, struct row_writer writer)
{
    enum jl_arm_sp_use use = use_of_sp(flow);
    struct jl_arm_state state;
    bool is_reached = false;
    for (size_t at = 0; at < flow->count; at++) {
        const struct node *node = &flow->nodes[at];
        uint64_t address = flow->function.bounds.start + at * STEP;
        if (node->begins_block && (is_reached = node->state))
            state = *node->state;
        struct jl_rule rule;
        uint32_t number = is_reached && jl_arm_rule_from_entry(&state, use, &rule)
                              ? jl_rule_intern(jl_cache_rules(writer.cache), &rule)
                              : 0;
        if (number != writer.number) {
            flush_row(&writer);
            writer.range.start = address;
            writer.number = number;
        }
        writer.range.end = address + STEP;
        if (!is_reached)
            continue;
        jl_arm_execute(&state, node->instruction);
        leave_probing_loop(flow, at, &state);
    }
    flush_row(&writer);
}

void jl_arm_follow_function(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                            struct jl_arm_function function)
{
    uint64_t size =
        JL_MIN(function.bounds.end - function.bounds.start, (uint64_t)JL_ARM_MAX_FUNCTION_SIZE);
    struct function_flow flow = {decoder, function, .count = (size_t)size / STEP};
    size_t allowance = flow.work_left = (flow.count + MAX_PROBE) * MAX_PASSES_PER_FUNCTION;
    flow.nodes = jl_must_alloc(flow.count + 1, sizeof *flow.nodes);
    flow.nodes[0].begins_block = true;
    find_blocks(&flow);
    struct jl_arm_state at_entry;
    jl_arm_state_init(&at_entry, true);
    reach(&flow, 0, &at_entry);
    run_to_fixpoint(&flow);
    if (function.extent != JL_ARM_WITH_ANY)
        seed_unreached_blocks(&flow);
    /* Compilers for this CPU keep a function in one piece. */
    bool is_entry = flow.is_proven || (function.extent == JL_ARM_ALONE && !function.is_generated);
    if (flow.work_left && !flow.is_refuted)
        write_rows(&flow, (struct row_writer){cache, is_entry ? JL_ROWS_CERTAIN : JL_ROWS_ASSUMED});
    decoder->decoded += allowance - flow.work_left;
    jl_source_spend(decoder->source, allowance - flow.work_left);
    for (size_t at = 0; at < flow.count; at++) {
        free(flow.nodes[at].state);
        free(flow.nodes[at].state_of_jump);
    }
    free(flow.nodes);
    JL_ARRAY_FREE(&flow.queue);
    JL_ARRAY_FREE(&flow.after_calls);
}
