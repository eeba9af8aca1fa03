/*
 * Paths are tried in the order of how many calls they cross, because a call that never returns
 * leads a path into the next function. A path that ends at a return gives the rule at its start.
 */
#include "arch/x86_64/analysis/search.h"

#include "arch/x86_64/analysis/boundaries.h"
#include "arch/x86_64/analysis/derive.h"
#include "support/must.h"

enum {
    SEARCH_BUDGET = 24000, /* instructions: unrolled kernels are long */
    CALLEE_BUDGET = 400,
    SECOND_OPINION_BUDGET = 200, /* spent after a likely answer, to find a better or another one */
    MAX_WAITING_PATHS = 256,
    MAX_DEPTH = 4, /* a search, and the searches that it starts into callees */
    CASES_TRIED = 4,
    NO_STEP = -1
};

/* An instruction on a path. */
struct step {
    uint64_t address;
    struct jl_value sp; /* before it runs */
    int32_t previous;
    uint16_t writes;
    uint8_t length;
    bool is_unproven_call; /* its callee was not shown to return */
};

struct path {
    uint64_t address;
    uint64_t function_end; /* running into it means that a call did not return; or 0 */
    uint64_t callee;       /* of the call that the path waits behind, if known */
    int32_t last_step;
    bool has_unproven_call, has_met_table;
    struct jl_state state;
};

struct path_list {
    struct path *items;
    size_t count, capacity;
};

struct path_search {
    struct jl_searcher *searcher;
    struct jl_decoder *decoder;
    struct jl_code_facts facts;
    struct path_list ready, behind_calls;
    JL_ARRAY(struct step) steps;
    struct jl_map visited; /* address to step, counted from 1 */
    uint64_t work_limit;
    bool wants_popped;  /* so rows are no short cut */
    bool is_unbalanced; /* some loop moves rsp */
    bool adopts_frame;  /* the return address is moved into a frame record that is there */
    bool has_loose_end; /* some path could not be followed to its end */
    struct jl_answer *answer;
    uint32_t popped;
    int32_t certain_step;
};

struct jl_searcher {
    struct jl_decoder *decoder;
    struct jl_analysis_cache *cache;
    struct jl_rule_set *rules;
    struct path_search searches[MAX_DEPTH];
    unsigned depth;
    bool saw_adoption;
};

struct jl_searcher *jl_searcher_create(struct jl_decoder *decoder, struct jl_analysis_cache *cache)
{
    struct jl_searcher *searcher = jl_must_alloc(1, sizeof *searcher);
    *searcher = (struct jl_searcher){decoder, cache, jl_cache_rules(cache)};
    for (size_t i = 0; i < MAX_DEPTH; i++)
        searcher->searches[i] = (struct path_search){searcher, decoder};
    return searcher;
}

void jl_searcher_destroy(struct jl_searcher *searcher)
{
    for (size_t i = 0; i < MAX_DEPTH; i++) {
        JL_ARRAY_FREE(&searcher->searches[i].ready);
        JL_ARRAY_FREE(&searcher->searches[i].behind_calls);
        JL_ARRAY_FREE(&searcher->searches[i].steps);
    }
    free(searcher);
}

bool jl_searcher_saw_adoption(const struct jl_searcher *searcher)
{
    return searcher->saw_adoption;
}

static void copy_path(struct path *to, const struct path *from)
{
    memcpy(to, from, offsetof(struct path, state));
    jl_state_copy(&to->state, &from->state);
}

static struct path *queue_path(struct path_search *search, struct path_list *list,
                               const struct path *path, uint64_t address)
{
    if (list->count == MAX_WAITING_PATHS) {
        search->has_loose_end = true;
        return NULL;
    }
    JL_MUST(JL_ARRAY_RESERVE(list, 1));
    struct path *copy = &list->items[list->count++];
    copy_path(copy, path);
    copy->address = address;
    return copy;
}

