#include "runtimes/dotnet/osr.h"

#include "base/text.h"

enum {
    MAX_VERDICTS = 1 << 16,
};

enum verdict {
    NOT_JUDGED,
    RETURNS,
    NEVER_RETURNS
};

bool jl_dotnet_is_endless_osr(const struct jl_runtime_host *host, const struct jl_dotnet_cpu *cpu,
                              struct jl_map *verdicts, struct jl_pc pc)
{
    struct jl_range code;
    const char *name = host->is_generated(host->context, pc.address)
                           ? host->raw_name_at(host->context, jl_pc_for_lookup(pc), &code)
                           : NULL;
    if (!name || !jl_ends_with(name, JL_DOTNET_OSR_TIER))
        return false;
    uint64_t key = jl_hash_pair(pc.address, code.start ^ code.end << 32);
    uint64_t verdict = jl_map_get(verdicts, key);
    if (verdict == NOT_JUDGED) {
        verdict = cpu->reaches_epilogue(host, pc) ? RETURNS : NEVER_RETURNS;
        if (verdicts->count == MAX_VERDICTS)
            jl_map_deinit(verdicts);
        JL_MUST(jl_map_put(verdicts, key, verdict));
    }
    return verdict == NEVER_RETURNS;
}
