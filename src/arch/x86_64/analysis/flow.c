/*
 * Carries the state from a start to every instruction that it reaches, so data between blocks is
 * never decoded. Where two paths meet with different frames, the likely cause is a call that does
 * not return: that call is marked, and the flow is run again.
 */
#include "arch/x86_64/analysis/flow.h"

#include "arch/x86_64/analysis/boundaries.h"
#include "arch/x86_64/analysis/derive.h"
#include "support/must.h"

enum {
    MAX_RERUNS = 24,
    MAX_CASES = 512,
    NEAR_JUMP = 2048,
    NONE = -1
};

struct node {
    struct jl_x86_instruction instruction;
    uint64_t callee;
    int32_t block;           /* the block that starts here */
    int32_t owner;           /* the block that last ran through here */
    uint32_t pushed, popped; /* for a call: bytes pushed just before it, and taken to be dropped */
    bool never_returns;
};

/* The calls on the way to a point that could be to blame for its state. */
struct suspects {
    int32_t adjacent;       /* nothing but padding lies between */
    int32_t unsettled;      /* rsp has not moved since */
    int32_t shallowest;     /* made with the smallest frame */
    int32_t with_arguments; /* pushed for, and they are still on the stack */
    uint32_t pushed;        /* since rsp last moved in any other way */
    int64_t shallowest_sp;
};

struct block {
    int32_t node;
    bool is_queued;
    struct suspects suspects;
    struct jl_state state;
};

struct rule_count {
    const struct jl_rule *rule;
    uint32_t count;
};

struct jl_flow {
    struct jl_decoder *decoder;
    struct jl_searcher *searcher;
    struct jl_rule_set *rules;
    struct jl_flow_plan plan;
    struct jl_flow_result result;
    JL_ARRAY(struct node) nodes;
    JL_ARRAY(struct block) blocks;
    JL_ARRAY(int32_t) queue;
    struct jl_map node_at; /* counted from 1 */
    struct rule_count body_rules[8];
    bool asks_about_callees, must_rerun, may_rerun;
};

struct jl_flow *jl_flow_create(struct jl_decoder *decoder, struct jl_searcher *searcher,
                               struct jl_rule_set *rules)
{
    return jl_must_copy(&(struct jl_flow){decoder, searcher, rules}, sizeof(struct jl_flow));
}

void jl_flow_destroy(struct jl_flow *flow)
{
    JL_ARRAY_FREE(&flow->nodes);
    JL_ARRAY_FREE(&flow->blocks);
    JL_ARRAY_FREE(&flow->queue);
    jl_map_deinit(&flow->node_at);
    free(flow);
}

static int32_t node_for(struct jl_flow *flow, uint64_t address)
{
    uint64_t number = jl_map_get(&flow->node_at, address);
    if (number)
        return (int32_t)number - 1;
    struct node node = {.block = NONE, .owner = NONE};
    if (flow->nodes.count >= flow->plan.budget ||
        !jl_decode(flow->decoder, address, &node.instruction)) {
        flow->result.is_cut = true;
        return NONE;
    }
    JL_PUSH(&flow->nodes, node);
    JL_MUST(jl_map_put(&flow->node_at, address, flow->nodes.count));
    return (int32_t)flow->nodes.count - 1;
}

static int32_t node_after(struct jl_flow *flow, int32_t at)
{
    uint64_t next = jl_instruction_end(&flow->nodes.items[at].instruction);
    if (next == flow->plan.bounds.end)
        return NONE;
    if ((size_t)at + 1 < flow->nodes.count && flow->nodes.items[at + 1].instruction.address == next)
        return at + 1;
    return node_for(flow, next);
}

static void enqueue(struct jl_flow *flow, int32_t block)
{
    if (!flow->blocks.items[block].is_queued)
        JL_PUSH(&flow->queue, block);
    flow->blocks.items[block].is_queued = true;
}

static bool depths_differ(const struct jl_state *a, const struct jl_state *b)
{
    struct jl_value a_sp = a->registers[JL_X86_RSP], b_sp = b->registers[JL_X86_RSP];
    return !jl_value_equal(a_sp, b_sp) &&
           (jl_is_entry_stack(a_sp) || jl_is_entry_stack(b_sp) || jl_value_same_base(a_sp, b_sp));
}