/* Falling from a call into the next function shows as a return with rsp as it was at the call. */
static enum jl_trust trust_in_calls(const struct path_search *search, const struct path *path,
                                    const struct jl_rule *rule)
{
    if (!path->has_unproven_call)
        return JL_TRUST_CERTAIN;
    for (int32_t at = path->last_step; at != NO_STEP; at = search->steps.items[at].previous) {
        const struct step *step = &search->steps.items[at];
        if (!step->is_unproven_call || rule->cfa.loads ||
            !jl_value_same_base(step->sp, jl_value_of(rule->cfa.base, 0)))
            continue;
        int64_t frame_size = rule->cfa.offset[0] - step->sp.offset;
        if (frame_size <= 8 || (frame_size % 16 != 0 && !search->facts.is_generated))
            return JL_TRUST_GUESS;
    }
    return JL_TRUST_LIKELY;
}

/* Ends a path at a point where `later` holds. */
static void conclude(struct path_search *search, const struct path *path,
                     const struct jl_state *state, const struct jl_rule *later, uint32_t dropped,
                     enum jl_trust trust)
{
    struct jl_rule rule;
    struct jl_path_notes notes;
    if (!jl_rule_before_path(state, later, &rule, &notes)) {
        search->has_loose_end = true;
        return;
    }
    enum jl_trust by_calls = trust_in_calls(search, path, &rule);
    trust = JL_MIN(trust, by_calls);
    if (notes.loses_register && !search->wants_popped)
        trust = JL_MIN(trust, JL_TRUST_LIKELY);
    if (search->is_unbalanced && rule.cfa.base == JL_X86_RSP)
        trust = JL_TRUST_GUESS;
    if (trust > jl_answer_trust(search->answer) && (trust > JL_TRUST_GUESS || notes.popped))
        search->popped = notes.popped + dropped;
    if (trust == JL_TRUST_CERTAIN)
        search->certain_step = path->last_step;
    if (trust == JL_TRUST_LIKELY)
        search->work_limit =
            JL_MIN(search->work_limit, search->decoder->decoded + SECOND_OPINION_BUDGET);
    jl_answer_add(search->answer, jl_rule_keep(search->searcher->rules, &rule), trust);
}

static void conclude_at_return(struct path_search *search, const struct path *path,
                               const struct jl_state *state, uint32_t dropped, enum jl_trust trust)
{
    struct jl_rule at_return;
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), &at_return);
    conclude(search, path, state, &at_return, dropped, trust);
}

/* A jump to nowhere known is a return, a tail call, or a dispatch within a frame. */
static void conclude_at_open_jump(struct path_search *search, const struct path *path,
                                  struct jl_value destination)
{
    search->has_loose_end = true;
    const struct jl_rule *hosting = jl_source_table_rule(search->decoder->source, path->address);
    if (hosting) {
        conclude(search, path, &path->state, hosting, 0, JL_TRUST_LIKELY);
        return;
    }
    if (destination.base == JL_VALUE_TABLE_TARGET || destination.base == JL_VALUE_TABLE_WORD)
        return;
    bool is_from_stack = destination.loads == 1 && destination.base == JL_X86_RSP;
    bool is_from_register = destination.loads == 0 && destination.base < JL_X86_GENERAL_COUNT;
    struct jl_value sp = path->state.registers[JL_X86_RSP];
    bool was_popped = is_from_stack && sp.base == JL_X86_RSP && destination.first < sp.offset;
    if (was_popped || (search->facts.is_generated && (is_from_stack || is_from_register))) {
        struct jl_state as_return;
        jl_state_copy(&as_return, &path->state);
        as_return.registers[JL_X86_RSP] = jl_value_plus(sp, -8);
        jl_state_store(&as_return, as_return.registers[JL_X86_RSP], destination, 8);
        conclude_at_return(search, path, &as_return, 0,
                           is_from_stack ? JL_TRUST_LIKELY : JL_TRUST_GUESS);
    }
    bool is_tail_call =
        !was_popped && (jl_state_has_restored(&path->state) ||
                        (destination.base == JL_VALUE_GLOBAL &&
                         !jl_source_facts(search->decoder->source, path->address).is_generated));
    conclude_at_return(search, path, &path->state, 0,
                       is_tail_call ? JL_TRUST_LIKELY : JL_TRUST_GUESS);
}

static void jump_to(struct path_search *search, struct path *path, uint64_t address)
{
    if (!jl_range_holds(search->facts.function, address))
        path->function_end = jl_source_facts(search->decoder->source, address).function.end;
    else
        path->function_end = search->facts.function.end;
    path->address = address;
}

