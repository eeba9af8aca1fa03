#include "profile/lineage.h"

/* An end of 0 means "none", so a row that ended at the very start has 1. */
static bool starts_at_end(uint64_t start, uint64_t end)
{
    return end && JL_MAX(start, 1) == end;
}

static bool link_processes(uint32_t *firsts, const struct jl_profile *profile)
{
    const struct jl_profile_process *rows = profile->processes.items;
    struct jl_map latest = {0};
    bool is_done = true;
    for (uint32_t row = 1; row < profile->processes.count && is_done; row++) {
        uint32_t before = (uint32_t)jl_map_get(&latest, rows[row].pid);
        firsts[row] = starts_at_end(rows[row].start, rows[before].end) ? firsts[before] : row;
        is_done = jl_map_put(&latest, rows[row].pid, row);
    }
    jl_map_deinit(&latest);
    return is_done;
}

static bool link_threads(struct jl_lineage *lineage, const struct jl_profile *profile)
{
    const struct jl_profile_thread *rows = profile->threads.items;
    uint32_t *processes = lineage->processes;
    struct jl_map latest = {0};
    bool is_done = true;
    for (uint32_t row = 1; row < profile->threads.count && is_done; row++) {
        uint32_t process = rows[row].process;
        uint64_t key = (uint64_t)profile->processes.items[process].pid << 32 | rows[row].tid;
        uint32_t before = (uint32_t)jl_map_get(&latest, key);
        bool goes_on = jl_is_ended_threads_row(profile, row)
                           ? before && processes[rows[before].process] == processes[process]
                           : starts_at_end(rows[row].start, rows[before].end);
        lineage->threads[row] = goes_on ? lineage->threads[before] : row;
        if (goes_on) /* a name that no sample had leaves a gap between its process's rows */
            processes[process] = processes[rows[before].process];
        is_done = jl_map_put(&latest, key, row);
    }
    jl_map_deinit(&latest);
    return is_done;
}

bool jl_lineage_init(struct jl_lineage *lineage, const struct jl_profile *profile)
{
    lineage->threads = calloc(profile->threads.count, sizeof *lineage->threads);
    lineage->processes = calloc(profile->processes.count, sizeof *lineage->processes);
    if (!lineage->threads || !lineage->processes || !link_processes(lineage->processes, profile) ||
        !link_threads(lineage, profile))
        return false;
    for (size_t row = 1; row < profile->processes.count; row++)
        lineage->processes[row] = lineage->processes[lineage->processes[row]];
    return true;
}

void jl_lineage_deinit(struct jl_lineage *lineage)
{
    free(lineage->threads);
    free(lineage->processes);
    *lineage = (struct jl_lineage){0};
}