static bool share_frame_pointer(const struct jl_state *a, const struct jl_state *b)
{
    struct jl_value rbp = a->registers[JL_X86_RBP];
    return jl_value_equal(rbp, jl_value_of(JL_X86_RSP, -8)) &&
           jl_value_equal(rbp, b->registers[JL_X86_RBP]);
}

/* The first remedy is to look into every callee; the second, to mark a call. */
static bool blame(struct jl_flow *flow, int32_t call)
{
    if (!flow->may_rerun || flow->must_rerun)
        return flow->must_rerun;
    if (!flow->asks_about_callees && flow->result.has_calls)
        return flow->asks_about_callees = flow->must_rerun = true;
    if (call == NONE ||
        jl_search_callee(flow->searcher, flow->nodes.items[call].callee).kind == JL_CALLEE_RETURNS)
        return false;
    return flow->nodes.items[call].never_returns = flow->must_rerun = true;
}

/* Where the stack is too deep, a callee that cannot be studied may have dropped its arguments. */
static bool blame_arguments(struct jl_flow *flow, int32_t call, int64_t excess)
{
    if (call == NONE || !flow->may_rerun || !flow->plan.is_generated || excess <= 0)
        return false;
    struct node *node = &flow->nodes.items[call];
    node->popped = (uint32_t)JL_MIN(excess, node->pushed);
    return flow->must_rerun = true;
}

static void resolve_conflict(struct jl_flow *flow, const struct block *block,
                             const struct jl_state *state, const struct suspects *suspects)
{
    bool has_suspect = suspects->adjacent != NONE || block->suspects.adjacent != NONE;
    if (share_frame_pointer(&block->state, state) && (!has_suspect || flow->plan.is_generated))
        return; /* rules do not depend on rsp here */
    int64_t excess =
        block->state.registers[JL_X86_RSP].offset - state->registers[JL_X86_RSP].offset;
    bool is_deeper = excess > 0;
    const struct suspects *deeper = is_deeper ? suspects : &block->suspects;
    const struct suspects *shallower = is_deeper ? &block->suspects : suspects;
    if (blame(flow, deeper->adjacent) ||
        blame_arguments(flow, deeper->with_arguments, is_deeper ? excess : -excess) ||
        blame(flow, shallower->adjacent))
        return;
    if (!flow->plan.is_generated)
        blame(flow, deeper->unsettled);
}

static void arrive(struct jl_flow *flow, int32_t at, const struct jl_state *state,
                   const struct suspects *suspects)
{
    if (at == NONE)
        return;
    struct node *node = &flow->nodes.items[at];
    if (node->block != NONE) {
        struct block *block = &flow->blocks.items[node->block];
        if (depths_differ(&block->state, state))
            resolve_conflict(flow, block, state, suspects);
        if (jl_state_meet(&block->state, state, node->instruction.address))
            enqueue(flow, node->block);
        return;
    }
    JL_MUST(JL_ARRAY_RESERVE(&flow->blocks, 1));
    node->block = (int32_t)flow->blocks.count++;
    struct block *block = &flow->blocks.items[node->block];
    block->node = at;
    block->is_queued = false;
    block->suspects = *suspects;
    jl_state_copy(&block->state, state);
    enqueue(flow, node->block);
    if (node->owner != NONE) /* it splits a block, whose first half must now arrive here too */
        enqueue(flow, node->owner);
}

static bool stays_inside(const struct jl_flow *flow, uint64_t from, uint64_t to,
                         const struct jl_state *state)
{
    const struct jl_flow_plan *plan = &flow->plan;
    if (plan->follows_exits)
        return true;
    if (!jl_range_holds(plan->bounds, to))
        return false;
    bool is_frameless = jl_value_equal(state->registers[JL_X86_RSP], jl_value_of(JL_X86_RSP, 0));
    return plan->is_end_known || !is_frameless || to < from + NEAR_JUMP;
}

static void go_to(struct jl_flow *flow, uint64_t from, uint64_t to, const struct jl_state *state,
                  struct suspects suspects)
{
    suspects.adjacent = NONE;
    if (stays_inside(flow, from, to, state))
        arrive(flow, node_for(flow, to), state, &suspects);
}

