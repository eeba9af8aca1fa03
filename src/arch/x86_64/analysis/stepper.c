#include "arch/x86_64/analysis/switches.h"
#include "arch/x86_64/analysis/trial.h"
#include "arch/x86_64/registers.h"

enum {
    WORK_PER_SAMPLE = 600, /* instructions: a ceiling, far above what a warm cache needs */
    TRIALS_PER_SAMPLE = 96,
    ENOUGH_CONFIRMATIONS = 3,
    RECHECK_PERIOD = 64
};

void jl_stepper_begin_sample(struct jl_analyser *analyser)
{
    if (!analyser->trials)
        analyser->trials = jl_must_alloc(1, sizeof *analyser->trials);
    analyser->trials->sample++;
    analyser->trials->left = TRIALS_PER_SAMPLE;
    jl_analyser_grant(analyser, WORK_PER_SAMPLE);
}

bool jl_stepper_is_looking_ahead(const struct jl_analyser *analyser)
{
    return analyser->trials && analyser->trials->depth > 0;
}

const struct jl_rule *jl_stepper_settled_rule(const struct jl_analyser *analyser)
{
    return analyser->trials->settled_rule;
}

bool jl_stepper_has_code(struct jl_analyser *analyser, struct jl_pc pc)
{
    uint64_t address = jl_pc_for_lookup(pc);
    const struct jl_answer *known =
        jl_memo_find(analyser, pc.is_return ? JL_MEMO_RETURN_ANSWER : JL_MEMO_ANSWER, address);
    if (known && known->count)
        return true;
    unsigned char byte;
    jl_refresh(analyser, address);
    return analyser->source.read(analyser->source.context, address, &byte, 1) == 1;
}

bool jl_stepper_may_return_to(struct jl_analyser *analyser, struct jl_pc pc, uint64_t word)
{
    const struct jl_rule *host;
    return jl_link_between(analyser, jl_call_site_at(analyser, word), pc, &host) != JL_LINK_REFUTED;
}

static enum jl_link link_of(const struct jl_question *question, const struct jl_trial *trial)
{
    const struct jl_rule *host;
    return jl_link_between(question->analyser, trial->site, question->walk->registers.pc, &host);
}

static bool lacks_memory(enum jl_ending ending)
{
    return ending == JL_END_COPY_RAN_OUT || ending == JL_END_OTHER_STACK ||
           ending == JL_END_NO_STACK;
}

static enum jl_ending give_up(const struct jl_question *question, const struct jl_trial *trial)
{
    question->walk->missing_address = trial->caller.missing_address;
    return trial->ending == JL_STEPPED ? JL_END_CHECK_FAILED : trial->ending;
}

/* Accepts a step that rests on the code alone, and not on what else this stack holds. */
static enum jl_ending settle(const struct jl_question *question, const struct jl_trial *trial)
{
    jl_trial_accept(question, trial);
    if (trial->rule->method != JL_BY_LEARNED_SIZE)
        question->analyser->trials->settled_rule = trial->rule;
    return JL_STEPPED;
}

/* Begins a trial, by way of rsp if the rule needs a register that is lost. */
static bool begin_either_way(const struct jl_question *question, const struct jl_rule *rule,
                             struct jl_trial *trial)
{
    if (jl_trial_begin(question, rule, trial))
        return true;
    if (trial->ending != JL_END_NO_RULE)
        return false;
    rule = jl_analyser_rule_by_rsp(question->analyser, question->walk->registers.pc);
    return rule && jl_trial_begin(question, rule, trial);
}

static bool may_be_newer_than_sample(const struct jl_question *question)
{
    const struct jl_code_source *source = &question->analyser->source;
    return source->may_be_newer &&
           source->may_be_newer(source->context, jl_pc_for_lookup(question->walk->registers.pc));
}

/* A rule is only as certain as the bytes that it came from. */
static enum jl_ending step_if_stack_agrees(const struct jl_question *question,
                                           struct jl_trial *trial)
{
    if (link_of(question, trial) == JL_LINK_REFUTED)
        return JL_END_CHECK_FAILED;
    if (jl_stepper_is_looking_ahead(question->analyser))
        return jl_trial_accept(question, trial); /* the outer look-ahead is its test */
    jl_trial_look_ahead(question, trial, true);
    return trial->verdict == JL_VERDICT_REFUTED ? JL_END_CHECK_FAILED
                                                : jl_trial_accept(question, trial);
}

