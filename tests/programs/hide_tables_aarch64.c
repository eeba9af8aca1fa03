#include "arch/aarch64/analysis/analyser.h"
#include "arch/aarch64/analysis/instruction.h"
#include "hide_tables.h"

#define NOP UINT32_C(0xd503201f)

static struct jl_arm_analyser analyser;

static void begin(const struct jl_code_source *source, const struct jl_code_source *bounded,
                  struct jl_rule_set *rules)
{
    (void)bounded;
    jl_arm_analyser_init(&analyser, source, rules);
}

static uint64_t end(void)
{
    jl_arm_analyser_deinit(&analyser);
    return analyser.decoder.decoded;
}

static const struct jl_answer *answer(struct jl_pc pc)
{
    return jl_arm_answer(&analyser, pc);
}

/* Just after it is saved or loaded, the return address is both in its slot and in x30. */
static bool has_just_moved_link(struct jl_pc pc)
{
    struct jl_decoder decoder = {&analyser.source};
    for (uint64_t at = pc.address - JL_ARM_INSTRUCTION_SIZE;; at -= JL_ARM_INSTRUCTION_SIZE) {
        struct jl_arm_instruction instruction = jl_arm_decode(&decoder, at);
        if (jl_arm_ends_run(instruction))
            return false;
        if (instruction.first == JL_ARM_LR || instruction.second == JL_ARM_LR)
            return instruction.operation == JL_ARM_LOAD || instruction.operation == JL_ARM_STORE;
    }
}

static enum outcome judge(struct jl_pc pc, const struct jl_rule *found, const struct jl_rule *truth)
{
    const struct jl_formula *own = &found->return_address, *other = &truth->return_address;
    if (memcmp(own, other, sizeof *own) != 0 &&
        (own->base == other->base || !has_just_moved_link(pc)))
        return WRONG;
    if (found->cfa.base != truth->cfa.base || found->cfa.loads != truth->cfa.loads)
        return UNCOMPARED;
    return found->cfa.offset[0] == truth->cfa.offset[0] ? RIGHT : WRONG;
}

static void compare_function(struct binary *binary, const struct jl_code_source *source,
                             const struct jl_fde *fde)
{
    struct jl_decoder decoder = {source};
    bool is_after_end = false;
    uint32_t word;
    for (uint64_t at = fde->start; at < fde->end && jl_arm_fetch(&decoder, at, &word);
         at += sizeof word) {
        unsigned operation = jl_arm_decode_word(word).operation;
        if (is_after_end && (word == NOP || operation == JL_ARM_STOP))
            continue;
        compare_at(binary, (struct jl_pc){at});
        if (operation == JL_ARM_CALL)
            compare_at(binary, (struct jl_pc){at + sizeof word, true});
        is_after_end = operation > JL_ARM_CALL;
    }
}

const struct analysis aarch64_analysis = {begin, end, answer, judge, compare_function};