static const struct jl_rule *rule_in(struct jl_flow *flow, const struct jl_state *state)
{
    struct jl_rule rule;
    return jl_rule_from_entry(state, flow->plan.prefers_rsp, &rule)
               ? jl_rule_keep(flow->rules, &rule)
               : NULL;
}

static void count_body_rule(struct jl_flow *flow, const struct jl_rule *rule, uint32_t weight)
{
    for (size_t i = 0; rule && i < JL_COUNT_OF(flow->body_rules); i++) {
        struct rule_count *rule_count = &flow->body_rules[i];
        if (!rule_count->rule)
            rule_count->rule = rule;
        if (jl_rules_agree(rule_count->rule, rule)) {
            rule_count->count += weight;
            return;
        }
    }
}

static void note_open_jump(struct jl_flow *flow, const struct jl_state *state)
{
    struct jl_flow_result *result = &flow->result;
    const struct jl_rule *rule = rule_in(flow, state);
    result->has_open_jump = true;
    if (!rule || jl_rule_frame_size(rule) == 8)
        return;
    count_body_rule(flow, rule, 4);
    if (!result->open_rule || jl_rule_frame_size(rule) > jl_rule_frame_size(result->open_rule))
        result->open_rule = rule;
}

static void take_jump(struct jl_flow *flow, const struct jl_x86_instruction *jump,
                      const struct jl_state *state, const struct suspects *suspects)
{
    const struct jl_code_source *source = flow->decoder->source;
    struct jl_value value = jl_state_read(state, &jump->source);
    if (jl_value_equal(value, JL_ENTRY_RETURN_ADDRESS)) {
        flow->result.returns = true;
        return;
    }
    uint64_t destination = jl_value_destination(value, source);
    bool is_tail_call = !flow->plan.is_end_known && !flow->plan.follows_exits &&
                        state->slot_count > 0 && destination > jl_instruction_end(jump) &&
                        jl_value_equal(state->registers[JL_X86_RSP], jl_value_of(JL_X86_RSP, 0));
    if (destination && !is_tail_call)
        go_to(flow, jump->address, destination, state, *suspects);
    if (destination)
        return;
    uint64_t cases[MAX_CASES];
    size_t count = jl_state_cases(state, value, source, cases, MAX_CASES);
    for (size_t i = 0; i < count; i++)
        go_to(flow, jump->address, cases[i], state, *suspects);
    if (value.base == JL_VALUE_TABLE_TARGET) { /* a compiler's switch stays in its function */
        count_body_rule(flow, rule_in(flow, state), 4);
        flow->result.has_loose_switch |=
            !flow->plan.is_end_known || !jl_range_holds(flow->plan.bounds, jump->address);
    } else {
        note_open_jump(flow, state);
    }
}

static void take_return(struct jl_flow *flow, const struct jl_state *state,
                        const struct suspects *suspects)
{
    struct jl_value sp = state->registers[JL_X86_RSP];
    struct jl_value destination = jl_state_load(state, sp);
    if (jl_value_equal(destination, JL_ENTRY_RETURN_ADDRESS)) {
        flow->result.returns = true;
    } else if (jl_is_entry_stack(sp) ? sp.offset != 0 : sp.base == JL_X86_RBP && !sp.loads) {
        bool fell_through = jl_is_entry_stack(sp) && sp.offset == suspects->shallowest_sp;
        if (!blame(flow, fell_through ? suspects->shallowest : NONE) &&
            !blame_arguments(flow, suspects->with_arguments,
                             jl_is_entry_stack(sp) ? -sp.offset : 0))
            flow->result.is_broken = true;
    } else {
        flow->result.has_open_jump = true;
    }
}