/* The pointer that native code jumps through may lead to the lazy binder, so it is not followed. */
static uint64_t jump_destination(const struct path_search *search, const struct path *path,
                                 struct jl_value value)
{
    if (value.base == JL_VALUE_GLOBAL && !search->wants_popped &&
        !jl_source_facts(search->decoder->source, path->address).is_generated)
        return 0;
    return jl_value_destination(value, search->decoder->source);
}

/* Whether the instruction before the last one restored a register that a function must preserve. */
static bool ends_epilogue(const struct path_search *search, const struct path *path)
{
    const struct step *steps = search->steps.items, *jump = &steps[path->last_step];
    if (jump->previous == NO_STEP)
        return false;
    uint32_t writes = steps[jump->previous].writes;
    return (writes & 1u << JL_X86_RSP) && (writes & jl_cpu_for(JL_ARCH_X86_64)->callee_saved) &&
           jl_state_has_restored(&path->state);
}

/* Each take_ function returns whether the path goes on. */
static bool take_jump(struct path_search *search, struct path *path,
                      const struct jl_x86_instruction *jump)
{
    struct jl_value value = jl_state_read(&path->state, &jump->source);
    uint64_t destination = jump_destination(search, path, value);
    if (!destination) {
        uint64_t cases[CASES_TRIED];
        size_t count =
            jl_state_cases(&path->state, value, search->decoder->source, cases, CASES_TRIED);
        for (size_t i = 0; i < count; i++) {
            struct path *other = queue_path(search, &search->ready, path, cases[i]);
            if (other)
                jump_to(search, other, cases[i]);
        }
        conclude_at_open_jump(search, path, value);
        return false;
    }
    if (!search->wants_popped && search->facts.is_generated && ends_epilogue(search, path))
        conclude_at_return(search, path, &path->state, 0, JL_TRUST_LIKELY);
    jump_to(search, path, destination);
    const struct jl_rule *entered =
        path->has_met_table ? NULL : jl_source_table_rule(search->decoder->source, destination);
    if (entered && !search->wants_popped) {
        path->has_met_table = true;
        conclude(search, path, &path->state, entered, 0, JL_TRUST_LIKELY);
    }
    return true;
}

/* A loop is run first, to see whether it moves rsp. */
static bool take_branch(struct path_search *search, struct path *path,
                        const struct jl_x86_instruction *branch)
{
    uint64_t destination = (uint64_t)branch->source.number, next = jl_instruction_end(branch);
    bool takes_it = destination <= branch->address && path->state.compared_with == JL_NO_REGISTER &&
                    branch->address - destination < 128;
    if (path->state.compared_with != JL_NO_REGISTER)
        takes_it = branch->condition == JL_IF_EQUAL;
    struct path *other = queue_path(search, &search->ready, path, takes_it ? next : destination);
    if (other)
        jl_state_branch(&other->state, branch, !takes_it);
    if (other && !takes_it)
        jump_to(search, other, destination);
    jl_state_branch(&path->state, branch, takes_it);
    path->address = takes_it ? destination : next;
    return true;
}

static bool take_return(struct path_search *search, struct path *path,
                        const struct jl_x86_instruction *instruction)
{
    struct jl_value *sp = &path->state.registers[JL_X86_RSP];
    struct jl_value destination = jl_state_load(&path->state, *sp);
    uint32_t dropped = (uint32_t)instruction->source.number;
    if (destination.base != JL_VALUE_CONSTANT) {
        if (dropped && jl_answer_trust(search->answer) < JL_TRUST_LIKELY)
            search->popped = dropped;
        conclude_at_return(search, path, &path->state, dropped, JL_TRUST_CERTAIN);
        return false;
    }
    *sp = jl_value_plus(*sp, 8 + (int64_t)dropped);
    jump_to(search, path, (uint64_t)destination.offset);
    return true;
}

static bool take_instruction(struct path_search *search, struct path *path,
                             const struct jl_x86_instruction *instruction)
{
    if (instruction->operation == JL_OP_CALL)
        path->callee = jl_value_destination(jl_state_read(&path->state, &instruction->source),
                                            search->decoder->source);
    jl_state_run(&path->state, instruction);
    switch (instruction->operation) {
    case JL_OP_TRAP:
        return false;
    case JL_OP_CALL:
        queue_path(search, &search->behind_calls, path, jl_instruction_end(instruction));
        return false;
    case JL_OP_JUMP:
        return take_jump(search, path, instruction);
    case JL_OP_BRANCH:
        return take_branch(search, path, instruction);
    case JL_OP_RETURN:
        return take_return(search, path, instruction);
    default:
        path->address = jl_instruction_end(instruction);
        return true;
    }
}

