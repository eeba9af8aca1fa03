/* An OSR frame begins with a copy of the replaced frame's saved rbp, but no return address. */
#include "arch/x86_64/analysis/forward.h"
#include "arch/x86_64/registers.h"
#include "runtimes/dotnet/cpu.h"

enum {
    MAX_REPLACED_FRAME_SIZE = 64 << 10
};

static bool reaches_epilogue(const struct jl_runtime_host *host, struct jl_pc pc)
{
    struct jl_code_source source = {.context = host->context, .read = host->read_code};
    struct jl_rule rule;
    return jl_analyse_forward(&source, pc, &rule);
}

static bool step_osr(const struct jl_runtime_host *host, struct jl_walk *walk,
                     enum jl_ending *ending)
{
    uint64_t fp = walk->registers.value[JL_X86_RBP], outer_fp;
    if (!jl_register_known(&walk->registers, JL_X86_RBP) ||
        !jl_memory_word(walk->memory, fp, &outer_fp))
        return false;
    for (uint64_t at = fp + 16; at < outer_fp && at - fp < MAX_REPLACED_FRAME_SIZE; at += 8) {
        uint64_t record[2];
        if (!jl_memory_read(walk->memory, at, record, sizeof record)) {
            *ending = jl_walk_missed(walk, at + 8);
            return true;
        }
        if (record[0] == outer_fp && host->is_code(host->context, record[1])) {
            jl_runtime_set_caller(walk, record[1], at + sizeof record, outer_fp);
            *ending = JL_STEPPED;
            return true;
        }
    }
    return false;
}

const struct jl_dotnet_cpu jl_dotnet_x86_64 = {reaches_epilogue, step_osr};
