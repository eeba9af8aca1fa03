#include "runtimes/dotnet/osr.h"

#include "base/text.h"
#include "runtimes/dotnet/cpu.h"
#include "support/must.h"

enum {
    MAX_VERDICTS = 1 << 16,
};

enum verdict {
    NOT_JUDGED,
    RETURNS,
    NEVER_RETURNS
};

struct clr {
    const struct jl_runtime_host *host;
    struct jl_map verdicts; /* by pc and code */
};

static void *create(const struct jl_runtime_host *host)
{
    return jl_must_copy(&(struct clr){.host = host}, sizeof(struct clr));
}

static void destroy(void *reader)
{
    jl_map_deinit(&((struct clr *)reader)->verdicts);
    free(reader);
}

/* An epilogue takes down both frames, so the general unwinder is right wherever it finds one. */
static bool leads_to_epilogue(struct clr *clr, const struct jl_dotnet_cpu *cpu, struct jl_pc pc,
                              struct jl_range code)
{
    uint64_t key = jl_hash_pair(pc.address, code.start ^ code.end << 32);
    uint64_t verdict = jl_map_get(&clr->verdicts, key);
    if (verdict == NOT_JUDGED) {
        verdict = cpu->reaches_epilogue(clr->host, pc) ? RETURNS : NEVER_RETURNS;
        if (clr->verdicts.count == MAX_VERDICTS)
            jl_map_deinit(&clr->verdicts);
        JL_MUST(jl_map_put(&clr->verdicts, key, verdict));
    }
    return verdict == RETURNS;
}

static bool step(void *reader, struct jl_walk *walk, enum jl_ending *ending)
{
    struct clr *clr = reader;
    const struct jl_runtime_host *host = clr->host;
    const struct jl_dotnet_cpu *cpu = jl_dotnet_cpu_for(walk->cpu->arch);
    struct jl_range code;
    const char *name =
        host->spelling_at(host->context, jl_pc_for_lookup(walk->registers.pc), &code);
    return cpu && name && jl_ends_with(name, JL_DOTNET_OSR_TIER) &&
           !leads_to_epilogue(clr, cpu, walk->registers.pc, code) &&
           cpu->step_osr(host, walk, ending);
}

const struct jl_frame_reader jl_dotnet_frames = {create, destroy, step};