static void note_used_stack(struct path_search *search, const struct path *path,
                            const struct jl_x86_instruction *instruction)
{
    struct jl_value sp = path->state.registers[JL_X86_RSP];
    const struct jl_operand *target = &instruction->target;
    if (!jl_is_entry_stack(sp) || !jl_range_holds(search->facts.region, path->address))
        return;
    int64_t used = sp.offset;
    if (target->kind == JL_OPERAND_MEMORY && target->base == JL_X86_RSP &&
        instruction->operation != JL_OP_COMPARE && instruction->operation != JL_OP_NOP)
        used += JL_MAX(target->number + target->size, 0);
    if (used > search->answer->used_stack)
        search->answer->used_stack = (uint32_t)used;
}

static bool is_untouched(const struct path *path, unsigned number)
{
    return jl_value_equal(path->state.registers[number], jl_value_of(number, 0));
}

static bool is_through_rbp(const struct jl_operand *operand)
{
    return operand->kind == JL_OPERAND_MEMORY && operand->base == JL_X86_RBP;
}

static void note_use_of_rbp(struct path_search *search, const struct path *path,
                            const struct jl_x86_instruction *instruction)
{
    const struct jl_operand *target = &instruction->target;
    if (instruction->operation == JL_OP_NOP || !is_untouched(path, JL_X86_RBP))
        return;
    search->answer->uses_fp |= is_through_rbp(target) || is_through_rbp(&instruction->source);
    if (instruction->operation == JL_OP_POP && is_through_rbp(target) && target->number == 8 &&
        is_untouched(path, JL_X86_RSP))
        search->adopts_frame = search->searcher->saw_adoption = true;
}

static void add_step(struct path_search *search, struct path *path,
                     const struct jl_x86_instruction *instruction)
{
    uint16_t writes = instruction->writes;
    /* Once a register is saved, other paths may come to the next instruction with it changed. */
    if (instruction->operation == JL_OP_MOVE && instruction->source.kind == JL_OPERAND_REGISTER &&
        (instruction->target.kind == JL_OPERAND_MEMORY || instruction->source.base == JL_X86_RSP))
        writes |= (uint16_t)(1u << instruction->source.base);
    if (instruction->operation == JL_OP_CALL)
        writes = (uint16_t) ~(jl_cpu_for(JL_ARCH_X86_64)->callee_saved | 1u << JL_X86_RSP);
    JL_PUSH(&search->steps, (struct step){path->address, path->state.registers[JL_X86_RSP],
                                          path->last_step, writes, instruction->length, false});
    path->last_step = (int32_t)search->steps.count - 1;
    JL_MUST(jl_map_put(&search->visited, path->address, search->steps.count));
}

static bool was_visited(struct path_search *search, const struct path *path)
{
    uint64_t number = jl_map_get(&search->visited, path->address);
    if (!number)
        return false;
    struct jl_value then = search->steps.items[number - 1].sp;
    struct jl_value now = path->state.registers[JL_X86_RSP];
    if (!path->has_unproven_call && !jl_value_equal(then, now) &&
        (jl_value_same_base(then, now) || now.base == JL_VALUE_MOVED_STACK))
        search->is_unbalanced = true;
    return true;
}

static void follow(struct path_search *search, struct path *path)
{
    struct jl_analysis_cache *cache = search->searcher->cache;
    struct jl_x86_instruction instruction;
    do {
        if (path->address == path->function_end || was_visited(search, path))
            return;
        const struct jl_rule *known =
            search->wants_popped ? NULL : jl_cache_row(cache, JL_ROWS_CERTAIN, path->address);
        if (known) {
            jl_cache_refresh(cache, path->address);
            known = jl_cache_row(cache, JL_ROWS_CERTAIN, path->address);
        }
        if (known) {
            conclude(search, path, &path->state, known, 0, JL_TRUST_CERTAIN);
            return;
        }
        if (search->decoder->decoded >= search->work_limit ||
            !jl_decode(search->decoder, path->address, &instruction)) {
            search->has_loose_end = true;
            return;
        }
        add_step(search, path, &instruction);
        note_used_stack(search, path, &instruction);
        note_use_of_rbp(search, path, &instruction);
    } while (take_instruction(search, path, &instruction));
}

