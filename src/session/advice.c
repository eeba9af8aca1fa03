#include "session/advice.h"

#include "base/text.h"
#include "runtimes/table.h"
#include "target/space_view.h"

/* A few samples always fall in trampolines that no runtime lists. */
enum {
    UNNAMED_SHARE_WORTH_ADVICE = 50
};

/* PHP, Erlang, Julia and many others bring it along, and none of their switches names its code. */
static bool is_called_by_pcre(const struct jl_name_counts *counts)
{
    return strstr(jl_base_name(counts->caller_path), "pcre") || strstr(counts->caller, "pcre");
}

/*
 * Of several runtimes in a process, the code is most likely that of the one whose binary called it,
 * and else that of a language's rather than of a library that came with it, as LLVM does with
 * Julia.
 */
static uint32_t likely_makers(uint32_t runtimes, const struct jl_name_counts *counts)
{
    uint32_t advisers = 0, languages = 0;
    for (size_t i = 0; jl_runtimes[i]; i++) {
        advisers |= (uint32_t)(jl_runtimes[i]->switch_advice != NULL) << i;
        languages |= (uint32_t)(jl_runtimes[i]->ops != NULL) << i;
    }
    advisers &= runtimes;
    uint32_t callers = advisers & jl_runtimes_of_binary(counts->caller_path);
    return callers ? callers : advisers & languages ? advisers & languages : advisers;
}

static bool is_embedder(struct jl_address_space *space, const struct jl_embedder *embedder)
{
    for (size_t i = 0; embedder && i < space->mappings.sorted.count; i++) {
        const struct jl_mapping *mapping = &space->mappings.sorted.items[i];
        if (!mapping->binary || mapping->binary != space->mappings.program)
            continue;
        struct jl_place place = jl_space_locate(space, mapping->start);
        return place.kind == JL_PLACE_BINARY && embedder->is_program(place.binary->image);
    }
    return false;
}

void jl_advise_on_names(struct jl_address_space *space, uint32_t runtimes,
                        struct jl_name_counts counts)
{
    struct jl_host *host = space->host;
    const struct jl_generated *generated = space->generated;
    if (counts.unnamed == 0 || counts.unnamed * UNNAMED_SHARE_WORTH_ADVICE < counts.samples)
        return;
    if (is_called_by_pcre(&counts)) {
        jl_host_warn(host, "%s ran regular expressions that PCRE compiled; it gives them no names",
                     space->name);
        return;
    }
    if (generated->map && generated->map->is_stale)
        jl_host_warn(host, "%s is older than its process, so it is another's and was not used",
                     generated->map->file.path);

    bool has_files = generated->dumps.count || (generated->map && !generated->map->is_stale);
    if (has_files) {
        jl_host_warn(host, "%s ran generated code that its perf map or jitdump does not name",
                     space->name);
        return;
    }
    const char *if_moved =
        host->is_live ? "" : "; if it wrote a map or dump, name its folder with --jit-dir";
    uint32_t makers = likely_makers(runtimes, &counts);
    for (size_t i = 0; jl_runtimes[i]; i++) {
        const struct jl_runtime *runtime = jl_runtimes[i];
        if (!(makers >> i & 1))
            continue;
        bool is_embedded = is_embedder(space, runtime->embedder);
        jl_host_warn(host, "%s ran unnamed generated code; for %s, %s%s", space->name,
                     is_embedded ? runtime->embedder->name : runtime->name,
                     is_embedded ? runtime->embedder->switch_advice : runtime->switch_advice,
                     if_moved);
    }
    if (!makers)
        jl_host_warn(host,
                     "%s ran unnamed generated code; turn on its JIT's perf map or jitdump switch "
                     "(JITLENS=jitdump with libjitlens)%s",
                     space->name, if_moved);
}
