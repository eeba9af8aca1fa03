#include "unwind/walk.h"

#include "base/prefetch.h"
#include "unwind/expression.h"

/* Memory this far past the copy of a stack is taken to be the same stack. */
enum {
    LARGEST_LIKELY_FRAME = 1 << 20
};

enum jl_ending jl_walk_missed(struct jl_walk *walk, uint64_t address)
{
    walk->missing_address = address;
    for (size_t i = 0; i < walk->memory->piece_count; i++) {
        const struct jl_piece *piece = &walk->memory->pieces[i];
        if (address - piece->address < piece->size + LARGEST_LIKELY_FRAME)
            return JL_END_COPY_RAN_OUT;
    }
    if (walk->memory->read)
        return JL_END_CHECK_FAILED; /* with all memory in reach, the address itself is wrong */
    return walk->memory->piece_count ? JL_END_OTHER_STACK : JL_END_NO_STACK;
}

static enum jl_ending evaluate_formula(struct jl_walk *walk, const struct jl_rule *rule,
                                       const struct jl_formula *formula, const uint64_t *cfa,
                                       uint64_t *result)
{
    uint64_t value = (uint64_t)(int64_t)formula->offset[0];
    if (formula->base == JL_BASE_EXPRESSION) {
        struct jl_cursor code =
            jl_cursor_over(rule->expressions + value, (size_t)formula->offset[2]);
        struct jl_expression_inputs inputs = {walk->cpu, &walk->registers, walk->memory, cfa};
        enum jl_evaluation outcome = jl_expression_evaluate(code, &inputs, &value);
        if (outcome != JL_EVALUATION_DONE)
            return outcome == JL_EVALUATION_INVALID ? JL_END_NO_RULE : jl_walk_missed(walk, value);
    } else if (formula->base == JL_BASE_CFA && cfa) {
        value += *cfa;
    } else if (formula->base < JL_REGISTER_COUNT &&
               jl_register_known(&walk->registers, formula->base)) {
        value += walk->registers.value[formula->base];
    } else {
        return JL_END_NO_RULE;
    }
    for (unsigned i = 1; i <= formula->loads; i++) {
        uint64_t address = value;
        if (!jl_memory_word(walk->memory, address, &value))
            return jl_walk_missed(walk, address);
        value += (uint64_t)(int64_t)formula->offset[i];
    }
    *result = value;
    return JL_STEPPED;
}

/*
 * Compilers leave a register's slot in the tables after the epilogue has popped it. The slot is
 * then just below the stack pointer, where nothing is copied, and the register itself is right.
 */
static bool was_already_restored(const struct jl_walk *walk)
{
    return !walk->registers.pc.is_return && jl_walk_sp(walk) - walk->missing_address - 1 < 256;
}

static void restore_saves(struct jl_walk *walk, const struct jl_rule *rule, uint64_t cfa,
                          struct jl_registers *caller)
{
    for (size_t i = 0; i < rule->save_count; i++) {
        const struct jl_formula *save = &rule->saves[i];
        uint64_t value = 0;
        walk->missing_address = 0;
        if (evaluate_formula(walk, rule, save, &cfa, &value) == JL_STEPPED)
            jl_register_set(caller, save->target, value);
        else if (!was_already_restored(walk))
            caller->known &= ~(UINT32_C(1) << save->target);
    }
    walk->missing_address = 0;
}

static bool makes_progress(const struct jl_walk *walk, const struct jl_rule *rule,
                           const struct jl_registers *caller)
{
    uint64_t sp = jl_walk_sp(walk), caller_sp = caller->value[walk->cpu->sp];
    if (caller_sp == sp) /* only with the return address still in a register */
        return !walk->registers.pc.is_return && caller->pc.address != walk->registers.pc.address;
    if (rule->flags & JL_RULE_SIGNAL)
        return true;
    return caller_sp % 8 == 0 && (caller_sp > sp || (rule->flags & JL_RULE_SWITCHES));
}