static bool cross_call(struct path_search *search, struct path *path)
{
    uint64_t work = search->decoder->decoded;
    struct jl_callee callee = jl_search_callee(search->searcher, path->callee);
    if (search->facts.is_generated) /* where giving up early would lose what a callee drops */
        search->work_limit += search->decoder->decoded - work;
    struct step *call = &search->steps.items[path->last_step];
    call->is_unproven_call = callee.kind != JL_CALLEE_RETURNS;
    path->has_unproven_call |= call->is_unproven_call;
    bool may_adopt = search->searcher->saw_adoption && !path->callee;
    if (callee.adopts_frame ||
        (may_adopt && jl_value_equal(path->state.registers[JL_X86_RBP], call->sp))) {
        call->writes |= 1u << JL_X86_RSP | 1u << JL_X86_RBP;
        jl_state_run(&path->state, &(struct jl_x86_instruction){call->address, 1, JL_OP_LEAVE});
        path->state.registers[JL_X86_RSP] = jl_value_plus(path->state.registers[JL_X86_RSP], 8);
        return true;
    }
    if (callee.popped) {
        call->writes |= 1u << JL_X86_RSP;
        path->state.registers[JL_X86_RSP] = jl_value_plus(call->sp, callee.popped);
    }
    return callee.kind == JL_CALLEE_RETURNS ||
           (callee.kind == JL_CALLEE_UNKNOWN &&
            (path->function_end || !jl_is_function_next(search->decoder->source, path->address)));
}

static bool is_over(struct path_search *search)
{
    if (search->decoder->decoded >= search->work_limit)
        search->has_loose_end = true;
    return jl_answer_trust(search->answer) == JL_TRUST_CERTAIN ||
           search->decoder->decoded >= search->work_limit;
}

static void run_search(struct path_search *search, struct path *path)
{
    follow(search, path);
    for (size_t crossed = 0; !is_over(search);) {
        if (search->ready.count) {
            copy_path(path, &search->ready.items[--search->ready.count]);
        } else if (crossed < search->behind_calls.count) {
            copy_path(path, &search->behind_calls.items[crossed++]);
            if (crossed == search->behind_calls.count)
                crossed = search->behind_calls.count = 0;
            if (!cross_call(search, path))
                continue;
        } else {
            break;
        }
        follow(search, path);
    }
    jl_map_deinit(&search->visited);
}

struct search_plan {
    struct jl_pc pc;
    uint32_t popped, budget;
    bool wants_popped;
};

static struct path_search *search_from(struct jl_searcher *searcher, struct search_plan plan,
                                       struct jl_answer *answer)
{
    struct path_search *search = &searcher->searches[searcher->depth];
    search->facts = jl_source_facts(searcher->decoder->source, jl_pc_for_lookup(plan.pc));
    search->ready.count = search->behind_calls.count = search->steps.count = 0;
    search->work_limit = searcher->decoder->decoded + plan.budget;
    search->wants_popped = plan.wants_popped;
    search->is_unbalanced = search->has_loose_end = search->adopts_frame = false;
    search->answer = answer;
    search->popped = 0;
    search->certain_step = NO_STEP;

    struct path path = {plan.pc.address, search->facts.function.end, .last_step = NO_STEP};
    jl_state_begin(&path.state, true);
    if (plan.pc.is_return) {
        /* The call that the frame is in may be one that never returns, like any other. */
        struct jl_x86_instruction call = {plan.pc.address - 1, 1, JL_OP_CALL};
        path.address = call.address;
        add_step(search, &path, &call);
        jl_state_run(&path.state, &call);
        path.address = plan.pc.address;
        path.state.registers[JL_X86_RSP].offset = plan.popped;
        path.has_unproven_call = search->steps.items[0].is_unproven_call = !plan.wants_popped;
        search->steps.items[0].writes |= (uint16_t)(plan.popped ? 1u << JL_X86_RSP : 0);
    }
    searcher->depth++;
    run_search(search, &path);
    searcher->depth--;
    return search;
}

