#include "arch/x86_64/analysis/lookahead.h"

#include "support/must.h"

enum {
    MAX_PER_SAMPLE = 96,
    MAX_DEPTH = 8,    /* of look-aheads inside look-aheads */
    MAX_FRAMES = 192, /* a look-ahead that gets this far is as good as one to the root */
    PLAUSIBLE_FRAMES = 4
};

struct jl_lookahead_pool {
    uint64_t sample;
    unsigned depth;
    unsigned left; /* look-aheads that this sample may still make */
    const struct jl_rule *settled_rule;
    struct jl_frame *frames; /* MAX_FRAMES for each depth; most processes never need them */
};

struct jl_lookahead_pool *jl_lookahead_pool_create(void)
{
    return jl_must_alloc(1, sizeof(struct jl_lookahead_pool));
}

void jl_lookahead_pool_destroy(struct jl_lookahead_pool *pool)
{
    free(pool->frames);
    free(pool);
}

void jl_lookahead_begin_sample(struct jl_lookahead_pool *pool)
{
    pool->sample++;
    pool->left = MAX_PER_SAMPLE;
}

uint64_t jl_lookahead_sample(const struct jl_lookahead_pool *pool)
{
    return pool->sample;
}

bool jl_lookahead_is_running(const struct jl_lookahead_pool *pool)
{
    return pool->depth > 0;
}

const struct jl_rule *jl_lookahead_settled_rule(const struct jl_lookahead_pool *pool)
{
    return pool->settled_rule;
}

bool jl_lookahead_begin(const struct jl_step_request *request, const struct jl_rule *rule,
                        struct jl_lookahead *step)
{
    step->rule = rule;
    step->caller = *request->walk;
    step->verdict = JL_VERDICT_REFUTED;
    /* A subroutine that moves its return address into its caller's frame has no frame itself. */
    if (rule->cfa.base == JL_X86_RSP && !rule->cfa.loads && rule->cfa.offset[0] == 0)
        step->caller.registers.pc.is_return = false;
    step->ending = jl_walk_step(&step->caller, rule);
    if (step->ending != JL_STEPPED)
        return false;
    const struct jl_code_source *source = request->calls->decoder->source;
    uint64_t address = step->caller.registers.pc.address;
    step->site = jl_call_site_at(request->calls->decoder, request->calls->cache, address);
    if (step->site->kind != JL_SITE_NO_CALL ||
        (source->is_code && source->is_code(source->context, address)))
        return true;
    step->ending = JL_END_CHECK_FAILED;
    return false;
}

static bool has_sound_links(const struct jl_call_checker *calls, const struct jl_walk *ahead)
{
    for (size_t i = 1; i < ahead->count && i < PLAUSIBLE_FRAMES; i++) {
        const struct jl_frame *frame = &ahead->frames[i];
        if (!frame->pc.is_return || frame->method == JL_BY_RUNTIME)
            break;
        if (!jl_may_return_to(calls, frame[-1].pc, frame->pc.address))
            return false;
    }
    return true;
}

static enum jl_verdict verdict_on(enum jl_ending ending, const struct jl_walk *ahead)
{
    if (ending == JL_END_ROOT || ending == JL_END_ROOT_AFTER_GAP || ending == JL_END_TOO_DEEP)
        return JL_VERDICT_ROOTED;
    if (ahead->count >= PLAUSIBLE_FRAMES || ending == JL_END_COPY_RAN_OUT)
        return JL_VERDICT_PLAUSIBLE;
    return ending == JL_END_CHECK_FAILED ? JL_VERDICT_REFUTED : JL_VERDICT_UNDECIDED;
}

void jl_lookahead_run(const struct jl_step_request *request, struct jl_lookahead *step,
                      bool is_strict)
{
    struct jl_lookahead_pool *pool = request->pool;
    step->verdict = JL_VERDICT_UNDECIDED;
    step->rests_on_learning = false;
    memset(step->chain, 0, sizeof step->chain);
    if (pool->depth == MAX_DEPTH || pool->left == 0)
        return;
    pool->left--;
    if (!pool->frames)
        pool->frames = jl_must_alloc(MAX_DEPTH, MAX_FRAMES * sizeof *pool->frames);

    /* The walk begins with the request's frame, so that its caller is not taken for a top frame. */
    struct jl_walk ahead = step->caller;
    ahead.frames = pool->frames + MAX_FRAMES * (size_t)pool->depth++;
    ahead.frames[0] = request->walk->frames[request->walk->count - 1];
    ahead.count = 1;
    ahead.capacity = MAX_FRAMES;
    enum jl_ending ending = jl_walk_run(&ahead, request->callbacks);
    pool->depth--;
    jl_source_spend(request->calls->decoder->source, ahead.count);
    ahead.frames++;
    ahead.count--;

    step->verdict = verdict_on(ending, &ahead);
    step->rests_on_learning = ahead.count > 1 && ahead.frames[1].method == JL_BY_LEARNED_SIZE;
    for (size_t i = 0; i < JL_COUNT_OF(step->chain) && i + 1 < ahead.count; i++)
        step->chain[i] = ahead.frames[i + 1].sp;
    if (is_strict && !has_sound_links(request->calls, &ahead))
        step->verdict = JL_VERDICT_REFUTED;
}

enum jl_ending jl_lookahead_accept(const struct jl_step_request *request,
                                   const struct jl_lookahead *step)
{
    request->walk->registers = step->caller.registers;
    request->walk->method = step->caller.method;
    request->pool->settled_rule = NULL;
    return JL_STEPPED;
}

enum jl_ending jl_lookahead_settle(const struct jl_step_request *request,
                                   const struct jl_lookahead *step)
{
    jl_lookahead_accept(request, step);
    if (step->rule->method != JL_BY_LEARNED_SIZE)
        request->pool->settled_rule = step->rule;
    return JL_STEPPED;
}
