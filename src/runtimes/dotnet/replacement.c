#include "runtimes/dotnet/replacement.h"

#include "arch/x86_64/analysis/forward.h"
#include "arch/x86_64/registers.h"
#include "base/text.h"
#include "support/must.h"

enum {
    LARGEST_REPLACED_FRAME = 64 << 10,
    MOST_VERDICTS = 1 << 16,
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
static bool leads_to_epilogue(struct clr *clr, struct jl_pc pc, struct jl_range code)
{
    uint64_t key = jl_hash_pair(pc.address, code.start ^ code.end << 32);
    uint64_t verdict = jl_map_get(&clr->verdicts, key);
    if (verdict == NOT_JUDGED) {
        struct jl_code_source source = {.context = clr->host->context,
                                        .read = clr->host->read_code};
        struct jl_rule rule;
        verdict = jl_analyse_forward(&source, pc, &rule) ? RETURNS : NEVER_RETURNS;
        if (clr->verdicts.count == MOST_VERDICTS)
            jl_map_deinit(&clr->verdicts);
        JL_MUST(jl_map_put(&clr->verdicts, key, verdict));
    }
    return verdict == RETURNS;
}

static bool step(void *reader, struct jl_walk *walk, enum jl_ending *ending)
{
    struct clr *clr = reader;
    const struct jl_runtime_host *host = clr->host;
    struct jl_range code;
    const char *name =
        host->spelling_at(host->context, jl_pc_for_lookup(walk->registers.pc), &code);
    uint64_t fp = walk->registers.value[JL_X86_RBP], outer_fp;
    if (!name || !jl_ends_with(name, JL_DOTNET_OSR_TIER) ||
        !jl_register_known(&walk->registers, JL_X86_RBP) ||
        leads_to_epilogue(clr, walk->registers.pc, code) ||
        !jl_memory_word(walk->memory, fp, &outer_fp))
        return false;
    for (uint64_t at = fp + 16; at < outer_fp && at - fp < LARGEST_REPLACED_FRAME; at += 8) {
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

const struct jl_frame_reader jl_dotnet_frames = {create, destroy, step};
