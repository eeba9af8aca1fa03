#include "session/advice.h"

#include "runtimes/table.h"

/* A few samples always fall in trampolines that no runtime lists. */
enum {
    UNNAMED_SHARE_WORTH_ADVICE = 50
};

void jl_advise_on_names(const struct jl_address_space *space, uint32_t runtimes,
                        struct jl_name_counts counts)
{
    struct jl_host *host = space->host;
    const struct jl_generated *generated = space->generated;
    if (counts.unnamed == 0 || counts.unnamed * UNNAMED_SHARE_WORTH_ADVICE < counts.samples)
        return;
    if (generated->map && generated->map->is_stale)
        jl_host_warn(host, "%s is older than its process, so it is another's and was not used",
                     generated->map->file.path);

    bool has_files = generated->dumps.count || (generated->map && !generated->map->is_stale);
    if (has_files) {
        jl_host_warn(host, "%s ran generated code that its perf map or jitdump does not name",
                     space->name);
        return;
    }
    bool is_advised = false;
    for (size_t i = 0; jl_runtimes[i]; i++) {
        const struct jl_runtime *runtime = jl_runtimes[i];
        if ((runtimes >> i & 1) && runtime->switch_advice) {
            jl_host_warn(host, "%s ran unnamed generated code; for %s, %s", space->name,
                         runtime->name, runtime->switch_advice);
            is_advised = true;
        }
    }
    if (!is_advised)
        jl_host_warn(host,
                     "%s ran unnamed generated code; turn on its JIT's perf map or jitdump switch "
                     "(JITLENS=jitdump with libjitlens)%s",
                     space->name,
                     host->is_live ? ""
                                   : ", or name the folder that holds the file with --jit-dir");
}