/* Runtimes replace return addresses, so one with no call before it stands if it leads to the root.
 */
static enum jl_ending step_by_certain_rule(const struct jl_question *question,
                                           const struct jl_rule *rule)
{
    struct jl_trial trial;
    if (!begin_either_way(question, rule, &trial))
        return give_up(question, &trial);
    if (trial.site->kind != JL_SITE_NO_CALL)
        return may_be_newer_than_sample(question) ? step_if_stack_agrees(question, &trial)
                                                  : settle(question, &trial);
    jl_trial_look_ahead(question, &trial, false);
    return trial.verdict == JL_VERDICT_ROOTED ? jl_trial_accept(question, &trial)
                                              : JL_END_CHECK_FAILED;
}

static bool step_as_before(const struct jl_question *question, struct jl_history *history)
{
    struct jl_trial trial;
    if (history->confirmations < ENOUGH_CONFIRMATIONS || history->has_varied ||
        ++history->uses % RECHECK_PERIOD == 0 || !jl_trial_begin(question, history->rule, &trial) ||
        link_of(question, &trial) == JL_LINK_REFUTED)
        return false;
    settle(question, &trial);
    return true;
}

/* The candidates that pass the checks which need no look-ahead, each leading somewhere else. */
struct field {
    struct jl_trial trials[JL_MAX_CANDIDATES];
    enum jl_link links[JL_MAX_CANDIDATES];
    size_t count;
    enum jl_trust trust;
    enum jl_ending ending; /* why the most trusted one failed, if it did */
};

/* Where a trial read its return address, or 0 if that was not one plain load. */
static uint64_t return_slot(const struct jl_question *question, const struct jl_trial *trial)
{
    const struct jl_formula *formula = &trial->rule->return_address;
    if (formula->loads != 1 || formula->base > JL_BASE_CFA)
        return 0;
    uint64_t base = formula->base == JL_BASE_CFA ? jl_walk_sp(&trial->caller)
                                                 : question->walk->registers.value[formula->base];
    return base + (uint64_t)(int64_t)formula->offset[0];
}

/*
 * Of two trials that find the same caller, the one that knows more of its registers is kept. If
 * they differ in rsp alone, one has already dropped the arguments, which the caller has yet to see.
 */
static void enter_field(const struct jl_question *question, struct field *field,
                        const struct jl_trial *trial)
{
    const struct jl_registers *found = &trial->caller.registers;
    uint64_t sp = jl_walk_sp(&trial->caller), slot = return_slot(question, trial);
    for (size_t i = 0; i < field->count; i++) {
        const struct jl_walk *known = &field->trials[i].caller;
        bool is_same_sp = jl_walk_sp(known) == sp;
        if (known->registers.pc.address != found->pc.address ||
            (!is_same_sp && (!slot || slot != return_slot(question, &field->trials[i]))))
            continue;
        if (is_same_sp ? found->known & ~known->registers.known : sp == slot + sizeof slot)
            field->trials[i] = *trial;
        return;
    }
    field->count++;
}

/* A guessed frame size has to hold its own against the rest of the stack, so learning judges it. */
static void gather(const struct jl_question *question, const struct jl_answer *answer,
                   enum jl_trust trust, struct field *field)
{
    field->count = 0;
    field->trust = trust;
    for (size_t i = 0; i < answer->count; i++) {
        const struct jl_candidate *candidate = &answer->candidates[i];
        struct jl_trial *trial = &field->trials[field->count];
        if (candidate->trust != trust ||
            (trust == JL_TRUST_GUESS && jl_rule_frame_size(candidate->rule)))
            continue;
        if (!begin_either_way(question, candidate->rule, trial)) {
            if (i == 0 && trust == JL_TRUST_LIKELY)
                field->ending = give_up(question, trial);
            continue;
        }
        field->links[field->count] = link_of(question, trial);
        if (field->links[field->count] != JL_LINK_REFUTED)
            enter_field(question, field, trial);
        else if (i == 0 && trust == JL_TRUST_LIKELY)
            field->ending = JL_END_CHECK_FAILED;
    }
}