/* Runs a call, and says whether it comes back. */
static bool run_call(struct jl_flow *flow, struct node *node, struct jl_state *state)
{
    struct jl_callee callee = {JL_CALLEE_UNKNOWN};
    /* A callee that drops its arguments matters only to a frame that is found by rsp. */
    bool is_by_rbp = jl_value_equal(state->registers[JL_X86_RBP], jl_value_of(JL_X86_RSP, -8));
    if (flow->asks_about_callees ||
        (flow->plan.is_generated && (!is_by_rbp || flow->plan.prefers_rsp)))
        callee = jl_search_callee(flow->searcher, node->callee);
    state->registers[JL_X86_RSP] =
        jl_value_plus(state->registers[JL_X86_RSP], callee.popped + node->popped);
    if (node->never_returns || callee.kind == JL_CALLEE_NEVER_RETURNS)
        return false;
    return flow->plan.is_end_known || callee.kind == JL_CALLEE_RETURNS ||
           !jl_is_function_next(flow->decoder->source, jl_instruction_end(&node->instruction));
}

static void note_call(struct jl_flow *flow, int32_t at, const struct jl_state *state,
                      struct suspects *suspects)
{
    struct jl_value sp = state->registers[JL_X86_RSP];
    flow->result.has_calls = true;
    struct node *node = &flow->nodes.items[at];
    suspects->adjacent = suspects->unsettled = at;
    flow->result.guesses_arguments |= node->popped != 0;
    node->pushed = suspects->pushed;
    suspects->pushed = 0;
    if (node->pushed && !node->popped && flow->asks_about_callees) {
        struct jl_callee callee = jl_search_callee(flow->searcher, node->callee);
        if (callee.kind == JL_CALLEE_UNKNOWN && !callee.popped)
            suspects->with_arguments = at;
    }
    if (!jl_is_entry_stack(sp))
        return;
    /* A compiler leaves rsp misaligned only for a callee that it knows well. */
    if (sp.offset % 16 == 0 &&
        (flow->plan.is_generated ||
         jl_search_callee(flow->searcher, flow->nodes.items[at].callee).kind !=
             JL_CALLEE_RETURNS)) {
        flow->result.has_misaligned_call = true;
        flow->result.is_broken |=
            flow->plan.is_guess && !flow->plan.is_after_fill && !flow->plan.is_generated;
    }
    if (suspects->shallowest == NONE || sp.offset >= suspects->shallowest_sp) {
        suspects->shallowest = at;
        suspects->shallowest_sp = sp.offset;
    }
}

static void note_frame(struct jl_flow_result *result, const struct jl_x86_instruction *instruction,
                       const struct jl_state *state)
{
    struct jl_value sp = state->registers[JL_X86_RSP];
    if (jl_is_entry_stack(sp) && sp.offset < 0)
        result->has_frame = true;
    if (instruction->operation == JL_OP_PUSH && instruction->source.kind == JL_OPERAND_REGISTER &&
        jl_is_callee_saved(instruction->source.base) &&
        jl_value_equal(state->registers[instruction->source.base],
                       jl_value_of(instruction->source.base, 0)))
        result->saves_registers = true;
}

/* Says whether control goes on to the next instruction. */
static bool run_node(struct jl_flow *flow, int32_t at, struct jl_state *state,
                     struct suspects *suspects)
{
    struct jl_x86_instruction instruction = flow->nodes.items[at].instruction;
    if (instruction.operation == JL_OP_CALL)
        flow->nodes.items[at].callee =
            jl_value_destination(jl_state_read(state, &instruction.source), flow->decoder->source);
    jl_state_run(state, &instruction);
    if (instruction.operation != JL_OP_NOP)
        suspects->adjacent = NONE;
    if ((instruction.writes & 1u << JL_X86_RSP) && instruction.operation != JL_OP_CALL) {
        suspects->pushed = instruction.operation == JL_OP_PUSH ? suspects->pushed + 8 : 0;
        suspects->unsettled = NONE;
        note_frame(&flow->result, &instruction, state);
    }
    switch (instruction.operation) {
    case JL_OP_CALL:
        note_call(flow, at, state, suspects);
        return run_call(flow, &flow->nodes.items[at], state);
    case JL_OP_BRANCH: {
        struct jl_value sp = state->registers[JL_X86_RSP];
        uint8_t compared_with = state->compared_with;
        jl_state_branch(state, &instruction, true);
        go_to(flow, instruction.address, (uint64_t)instruction.source.number, state, *suspects);
        state->registers[JL_X86_RSP] = sp;
        state->compared_with = compared_with;
        jl_state_branch(state, &instruction, false);
        return true;
    }
    case JL_OP_JUMP:
        take_jump(flow, &instruction, state, suspects);
        return false;
    case JL_OP_RETURN:
        take_return(flow, state, suspects);
        return false;
    default:
        return instruction.operation != JL_OP_TRAP;
    }
}

