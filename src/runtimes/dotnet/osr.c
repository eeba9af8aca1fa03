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
    const struct jl_dotnet_cpu *cpu;
    struct jl_map verdicts; /* by pc and code */
};

static void *attach(const struct jl_runtime_host *host)
{
    struct clr clr = {host, jl_dotnet_cpu_for(host->cpu->arch)};
    return clr.cpu ? jl_must_copy(&clr, sizeof clr) : NULL;
}

static void detach(void *reader)
{
    jl_map_deinit(&((struct clr *)reader)->verdicts);
    free(reader);
}

/* An epilogue takes down both frames, so the general unwinder is right wherever it finds one. */
static bool leads_to_epilogue(struct clr *clr, struct jl_pc pc, struct jl_range code)
{
    uint64_t key = jl_hash_pair(pc.address, code.start ^ code.end << 32);
    uint64_t verdict = jl_map_get(&clr->verdicts, key);
    if (verdict == NOT_JUDGED) {
        verdict = clr->cpu->reaches_epilogue(clr->host, pc) ? RETURNS : NEVER_RETURNS;
        if (clr->verdicts.count == MAX_VERDICTS)
            jl_map_deinit(&clr->verdicts);
        JL_MUST(jl_map_put(&clr->verdicts, key, verdict));
    }
    return verdict == RETURNS;
}

static bool owns(void *reader, struct jl_pc pc)
{
    struct clr *clr = reader;
    const struct jl_runtime_host *host = clr->host;
    struct jl_range code;
    const char *name = host->is_generated(host->context, pc.address)
                           ? host->raw_name_at(host->context, jl_pc_for_lookup(pc), &code)
                           : NULL;
    return name && jl_ends_with(name, JL_DOTNET_OSR_TIER) && !leads_to_epilogue(clr, pc, code);
}

static bool unwind(void *reader, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    const struct clr *clr = reader;
    (void)output;
    return clr->cpu->step_osr(clr->host, walk, ending);
}

const struct jl_runtime_ops jl_dotnet_ops = {attach, detach, .owns = owns, .unwind = unwind};