/* Code that handles an error may return from its caller too. That path shows an ancestor. */
static bool is_ancestor_of_rival(const struct field *field, const struct jl_trial *trial)
{
    for (size_t i = 0; i < field->count; i++)
        if (field->trials[i].verdict >= JL_VERDICT_PLAUSIBLE &&
            field->trials[i].chain[0] == jl_walk_sp(&trial->caller))
            return true;
    return false;
}

/* The one best trial. NULL if none survives, or if two do equally well, which `is_tie` tells. */
static const struct jl_trial *choose(const struct jl_question *question, struct field *field,
                                     bool *is_tie)
{
    const struct jl_trial *best = NULL;
    unsigned best_grade = 0;
    for (size_t i = 0; i < field->count; i++)
        jl_trial_look_ahead(question, &field->trials[i], field->count > 1);
    for (size_t i = 0; i < field->count; i++) {
        const struct jl_trial *trial = &field->trials[i];
        bool is_reached = field->links[i] == JL_LINK_REACHES;
        if (field->trust == JL_TRUST_LIKELY && !is_reached && is_ancestor_of_rival(field, trial))
            continue;
        unsigned grade = trial->verdict == JL_VERDICT_REFUTED && !is_reached
                             ? 0
                             : 1 + trial->verdict + (is_reached ? JL_VERDICT_ROOTED : 0);
        if (grade > best_grade)
            best = trial;
        if (grade > 0 && grade >= best_grade)
            *is_tie = grade == best_grade;
        best_grade = JL_MAX(best_grade, grade);
    }
    return *is_tie ? NULL : best;
}

static enum jl_ending step_by_candidates(const struct jl_question *question,
                                         const struct jl_answer *answer, struct jl_history *history,
                                         bool *is_tie)
{
    struct field field;
    field.ending = JL_END_NO_RULE;
    for (enum jl_trust trust = JL_TRUST_LIKELY; trust >= JL_TRUST_GUESS; trust--) {
        gather(question, answer, trust, &field);
        if (field.count == 1 && jl_stepper_is_looking_ahead(question->analyser))
            return jl_trial_accept(question, field.trials); /* the outer look-ahead is its test */
        const struct jl_trial *best = choose(question, &field, is_tie);
        if (*is_tie)
            return JL_END_NO_RULE;
        if (best && best->verdict >= JL_VERDICT_PLAUSIBLE)
            jl_history_confirm(history, best->rule);
        if (best)
            return jl_trial_accept(question, best);
        if (lacks_memory(field.ending))
            return field.ending;
    }
    return field.ending;
}

static bool step_as_offered(const struct jl_question *question, const struct jl_rule *offered)
{
    struct jl_trial trial;
    if (!offered || !jl_trial_begin(question, offered, &trial) ||
        (trial.site->kind == JL_SITE_NO_CALL && !(offered->flags & JL_RULE_SIGNAL)))
        return false;
    if (question->walk->registers.pc.is_return)
        settle(question, &trial);
    else
        jl_trial_accept(question, &trial);
    return true;
}

/* A record that is built for a callee holds an old return address until the callee completes it. */
static bool may_be_building_record(const struct jl_question *question)
{
    const struct jl_registers *registers = &question->walk->registers;
    return question->analyser->has_adopting_callees && !registers->pc.is_return &&
           registers->value[JL_X86_RBP] == registers->value[JL_X86_RSP];
}

static const struct jl_answer *answer_to(const struct jl_question *question)
{
    const struct jl_walk *walk = question->walk;
    return jl_analyser_answer(question->analyser, walk->registers.pc,
                              walk->count > 1 ? &walk->frames[walk->count - 2].pc : NULL);
}

/*
 * On a moved stack the caller is at no fixed distance from rsp. What lies there is left over from
 * earlier use, and may well lead to a root.
 */
static struct jl_answer without_frame_sizes(const struct jl_answer *answer)
{
    struct jl_answer rest = *answer;
    rest.count = 0;
    for (size_t i = 0; i < answer->count; i++)
        if (!jl_rule_frame_size(answer->candidates[i].rule))
            rest.candidates[rest.count++] = answer->candidates[i];
    return rest;
}