static void run_block(struct jl_flow *flow, int32_t number)
{
    struct jl_state state;
    struct block *block = &flow->blocks.items[number];
    struct suspects suspects = block->suspects;
    jl_state_copy(&state, &block->state);
    block->is_queued = false;
    for (int32_t at = block->node; at != NONE && !flow->must_rerun;) {
        flow->nodes.items[at].owner = number;
        if (!run_node(flow, at, &state, &suspects))
            return;
        at = node_after(flow, at);
        if (at != NONE && flow->nodes.items[at].block != NONE) {
            arrive(flow, at, &state, &suspects);
            return;
        }
    }
}

static void run_once(struct jl_flow *flow)
{
    flow->result = (struct jl_flow_result){0};
    memset(flow->body_rules, 0, sizeof flow->body_rules);
    flow->blocks.count = flow->queue.count = 0;
    flow->must_rerun = false;
    for (size_t i = 0; i < flow->nodes.count; i++)
        flow->nodes.items[i].block = flow->nodes.items[i].owner = NONE;

    struct jl_state state;
    jl_state_begin(&state, false);
    if (flow->plan.start_rule && !jl_state_from_rule(flow->plan.start_rule, &state)) {
        flow->result.is_broken = true;
        return;
    }
    arrive(flow, node_for(flow, flow->plan.start), &state,
           &(struct suspects){NONE, NONE, NONE, NONE});
    /* States only ever lose knowledge, so this ends; the limit is for code made to be slow. */
    for (size_t next = 0; next < flow->queue.count && !flow->must_rerun; next++) {
        if (flow->result.is_broken || next > 16 * (size_t)flow->plan.budget) {
            flow->result.is_broken = true;
            return;
        }
        run_block(flow, flow->queue.items[next]);
    }
}

static void measure_extent(struct jl_flow *flow)
{
    struct jl_range extent = {flow->plan.start, flow->plan.start};
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const struct node *node = &flow->nodes.items[i];
        if (node->owner != NONE && jl_range_holds(flow->plan.bounds, node->instruction.address))
            extent.end = JL_MAX(extent.end, jl_instruction_end(&node->instruction));
    }
    flow->result.extent = extent;
}

struct jl_flow_result jl_flow_run(struct jl_flow *flow, const struct jl_flow_plan *plan)
{
    flow->plan = *plan;
    flow->nodes.count = 0;
    flow->asks_about_callees = plan->is_guess || plan->start_rule;
    jl_map_deinit(&flow->node_at);
    for (unsigned run = 0; run == 0 || flow->must_rerun; run++) {
        flow->may_rerun = run < MAX_RERUNS;
        run_once(flow);
    }
    measure_extent(flow);
    return flow->result;
}

bool jl_flow_reached(const struct jl_flow *flow, struct jl_pc pc)
{
    for (unsigned back = pc.is_return; back <= (pc.is_return ? JL_LONGEST_INSTRUCTION : 0);
         back++) {
        uint64_t number = jl_map_get(&flow->node_at, pc.address - back);
        const struct node *node = number ? &flow->nodes.items[number - 1] : NULL;
        if (node && node->owner != NONE && (!pc.is_return || node->instruction.length == back))
            return true;
    }
    return false;
}

/* Joins neighbouring instructions that have the same rule. */
struct row_writer {
    jl_flow_visitor *visit;
    void *context;
    struct jl_range range;
    uint32_t rule_number;
    bool has_hole; /* an instruction that was reached has no rule */
};

static void write_row(struct row_writer *writer, struct jl_range range, uint32_t rule_number)
{
    writer->has_hole |= rule_number == 0;
    if (range.start == writer->range.end && rule_number == writer->rule_number) {
        writer->range.end = range.end;
        return;
    }
    if (writer->range.end && writer->visit)
        writer->visit(writer->context, writer->range, writer->rule_number);
    writer->range = range;
    writer->rule_number = rule_number;
}

