#include "arch/prologue.h"

#include "arch/effect.h"

enum {
    MAX_PROLOGUE_GROWTH = 1 << 24 /* in one instruction */
};

static bool stores_frame_record(const struct jl_cpu *cpu, struct jl_effect effect)
{
    return effect.is_store &&
           (!cpu->has_link_register || (effect.moves_link && effect.link_slot == effect.slot + 8));
}

bool jl_match_prologue(const struct jl_cpu *cpu, const unsigned char *code, size_t size,
                       struct jl_prologue *prologue)
{
    struct jl_prologue_step step = {.sp_depth = jl_cpu_entry_frame_size(cpu)};
    bool has_branch = false;
    for (prologue->count = 0; prologue->count < JL_MAX_PROLOGUE_STEPS && step.end < size;) {
        struct jl_effect effect = cpu->effect_of(code + step.end, size - step.end);
        if (effect.sp_change > 0 || effect.sp_change < -MAX_PROLOGUE_GROWTH)
            return false;
        if (effect.moves_fp)
            step.record_depth = stores_frame_record(cpu, effect) ? step.sp_depth - effect.slot : 0;
        step.end += effect.length;
        step.sp_depth -= effect.sp_change;
        step.is_return_signed |= effect.signs_return;
        prologue->steps[prologue->count++] = step;
        if (effect.kind == JL_EFFECT_SETS_FRAME) {
            prologue->fp_depth = step.sp_depth - effect.slot;
            prologue->is_usual = !has_branch && prologue->fp_depth == step.record_depth &&
                                 (cpu->has_link_register || step.record_depth == 16);
            return step.record_depth > 0;
        }
        has_branch |= effect.kind == JL_EFFECT_BRANCHES;
        if (effect.kind != JL_EFFECT_GOES_ON && effect.kind != JL_EFFECT_BRANCHES)
            return false;
    }
    return false;
}
