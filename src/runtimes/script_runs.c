#include "runtimes/script_runs.h"

enum {
    MAX_FRAME_SIZE = 64 << 10
};

void jl_script_chain_deinit(struct jl_script_chain *chain)
{
    JL_ARRAY_FREE(&chain->frames);
    JL_ARRAY_FREE(&chain->runs);
}

void jl_script_chain_end_run(struct jl_script_chain *chain, uint64_t anchor)
{
    const struct jl_script_run *last =
        chain->runs.count ? &chain->runs.items[chain->runs.count - 1] : NULL;
    size_t first = last ? last->first + last->count : 0;
    JL_PUSH(&chain->runs, (struct jl_script_run){first, chain->frames.count - first, anchor});
}

static void give_next_run(struct jl_pairing *pairing)
{
    const struct jl_script_run *run = &pairing->chain->runs.items[pairing->next_run++];
    for (size_t i = run->first; i < run->first + run->count; i++)
        jl_give_script_frame(pairing->walk, pairing->output, &pairing->chain->frames.items[i]);
}

bool jl_pairing_hang_run(struct jl_pairing *pairing, size_t index, bool hides_native)
{
    size_t first = pairing->output->frames.count;
    give_next_run(pairing);
    if (pairing->output->frames.count == first)
        return false;
    jl_runtime_hang_frames(pairing->output, first, hides_native, &pairing->walk->frames[index]);
    return true;
}

void jl_pairing_replace_by_gap(struct jl_pairing *pairing, size_t index)
{
    size_t first = pairing->output->frames.count;
    jl_give_script_gap(pairing->walk, pairing->output, JL_GAP_SCRIPT_FRAMES);
    jl_runtime_hang_frames(pairing->output, first, true, &pairing->walk->frames[index]);
}

void jl_pairing_hide(struct jl_pairing *pairing, size_t index)
{
    jl_runtime_hang_frames(pairing->output, pairing->output->frames.count, true,
                           &pairing->walk->frames[index]);
}

void jl_pairing_finish(struct jl_pairing *pairing)
{
    struct jl_walk *walk = pairing->walk;
    size_t first = pairing->output->frames.count;
    if (!jl_pairing_has_runs(pairing))
        return;
    jl_give_script_gap(walk, pairing->output, JL_GAP_NATIVE_FRAMES);
    if (walk->count == walk->capacity)
        return;
    while (jl_pairing_has_runs(pairing))
        give_next_run(pairing);
    jl_walk_add_gap(walk);
    jl_runtime_hang_frames(pairing->output, first, true, &walk->frames[walk->count - 1]);
}

bool jl_frame_holds_address(const struct jl_walk *walk, size_t index, uint64_t address)
{
    uint64_t sp = walk->frames[index].sp;
    uint64_t size = index + 1 < walk->count ? walk->frames[index + 1].sp - sp : MAX_FRAME_SIZE;
    return address - sp < JL_MIN(size, (uint64_t)MAX_FRAME_SIZE);
}

bool jl_frame_holds_pointer(const struct jl_walk *walk, size_t index, uint64_t pointer)
{
    uint64_t word;
    for (uint64_t at = walk->frames[index].sp;
         jl_frame_holds_address(walk, index, at) && jl_memory_word(walk->memory, at, &word);
         at += sizeof word)
        if (word == pointer)
            return true;
    return false;
}

struct jl_range jl_range_of_symbol(const struct jl_runtime_host *host, const char *symbol)
{
    struct jl_range range = {0};
    uint64_t address = host->find_symbol(host->context, symbol);
    return address && host->raw_name_at(host->context, address, &range) ? range
                                                                        : (struct jl_range){0};
}