static uint32_t rule_number_in(struct jl_flow *flow, const struct jl_state *state, uint32_t *inputs)
{
    struct jl_rule rule;
    *inputs = UINT32_MAX;
    if (!jl_rule_from_entry(state, flow->plan.prefers_rsp, &rule))
        return 0;
    *inputs = jl_rule_inputs(&rule) | 1u << JL_X86_RSP | 1u << JL_X86_RBP;
    return jl_rule_intern(flow->rules, &rule);
}

static void write_block(struct jl_flow *flow, const struct block *block, struct row_writer *writer)
{
    struct jl_state state;
    jl_state_copy(&state, &block->state);
    uint32_t inputs, number = rule_number_in(flow, &state, &inputs);
    for (int32_t at = block->node, owner = flow->nodes.items[at].owner;;) {
        struct node *node = &flow->nodes.items[at];
        const struct jl_x86_instruction *instruction = &node->instruction;
        struct jl_range range = {instruction->address, jl_instruction_end(instruction)};
        struct jl_value sp = state.registers[JL_X86_RSP];
        jl_state_run(&state, instruction);
        if (instruction->operation == JL_OP_CALL) { /* its row serves while the callee runs */
            number = rule_number_in(flow, &state, &inputs);
            count_body_rule(flow, jl_rule_numbered(flow->rules, number), 1);
            run_call(flow, node, &state);
        } else if (instruction->operation == JL_OP_BRANCH) {
            jl_state_branch(&state, instruction, false);
        }
        write_row(writer, range, number);
        if ((instruction->writes & inputs) || !jl_value_equal(sp, state.registers[JL_X86_RSP]) ||
            (instruction->target.kind == JL_OPERAND_MEMORY && !jl_is_entry_stack(sp)) ||
            (instruction->target.kind == JL_OPERAND_MEMORY &&
             instruction->target.base == JL_X86_RSP))
            number = rule_number_in(flow, &state, &inputs);
        at = (int32_t)jl_map_get(&flow->node_at, range.end) - 1;
        if (at == NONE || flow->nodes.items[at].block != NONE ||
            flow->nodes.items[at].owner != owner)
            return;
    }
}

/* Arguments on the stack make some calls deeper; of the frames seen, the smallest is the body. */
static const struct jl_rule *body_rule_of(const struct jl_flow *flow)
{
    const struct rule_count *best = flow->body_rules;
    for (size_t i = 1; i < JL_COUNT_OF(flow->body_rules) && flow->body_rules[i].rule; i++) {
        const struct rule_count *rule_count = &flow->body_rules[i];
        uint32_t size = jl_rule_frame_size(rule_count->rule),
                 best_size = jl_rule_frame_size(best->rule);
        if (rule_count->rule->cfa.loads || best->rule->cfa.loads)
            return NULL;
        bool is_near = size > 16 && best_size > 16;
        if (is_near ? size < best_size : size == 0 || (best_size != 0 && size > best_size))
            best = rule_count;
    }
    return best->rule;
}

const struct jl_rule *jl_flow_rows(struct jl_flow *flow, jl_flow_visitor *visit, void *context)
{
    struct row_writer writer = {visit, context};
    for (size_t i = 0; i < flow->blocks.count; i++)
        if (flow->nodes.items[flow->blocks.items[i].node].owner != NONE)
            write_block(flow, &flow->blocks.items[i], &writer);
    write_row(&writer, (struct jl_range){0}, UINT32_MAX);
    return writer.has_hole ? NULL : body_rule_of(flow);
}

struct row_query {
    uint64_t address;
    uint32_t rule_number;
};

static void match_row(void *context, struct jl_range range, uint32_t rule_number)
{
    struct row_query *query = context;
    if (jl_range_holds(range, query->address))
        query->rule_number = rule_number;
}

const struct jl_rule *jl_flow_rule_at(struct jl_flow *flow, struct jl_pc pc)
{
    struct row_query query = {jl_pc_for_lookup(pc)};
    if (jl_flow_reached(flow, pc))
        jl_flow_rows(flow, match_row, &query);
    return jl_rule_numbered(flow->rules, query.rule_number);
}