/* The rule holds along the path up to the first instruction that changes one of its inputs. */
static void keep_rows(struct path_search *search, const struct jl_rule *rule)
{
    struct step *steps = search->steps.items;
    int32_t first = NO_STEP;
    for (int32_t at = search->certain_step, previous; at != NO_STEP; first = at, at = previous) {
        previous = steps[at].previous;
        steps[at].previous = first; /* the path is turned round */
    }
    uint32_t inputs = jl_rule_inputs(rule), number = jl_rule_intern(search->searcher->rules, rule);
    struct jl_range run = {0};
    for (int32_t at = first; at != NO_STEP && !(steps[at].writes & inputs);
         at = steps[at].previous) {
        if (steps[at].address != run.end) {
            if (run.end)
                jl_cache_set_rows(search->searcher->cache, JL_ROWS_CERTAIN, run, number);
            run.start = steps[at].address;
        }
        run.end = steps[at].address + steps[at].length;
    }
    if (run.end)
        jl_cache_set_rows(search->searcher->cache, JL_ROWS_CERTAIN, run, number);
}

void jl_search_forward(struct jl_searcher *searcher, struct jl_pc pc, uint32_t popped,
                       struct jl_answer *answer)
{
    struct path_search *search =
        search_from(searcher, (struct search_plan){pc, popped, SEARCH_BUDGET, false}, answer);
    /* Any other base is a passing copy, which other paths to the same code need not have. */
    const struct jl_rule *rule = answer->candidates[0].rule;
    if (search->certain_step != NO_STEP && rule->return_address.base == JL_BASE_CFA &&
        (rule->cfa.base == JL_X86_RSP || rule->cfa.base == JL_X86_RBP))
        keep_rows(search, rule);
}

void jl_search_once(struct jl_searcher *searcher, struct jl_pc pc, struct jl_answer *answer)
{
    search_from(searcher, (struct search_plan){pc, 0, SEARCH_BUDGET, false}, answer);
}

uint32_t jl_search_popped(struct jl_searcher *searcher, struct jl_pc pc)
{
    struct jl_answer answer = {0};
    return search_from(searcher, (struct search_plan){pc, 0, CALLEE_BUDGET, true}, &answer)->popped;
}

static struct jl_callee analyse_callee(struct jl_searcher *searcher, uint64_t entry)
{
    const char *name = jl_source_facts(searcher->decoder->source, entry).name;
    if (name && jl_is_noreturn_name(name))
        return (struct jl_callee){JL_CALLEE_NEVER_RETURNS};
    if (searcher->depth == MAX_DEPTH)
        return (struct jl_callee){JL_CALLEE_UNKNOWN};
    struct jl_answer answer = {0};
    const struct path_search *search =
        search_from(searcher, (struct search_plan){{entry}, 0, CALLEE_BUDGET, true}, &answer);
    const struct jl_candidate *best = answer.candidates;
    if (search->adopts_frame)
        return (struct jl_callee){JL_CALLEE_UNKNOWN, .adopts_frame = true};
    struct jl_callee callee = {JL_CALLEE_UNKNOWN, search->popped};
    if (answer.count == 0 && !search->has_loose_end)
        callee.kind = JL_CALLEE_NEVER_RETURNS;
    else if (best->trust == JL_TRUST_CERTAIN && jl_rule_frame_size(best->rule) == 8)
        callee.kind = JL_CALLEE_RETURNS;
    return callee;
}

struct jl_callee jl_search_callee(struct jl_searcher *searcher, uint64_t entry)
{
    if (!entry)
        return (struct jl_callee){JL_CALLEE_UNKNOWN};
    jl_cache_refresh(searcher->cache, entry);
    struct jl_callee *known =
        jl_cache_find(searcher->cache, JL_CACHED_CALLEE, (struct jl_pc){entry});
    if (known)
        return *known;
    struct jl_callee callee = analyse_callee(searcher, entry);
    /* At the deepest level there was no room to find out, so a later try may do better. */
    if (callee.kind != JL_CALLEE_UNKNOWN || searcher->depth < MAX_DEPTH) {
        known =
            jl_cache_get(searcher->cache, JL_CACHED_CALLEE, (struct jl_pc){entry}, sizeof *known);
        *known = callee;
    }
    return callee;
}