static enum jl_ending step_by_any_rule(struct jl_walk *walk, const struct jl_rule *rule)
{
    if (rule->flags & JL_RULE_ROOT)
        return JL_END_ROOT;
    const struct jl_cpu *cpu = walk->cpu;
    uint64_t cfa = 0, return_address = 0;
    enum jl_ending ending = evaluate_formula(walk, rule, &rule->cfa, NULL, &cfa);
    if (ending == JL_STEPPED)
        ending = evaluate_formula(walk, rule, &rule->return_address, &cfa, &return_address);
    if (ending != JL_STEPPED)
        return ending;

    struct jl_registers caller = walk->registers;
    caller.pc =
        (struct jl_pc){jl_walk_code_address(walk, return_address), !(rule->flags & JL_RULE_SIGNAL)};
    caller.known &= cpu->callee_saved;
    jl_register_set(&caller, cpu->sp, cfa);
    restore_saves(walk, rule, cfa, &caller);
    caller.known |= UINT32_C(1) << cpu->sp;
    if (!makes_progress(walk, rule, &caller))
        return JL_END_CHECK_FAILED;
    walk->registers = caller;
    walk->method = rule->method;
    return JL_STEPPED;
}

/* The tuned path: one bounds check, then plain loads. False means that it does not apply. */
static inline bool step_by_plain_rule(struct jl_walk *walk, const struct jl_rule *rule)
{
    struct jl_registers *registers = &walk->registers;
    if (!(rule->flags & JL_RULE_PLAIN) || !walk->memory->piece_count ||
        !jl_register_known(registers, rule->cfa.base))
        return false;
    const struct jl_cpu *cpu = walk->cpu;
    const struct jl_piece *stack = walk->memory->pieces;
    uint64_t cfa = registers->value[rule->cfa.base] + (uint64_t)(int64_t)rule->cfa.offset[0];
    uint64_t cfa_in_stack = cfa - stack->address;
    if (cfa_in_stack < rule->plain_depth || cfa_in_stack > stack->size ||
        cfa <= registers->value[cpu->sp] || cfa % 8 != 0)
        return false;

    const unsigned char *frame_end = stack->bytes + cfa_in_stack;
    uint32_t known = (registers->known & cpu->callee_saved) | UINT32_C(1) << cpu->sp;
    registers->value[cpu->sp] = cfa;
    for (const struct jl_formula *save = rule->saves, *end = save + rule->save_count; save < end;
         save++) {
        memcpy(&registers->value[save->target], frame_end + save->offset[0], sizeof(uint64_t));
        known |= UINT32_C(1) << save->target;
    }
    uint64_t return_address;
    memcpy(&return_address, frame_end + rule->return_address.offset[0], sizeof return_address);
    registers->known = known;
    registers->pc = (struct jl_pc){jl_walk_code_address(walk, return_address), true};
    walk->method = rule->method;
    return true;
}

enum jl_ending jl_walk_step(struct jl_walk *walk, const struct jl_rule *rule)
{
    return step_by_plain_rule(walk, rule) ? JL_STEPPED : step_by_any_rule(walk, rule);
}

/*
 * Most samples share their outer frames with the one before. Taking sites from its trail spares the
 * hashing, and lets the CPU run ahead instead of waiting for each return address to load.
 */
struct trail_follower {
    const struct jl_trail_mark *next, *end;
    struct jl_trail_mark *written, *limit;
};

/* A copied stack is rarely in the CPU's caches. Asking ahead lets the misses overlap. */
static void prefetch_frames(const struct jl_piece *stack, const struct jl_trail *trail)
{
    enum {
        LINE = 64,
        INNERMOST_BYTES = 1024
    };
    for (size_t offset = 0; offset < stack->size && offset < INNERMOST_BYTES; offset += LINE)
        jl_prefetch_once(stack->bytes + offset);
    for (size_t i = 0; i < trail->count; i++) {
        uint64_t offset = trail->marks[i].sp - LINE - stack->address;
        if (offset < stack->size && stack->size - offset >= LINE) {
            jl_prefetch_once(stack->bytes + offset + sizeof(uint64_t));
            jl_prefetch_once(stack->bytes + offset + LINE - sizeof(uint64_t));
        }
    }
}

/* Unique while the address's top bit is clear, as it is in user space. */
static inline uint64_t site_key(struct jl_pc pc)
{
    return pc.address ^ (uint64_t)pc.is_return << 63;
}

