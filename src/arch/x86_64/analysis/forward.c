/*
 * Paths are tried in the order of how many calls they cross, because a call that never returns
 * leads a path into the next function. A path that ends at a return gives the rule at its start.
 */
#include "arch/x86_64/analysis/forward.h"

#include "arch/x86_64/analysis/parts.h"
#include "arch/x86_64/registers.h"

enum {
    SEARCH_BUDGET = 24000, /* instructions: unrolled kernels are long */
    CALLEE_BUDGET = 400,
    SECOND_OPINION_BUDGET = 200, /* spent after a likely answer, to find a better or another one */
    MAX_WAITING_PATHS = 256,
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

struct jl_search {
    struct jl_analyser *analyser;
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

void jl_search_destroy(struct jl_search *search)
{
    if (!search)
        return;
    JL_ARRAY_FREE(&search->ready);
    JL_ARRAY_FREE(&search->behind_calls);
    JL_ARRAY_FREE(&search->steps);
    free(search);
}

static void copy_path(struct path *to, const struct path *from)
{
    memcpy(to, from, offsetof(struct path, state));
    jl_state_copy(&to->state, &from->state);
}

static struct path *put_aside(struct jl_search *search, struct path_list *list,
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
static enum jl_trust trust_in_calls(const struct jl_search *search, const struct path *path,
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
static void conclude(struct jl_search *search, const struct path *path,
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
            JL_MIN(search->work_limit, search->analyser->decoder.decoded + SECOND_OPINION_BUDGET);
    jl_answer_add(search->answer, jl_keep_rule(search->analyser, &rule), trust);
}

static void conclude_at_return(struct jl_search *search, const struct path *path,
                               const struct jl_state *state, uint32_t dropped, enum jl_trust trust)
{
    struct jl_rule at_return;
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), &at_return);
    conclude(search, path, state, &at_return, dropped, trust);
}

static bool has_restored_register(const struct jl_state *state)
{
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++) {
        struct jl_value value = state->registers[number];
        struct jl_value sp = state->registers[JL_X86_RSP];
        if (jl_is_callee_saved(number) && value.loads == sp.loads + 1 && value.base == sp.base &&
            value.offset == 0 && (value.loads == 1 ? value.first : value.second) < sp.offset)
            return true;
    }
    return false;
}

static const struct jl_rule *table_rule_at(const struct jl_search *search, uint64_t address)
{
    const struct jl_code_source *source = &search->analyser->source;
    return source->table_rule ? source->table_rule(source->context, address) : NULL;
}

/* A jump to nowhere known is a return, a tail call, or a dispatch within a frame. */
static void conclude_at_open_jump(struct jl_search *search, const struct path *path,
                                  struct jl_value destination)
{
    search->has_loose_end = true;
    const struct jl_rule *hosting = table_rule_at(search, path->address);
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
        !was_popped && (has_restored_register(&path->state) ||
                        (destination.base == JL_VALUE_GLOBAL &&
                         !jl_facts_at(search->analyser, path->address).is_generated));
    conclude_at_return(search, path, &path->state, 0,
                       is_tail_call ? JL_TRUST_LIKELY : JL_TRUST_GUESS);
}

static void jump_to(struct jl_search *search, struct path *path, uint64_t address)
{
    if (!jl_range_holds(search->facts.function, address))
        path->function_end = jl_facts_at(search->analyser, address).function.end;
    else
        path->function_end = search->facts.function.end;
    path->address = address;
}

/* The pointer that native code jumps through may lead to the lazy binder, so it is not followed. */
static uint64_t jump_destination(const struct jl_search *search, const struct path *path,
                                 struct jl_value value)
{
    if (value.base == JL_VALUE_GLOBAL && !search->wants_popped &&
        !jl_facts_at(search->analyser, path->address).is_generated)
        return 0;
    return jl_value_destination(value, &search->analyser->source);
}

/* Whether the instruction before the last one restored a register that a function must preserve. */
static bool ends_epilogue(const struct jl_search *search, const struct path *path)
{
    const struct step *steps = search->steps.items, *jump = &steps[path->last_step];
    if (jump->previous == NO_STEP)
        return false;
    uint32_t writes = steps[jump->previous].writes;
    return (writes & 1u << JL_X86_RSP) && (writes & jl_cpu_for(JL_ARCH_X86_64)->callee_saved) &&
           has_restored_register(&path->state);
}

/* Each of the next four says whether the path goes on. */
static bool take_jump(struct jl_search *search, struct path *path,
                      const struct jl_x86_instruction *jump)
{
    struct jl_value value = jl_state_read(&path->state, &jump->source);
    uint64_t destination = jump_destination(search, path, value);
    if (!destination) {
        uint64_t cases[CASES_TRIED];
        size_t count =
            jl_state_cases(&path->state, value, &search->analyser->source, cases, CASES_TRIED);
        for (size_t i = 0; i < count; i++) {
            struct path *other = put_aside(search, &search->ready, path, cases[i]);
            if (other)
                jump_to(search, other, cases[i]);
        }
        conclude_at_open_jump(search, path, value);
        return false;
    }
    if (!search->wants_popped && search->facts.is_generated && ends_epilogue(search, path))
        conclude_at_return(search, path, &path->state, 0, JL_TRUST_LIKELY);
    jump_to(search, path, destination);
    const struct jl_rule *entered = path->has_met_table ? NULL : table_rule_at(search, destination);
    if (entered && !search->wants_popped) {
        path->has_met_table = true;
        conclude(search, path, &path->state, entered, 0, JL_TRUST_LIKELY);
    }
    return true;
}

/* A loop is run first, to see whether it moves rsp. */
static bool take_branch(struct jl_search *search, struct path *path,
                        const struct jl_x86_instruction *branch)
{
    uint64_t destination = (uint64_t)branch->source.number, next = jl_instruction_end(branch);
    bool takes_it = destination <= branch->address && path->state.compared_with == JL_NO_REGISTER &&
                    branch->address - destination < 128;
    if (path->state.compared_with != JL_NO_REGISTER)
        takes_it = branch->condition == JL_IF_EQUAL;
    struct path *other = put_aside(search, &search->ready, path, takes_it ? next : destination);
    if (other)
        jl_state_branch(&other->state, branch, !takes_it);
    if (other && !takes_it)
        jump_to(search, other, destination);
    jl_state_branch(&path->state, branch, takes_it);
    path->address = takes_it ? destination : next;
    return true;
}

static bool take_return(struct jl_search *search, struct path *path,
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

static bool take_instruction(struct jl_search *search, struct path *path,
                             const struct jl_x86_instruction *instruction)
{
    if (instruction->operation == JL_OP_CALL)
        path->callee = jl_value_destination(jl_state_read(&path->state, &instruction->source),
                                            &search->analyser->source);
    jl_state_run(&path->state, instruction);
    switch (instruction->operation) {
    case JL_OP_TRAP:
        return false;
    case JL_OP_CALL:
        put_aside(search, &search->behind_calls, path, jl_instruction_end(instruction));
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

static void note_used_stack(struct jl_search *search, const struct path *path,
                            const struct jl_x86_instruction *instruction)
{
    struct jl_value sp = path->state.registers[JL_X86_RSP];
    const struct jl_operand *target = &instruction->target;
    if (sp.base != JL_X86_RSP || sp.loads || !jl_range_holds(search->facts.region, path->address))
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

static void note_use_of_rbp(struct jl_search *search, const struct path *path,
                            const struct jl_x86_instruction *instruction)
{
    const struct jl_operand *target = &instruction->target;
    if (instruction->operation == JL_OP_NOP || !is_untouched(path, JL_X86_RBP))
        return;
    search->answer->uses_rbp |= is_through_rbp(target) || is_through_rbp(&instruction->source);
    if (instruction->operation == JL_OP_POP && is_through_rbp(target) && target->number == 8 &&
        is_untouched(path, JL_X86_RSP))
        search->adopts_frame = search->analyser->has_adopting_callees = true;
}

static void add_step(struct jl_search *search, struct path *path,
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

static bool was_visited(struct jl_search *search, const struct path *path)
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

static void follow(struct jl_search *search, struct path *path)
{
    struct jl_analyser *analyser = search->analyser;
    struct jl_x86_instruction instruction;
    do {
        if (path->address == path->function_end || was_visited(search, path))
            return;
        const struct jl_rule *known =
            search->wants_popped ? NULL : jl_table_find(analyser->certain, path->address);
        if (known) {
            jl_refresh(analyser, path->address);
            known = jl_table_find(analyser->certain, path->address);
        }
        if (known) {
            conclude(search, path, &path->state, known, 0, JL_TRUST_CERTAIN);
            return;
        }
        if (analyser->decoder.decoded >= search->work_limit ||
            !jl_decode(&analyser->decoder, path->address, &instruction)) {
            search->has_loose_end = true;
            return;
        }
        add_step(search, path, &instruction);
        note_used_stack(search, path, &instruction);
        note_use_of_rbp(search, path, &instruction);
    } while (take_instruction(search, path, &instruction));
}

static bool cross_call(struct jl_search *search, struct path *path)
{
    uint64_t work = search->analyser->decoder.decoded;
    struct jl_callee callee = jl_callee_at(search->analyser, path->callee);
    if (search->facts.is_generated) /* where giving up early would lose what a callee drops */
        search->work_limit += search->analyser->decoder.decoded - work;
    struct step *call = &search->steps.items[path->last_step];
    call->is_unproven_call = callee.kind != JL_CALLEE_RETURNS;
    path->has_unproven_call |= call->is_unproven_call;
    bool may_adopt = search->analyser->has_adopting_callees && !path->callee;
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
            (path->function_end || !jl_is_function_next(search->analyser, path->address)));
}

static bool is_over(struct jl_search *search)
{
    if (search->analyser->decoder.decoded >= search->work_limit)
        search->has_loose_end = true;
    return jl_answer_trust(search->answer) == JL_TRUST_CERTAIN ||
           search->analyser->decoder.decoded >= search->work_limit;
}

static void run_search(struct jl_search *search, struct path *path)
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

static struct jl_search *search_from(struct jl_analyser *analyser, struct search_plan plan,
                                     struct jl_answer *answer)
{
    struct jl_search **place = &analyser->searches[analyser->search_depth];
    if (!*place)
        *place = jl_must_alloc(1, sizeof **place);
    struct jl_search *search = *place;
    search->analyser = analyser;
    search->facts = jl_facts_at(analyser, jl_pc_for_lookup(plan.pc));
    search->ready.count = search->behind_calls.count = search->steps.count = 0;
    search->work_limit = analyser->decoder.decoded + plan.budget;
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
    analyser->search_depth++;
    run_search(search, &path);
    analyser->search_depth--;
    return search;
}

/* The rule holds along the path up to the first instruction that changes one of its inputs. */
static void keep_rows(struct jl_search *search, const struct jl_rule *rule)
{
    struct step *steps = search->steps.items;
    int32_t first = NO_STEP;
    for (int32_t at = search->certain_step, previous; at != NO_STEP; first = at, at = previous) {
        previous = steps[at].previous;
        steps[at].previous = first; /* the path is turned round */
    }
    uint32_t inputs = jl_rule_inputs(rule), number = jl_rule_intern(search->analyser->rules, rule);
    struct jl_range run = {0};
    for (int32_t at = first; at != NO_STEP && !(steps[at].writes & inputs);
         at = steps[at].previous) {
        if (steps[at].address != run.end) {
            if (run.end)
                jl_set_rows(search->analyser, search->analyser->certain, run, number);
            run.start = steps[at].address;
        }
        run.end = steps[at].address + steps[at].length;
    }
    if (run.end)
        jl_set_rows(search->analyser, search->analyser->certain, run, number);
}

void jl_search_forward(struct jl_analyser *analyser, struct jl_pc pc, uint32_t popped,
                       struct jl_answer *answer)
{
    struct jl_search *search =
        search_from(analyser, (struct search_plan){pc, popped, SEARCH_BUDGET, false}, answer);
    /* Any other base is a passing copy, which other paths to the same code need not have. */
    const struct jl_rule *rule = answer->candidates[0].rule;
    if (search->certain_step != NO_STEP && rule->return_address.base == JL_BASE_CFA &&
        (rule->cfa.base == JL_X86_RSP || rule->cfa.base == JL_X86_RBP))
        keep_rows(search, rule);
}

uint32_t jl_popped_from(struct jl_analyser *analyser, struct jl_pc pc)
{
    struct jl_answer answer = {0};
    return search_from(analyser, (struct search_plan){pc, 0, CALLEE_BUDGET, true}, &answer)->popped;
}

/* Their code is often out of reach, behind a PLT slot that is not bound yet. */
static bool is_known_not_to_return(const char *name)
{
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "_Exit",
                                        "quick_exit",
                                        "pthread_exit",
                                        "longjmp",
                                        "_longjmp",
                                        "siglongjmp",
                                        "__longjmp_chk",
                                        "__assert_fail",
                                        "__stack_chk_fail",
                                        "__chk_fail",
                                        "_Unwind_Resume",
                                        "__cxa_throw",
                                        "__cxa_rethrow",
                                        "__cxa_bad_cast",
                                        "std::terminate",
                                        "__cxa_bad_typeid",
                                        "__cxa_call_unexpected",
                                        "__cxa_throw_bad_array_new_length"};
    size_t length = strcspn(name, "@(");
    for (size_t i = 0; i < JL_COUNT_OF(names); i++)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return true;
    return strncmp(name, "std::__throw_", strlen("std::__throw_")) == 0;
}

static struct jl_callee study_callee(struct jl_analyser *analyser, uint64_t entry)
{
    const char *name = jl_facts_at(analyser, entry).name;
    if (name && is_known_not_to_return(name))
        return (struct jl_callee){JL_CALLEE_NEVER_RETURNS};
    if (analyser->search_depth == JL_SEARCH_DEPTH)
        return (struct jl_callee){JL_CALLEE_UNKNOWN};
    struct jl_answer answer = {0};
    const struct jl_search *search =
        search_from(analyser, (struct search_plan){{entry}, 0, CALLEE_BUDGET, true}, &answer);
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

struct jl_callee jl_callee_at(struct jl_analyser *analyser, uint64_t entry)
{
    if (!entry)
        return (struct jl_callee){JL_CALLEE_UNKNOWN};
    jl_refresh(analyser, entry);
    struct jl_callee *known = jl_memo_find(analyser, JL_MEMO_CALLEE, entry);
    if (known)
        return *known;
    struct jl_callee callee = study_callee(analyser, entry);
    /* At the deepest level there was no room to find out, so a later try may do better. */
    if (callee.kind != JL_CALLEE_UNKNOWN || analyser->search_depth < JL_SEARCH_DEPTH) {
        known = jl_memo_get(analyser, JL_MEMO_CALLEE, entry, sizeof *known);
        *known = callee;
    }
    return callee;
}

bool jl_analyse_forward(const struct jl_code_source *source, struct jl_pc pc, struct jl_rule *rule)
{
    struct jl_rule_set rules = {0};
    struct jl_analyser *analyser = jl_analyser_create(source, &rules);
    struct jl_answer answer = {0};
    search_from(analyser, (struct search_plan){pc, 0, SEARCH_BUDGET, false}, &answer);
    const struct jl_rule *found = jl_answer_rule(&answer);
    if (found)
        jl_rule_copy(rule, found);
    jl_analyser_destroy(analyser);
    jl_rule_set_deinit(&rules);
    return found != NULL;
}
