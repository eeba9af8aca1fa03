#include "arch/x86_64/analysis/analyser.h"
#include "arch/x86_64/analysis/instruction.h"
#include "hide_tables.h"

static struct jl_analyser *analyser, *with_bounds;

static void begin(const struct jl_code_source *source, const struct jl_code_source *bounded,
                  struct jl_rule_set *rules)
{
    analyser = jl_analyser_create(source, rules);
    with_bounds = jl_analyser_create(bounded, rules);
}

static uint64_t end(void)
{
    uint64_t work = jl_analyser_work(analyser);
    jl_analyser_destroy(analyser);
    jl_analyser_destroy(with_bounds);
    return work;
}

static const struct jl_answer *answer(struct jl_pc pc)
{
    return jl_analyser_answer(analyser, pc, NULL);
}

/* Where one rule is on rbp and the other on rsp, the analysis from the entry relates the two. */
static enum outcome judge(struct jl_pc pc, const struct jl_rule *found, const struct jl_rule *truth)
{
    if (found->cfa.base == truth->cfa.base && found->cfa.loads == truth->cfa.loads)
        return WRONG;
    const struct jl_rule *by_rsp = jl_analyser_rule_by_rsp(with_bounds, pc);
    if (by_rsp && truth->cfa.base == JL_X86_RBP && found->cfa.base == JL_X86_RSP)
        return jl_rules_agree(found, by_rsp) ? RIGHT : WRONG;
    const struct jl_formula *saved_rbp = save_of(truth, JL_X86_RBP);
    if (truth->cfa.base == JL_X86_RSP && found->cfa.base == JL_X86_RBP && !found->cfa.loads)
        return !saved_rbp ? WRONG : UNCOMPARED;
    return UNCOMPARED;
}

static void compare_function(struct binary *binary, const struct jl_code_source *source,
                             const struct jl_fde *fde)
{
    struct jl_decoder decoder = {source};
    struct jl_x86_instruction instruction;
    bool is_after_end = false;
    for (uint64_t at = fde->start; at < fde->end && jl_decode(&decoder, at, &instruction);
         at += instruction.length) {
        unsigned operation = instruction.operation;
        if (is_after_end && (operation == JL_OP_NOP || operation == JL_OP_TRAP))
            continue;
        compare_at(binary, (struct jl_pc){at});
        is_after_end = operation == JL_OP_JUMP || operation >= JL_OP_RETURN;
    }
}

const struct analysis x86_64_analysis = {begin, end, answer, judge, compare_function};