static enum jl_ending step_by_inference(const struct jl_question *question,
                                        const struct jl_rule *offered)
{
    struct jl_analyser *analyser = question->analyser;
    struct jl_pc pc = question->walk->registers.pc;
    const struct jl_answer *answer = answer_to(question);
    /* The second half of a context switch does return through the stack that it moved to. */
    bool is_returning = !pc.is_return && jl_answer_trust(answer) == JL_TRUST_CERTAIN;
    bool has_moved = !is_returning && (answer->count || jl_has_credit(analyser)) &&
                     jl_is_on_moved_stack(analyser, pc);
    struct jl_answer filtered;
    if (has_moved) {
        if (pc.is_return && jl_ends_thread(analyser, pc.address))
            return JL_END_ROOT;
        filtered = without_frame_sizes(answer);
        answer = &filtered;
    }
    if (jl_answer_trust(answer) == JL_TRUST_CERTAIN) {
        enum jl_ending ending = step_by_certain_rule(question, answer->candidates[0].rule);
        return ending != JL_STEPPED && step_as_offered(question, offered) ? JL_STEPPED : ending;
    }
    if (may_be_building_record(question))
        return JL_END_NO_RULE;
    /* What a sample of the code that was there before shows must not be kept for this code. */
    struct jl_history passing = {0}, *history = &passing;
    if (!may_be_newer_than_sample(question))
        history = jl_memo_get(analyser, pc.is_return ? JL_MEMO_RETURN_HISTORY : JL_MEMO_HISTORY,
                              jl_pc_for_lookup(pc), sizeof *history);
    if (step_as_before(question, history))
        return JL_STEPPED;
    bool is_tie = false;
    enum jl_ending ending = step_by_candidates(question, answer, history, &is_tie);
    if (ending == JL_STEPPED || step_as_offered(question, offered))
        return JL_STEPPED;
    if (is_tie || lacks_memory(ending) || (!has_moved && !jl_has_credit(analyser)))
        return ending;
    if (jl_step_by_learning(question, answer, history, !has_moved) == JL_STEPPED)
        return JL_STEPPED;
    return has_moved ? JL_END_STACK_SWITCH : ending;
}

enum jl_ending jl_stepper_step_past_root(struct jl_analyser *analyser, struct jl_walk *walk,
                                         const struct jl_walk_callbacks *callbacks)
{
    struct jl_question question = {analyser, walk, callbacks};
    if (jl_is_on_moved_stack(analyser, walk->registers.pc))
        return step_by_inference(&question, NULL);
    const struct jl_rule *rule = jl_answer_rule(answer_to(&question));
    struct jl_trial trial;
    if (!rule || !begin_either_way(&question, rule, &trial) ||
        link_of(&question, &trial) == JL_LINK_REFUTED)
        return JL_END_ROOT;
    return jl_trial_accept(&question, &trial);
}

bool jl_stepper_follows_call(struct jl_analyser *analyser, uint64_t address)
{
    return jl_call_site_at(analyser, address)->kind == JL_SITE_CALL;
}

enum jl_ending jl_stepper_step(struct jl_analyser *analyser, struct jl_walk *walk,
                               const struct jl_walk_callbacks *callbacks,
                               const struct jl_rule *offered)
{
    struct jl_question question = {analyser, walk, callbacks};
    struct jl_pc pc = walk->registers.pc;
    if (pc.is_return && jl_call_site_at(analyser, pc.address)->is_root)
        return JL_END_ROOT;
    if (!offered)
        return step_by_inference(&question, NULL);
    if ((pc.is_return || (offered->flags & JL_RULE_SIGNAL)) && step_as_offered(&question, offered))
        return JL_STEPPED;

    /* Where both find the same caller, the generator gets the credit. */
    struct jl_walk by_table = *walk;
    enum jl_ending ending = step_by_inference(&question, offered);
    if (ending == JL_STEPPED && jl_walk_step(&by_table, offered) == JL_STEPPED &&
        jl_walk_sp(&by_table) == jl_walk_sp(walk) &&
        by_table.registers.pc.address == walk->registers.pc.address)
        walk->method = offered->method;
    return ending;
}