/* Returns whether the site holds for the whole generation. */
static inline bool look_up_site(const struct jl_walk_callbacks *callbacks, struct jl_pc pc,
                                struct jl_site *site)
{
    uint64_t key = site_key(pc);
    struct jl_site_slot *slot = NULL;
    if (callbacks->cache && !(pc.address >> 63)) {
        size_t hash = (size_t)((key + (callbacks->generation << 20)) * 0x9e3779b97f4a7c15u >> 40);
        slot = &callbacks->cache->slots[hash % (JL_COUNT_OF(callbacks->cache->slots) / 2) * 2];
        for (size_t way = 0; way < 2; way++) {
            if (slot[way].key == key && slot[way].generation == callbacks->generation) {
                *site = slot[way].site;
                return true;
            }
        }
    }
    *site = (struct jl_site){0};
    if (!callbacks->describe(callbacks->context, pc, site) || !slot)
        return false;
    /* Callers come back far more often than interrupted instructions, so they get the safer place.
     */
    if (pc.is_return)
        slot[1] = slot[0];
    slot[pc.is_return ? 0 : 1] = (struct jl_site_slot){key, callbacks->generation, *site};
    return true;
}

struct jl_site jl_walk_site(const struct jl_walk_callbacks *callbacks, struct jl_pc pc)
{
    struct jl_site site;
    look_up_site(callbacks, pc, &site);
    return site;
}

static inline struct jl_site site_at(const struct jl_walk_callbacks *callbacks,
                                     struct trail_follower *trail, struct jl_pc pc, uint64_t sp)
{
    uint64_t key = site_key(pc);
    while (trail->next != trail->end && trail->next->sp < sp)
        trail->next++;
    struct jl_site site;
    if (trail->next != trail->end && trail->next->key == key && !(pc.address >> 63)) {
        site = trail->next++->site;
    } else {
        struct jl_site found;
        if (!look_up_site(callbacks, pc, &found))
            return found;
        site = found;
    }
    if (trail->written != trail->limit)
        *trail->written++ = (struct jl_trail_mark){key, sp, site};
    return site;
}

static inline enum jl_ending add_frames(struct jl_walk *walk,
                                        const struct jl_walk_callbacks *callbacks,
                                        struct trail_follower *trail)
{
    enum jl_ending ending = JL_STEPPED;
    while (ending == JL_STEPPED) {
        struct jl_pc pc = walk->registers.pc;
        uint64_t sp = jl_walk_sp(walk);
        struct jl_site site = site_at(callbacks, trail, pc, sp);
        if (site.is_not_code && pc.is_return)
            return JL_END_CHECK_FAILED;
        if (walk->count == walk->capacity)
            return JL_END_TOO_DEEP;
        pc.is_return &= !site.is_planted;
        walk->frames[walk->count++] =
            (struct jl_frame){pc, sp, 0, site.label, (uint8_t)walk->method};
        if (site.rule && !site.is_owned)
            ending = step_by_plain_rule(walk, site.rule) ? JL_STEPPED
                                                         : step_by_any_rule(walk, site.rule);
        else
            ending =
                callbacks->step ? callbacks->step(callbacks->context, walk, site) : JL_END_NO_RULE;
    }
    return ending == JL_END_ROOT && walk->has_gap ? JL_END_ROOT_AFTER_GAP : ending;
}

enum jl_ending jl_walk_run(struct jl_walk *walk, const struct jl_walk_callbacks *callbacks)
{
    struct jl_site_cache *cache = callbacks->cache;
    struct trail_follower follower = {0};
    struct jl_trail *trail = NULL;
    if (cache) {
        struct jl_trail *last = &cache->trails[cache->last_trail];
        if (last->generation != callbacks->generation)
            last->count = 0;
        if (walk->memory->piece_count)
            prefetch_frames(walk->memory->pieces, last);
        trail = &cache->trails[cache->last_trail ^= 1];
        trail->generation = callbacks->generation;
        trail->count = 0; /* a look-ahead follows this trail, whose marks may be an older state's */
        follower = (struct trail_follower){last->marks, last->marks + last->count, trail->marks,
                                           trail->marks + JL_COUNT_OF(trail->marks)};
    }
    enum jl_ending ending = add_frames(walk, callbacks, &follower);
    if (trail)
        trail->count = (size_t)(follower.written - trail->marks);
    return ending;
}
