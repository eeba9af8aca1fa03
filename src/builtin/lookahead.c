#include "builtin/lookahead.h"

#if JL_HAS_PROFILER

#include "arch/effect.h"
#include "arch/prologue.h"
#include "base/os.h"

enum {
    MAX_STEPS_AHEAD = 1500,
    MAX_FORKS_AHEAD = 96,
    LONGEST_EPILOGUE_TAIL = 48, /* bytes from restoring the frame pointer to leaving */
    LARGEST_FRAME_AHEAD = 1 << 24
};

const unsigned char *jl_code_at(struct jl_code_reader *reader, uint64_t address, size_t *size)
{
    uint64_t offset = address - reader->address;
    if (offset > reader->size || reader->size - offset < JL_LONGEST_INSTRUCTION) {
        size_t rest_of_page = JL_SMALLEST_PAGE - address % JL_SMALLEST_PAGE;
        reader->address = address;
        reader->size = sizeof reader->bytes;
        if (!jl_memory_read(reader->memory, address, reader->bytes, reader->size)) {
            bool has_part = rest_of_page < reader->size &&
                            jl_memory_read(reader->memory, address, reader->bytes, rest_of_page);
            reader->size = has_part ? rest_of_page : 0;
        }
        offset = 0;
    }
    *size = reader->size - (size_t)offset;
    return reader->bytes + offset;
}

static struct jl_effect effect_at(struct jl_code_reader *reader, uint64_t address)
{
    size_t size;
    const unsigned char *code = jl_code_at(reader, address, &size);
    return reader->cpu->effect_of(code, size);
}

bool jl_follows_call(struct jl_code_reader *reader, uint64_t address)
{
    const struct jl_cpu *cpu = reader->cpu;
    size_t size, wanted = cpu->max_call_size;
    if (address % cpu->instruction_alignment)
        return false;
    const unsigned char *code = jl_code_at(reader, address - wanted, &size);
    if (size < wanted && address % JL_SMALLEST_PAGE < wanted) { /* at the start of a mapping */
        wanted = address % JL_SMALLEST_PAGE;
        code = jl_code_at(reader, address - wanted, &size);
    }
    return size >= wanted && jl_ends_with_call(cpu, code, wanted);
}

/* Where a register's value for the caller is. Slots count from sp at the pc. */
struct kept_register {
    enum {
        KEPT_UNSEEN,
        KEPT_IN_REGISTER, /* it is stored ahead of the pc, so later loads tell nothing */
        KEPT_IN_SLOT
    } where;
    int32_t slot;
};

/* One way through the code ahead. */
struct path_ahead {
    uint64_t address;
    int32_t sp, sp_at_call; /* the highest, of several calls */
    bool has_called;
    struct kept_register fp, link;
};

enum sight {
    SEES_NOTHING,
    SEES_DOUBT,
    SEES_FRAME,     /* the frame record is still to be taken down */
    SEES_RETURN,    /* the path says where everything is */
    SEES_FP_STORED, /* a prologue is ahead */
    SEES_FP_SET,    /* the end of a prologue is ahead */
    SEES_PATH_GO_ON /* not a result */
};

struct search_ahead {
    struct jl_code_reader *reader;
    uint64_t start, end; /* a path that goes outside has left the function */
    bool keeps_record, stops_at_call;
    bool may_leave; /* some path jumped away, which might have been a tail call */
    struct path_ahead path, waiting[MAX_FORKS_AHEAD];
    uint64_t forks[MAX_FORKS_AHEAD];
    size_t waiting_count, fork_count;
};

static void follow_move(struct kept_register *kept, bool is_store, int32_t slot)
{
    if (is_store && kept->where == KEPT_UNSEEN)
        kept->where = KEPT_IN_REGISTER;
    else if (!is_store && kept->where != KEPT_IN_REGISTER)
        *kept = (struct kept_register){KEPT_IN_SLOT, slot};
}

static enum sight see_frame_record(const struct search_ahead *search, struct jl_effect effect)
{
    if (effect.moves_fp)
        return effect.is_store ? SEES_FP_STORED : SEES_FRAME;
    if (effect.kind == JL_EFFECT_SETS_FRAME)
        return SEES_FP_SET;
    if (effect.kind == JL_EFFECT_DROPS_FRAME || effect.kind == JL_EFFECT_CHANGES_FP ||
        effect.kind == JL_EFFECT_LOSES_SP ||
        (effect.kind == JL_EFFECT_CALLS && search->stops_at_call))
        return SEES_FRAME;
    return SEES_PATH_GO_ON;
}

/*
 * After a call that never returns, a path runs on into the next function. That one returns with the
 * stack as it was at the call, whereas a true return has first taken the frame down.
 */
static bool return_is_believable(const struct search_ahead *search)
{
    const struct path_ahead *path = &search->path;
    if (path->sp < 0 || !path->has_called)
        return path->sp >= 0;
    if (search->reader->cpu->has_link_register)
        return path->link.where != KEPT_UNSEEN && path->sp > path->sp_at_call;
    return path->sp > path->sp_at_call && (path->sp - path->sp_at_call) % 16 == 8;
}

static enum sight follow_fork(struct search_ahead *search, uint64_t from, struct jl_effect effect)
{
    for (size_t i = 0; i < search->fork_count; i++) {
        if (search->forks[i] == from)
            return SEES_NOTHING;
    }
    if (search->fork_count == MAX_FORKS_AHEAD)
        return SEES_NOTHING;
    search->forks[search->fork_count++] = from;
    struct path_ahead *taken = &search->path;
    if (effect.kind == JL_EFFECT_BRANCHES) {
        taken = &search->waiting[search->waiting_count++];
        *taken = search->path;
    }
    taken->address = from + (uint64_t)(int64_t)effect.distance;
    return SEES_PATH_GO_ON;
}

static enum sight step_ahead(struct search_ahead *search)
{
    struct path_ahead *path = &search->path;
    uint64_t address = path->address;
    bool is_inside = address >= search->start && address < search->end;
    struct jl_effect effect =
        is_inside ? effect_at(search->reader, address) : (struct jl_effect){JL_EFFECT_JUMPS_AWAY};
    enum sight sight = search->keeps_record ? see_frame_record(search, effect) : SEES_PATH_GO_ON;
    if (sight != SEES_PATH_GO_ON)
        return sight;
    if (llabs((long long)path->sp + effect.sp_change) > LARGEST_FRAME_AHEAD)
        return SEES_NOTHING;

    if (effect.moves_fp)
        follow_move(&path->fp, effect.is_store, path->sp + effect.slot);
    if (effect.moves_link)
        follow_move(&path->link, effect.is_store, path->sp + effect.link_slot);
    path->sp += effect.sp_change;
    path->address += effect.length;
    switch (effect.kind) {
    case JL_EFFECT_CALLS:
        path->sp_at_call = path->has_called ? JL_MAX(path->sp_at_call, path->sp) : path->sp;
        path->has_called = true;
        return SEES_PATH_GO_ON;
    case JL_EFFECT_RETURNS:
        return return_is_believable(search) ? SEES_RETURN
               : search->keeps_record       ? SEES_DOUBT
                                            : SEES_NOTHING;
    case JL_EFFECT_BRANCHES:
    case JL_EFFECT_JUMPS:
        return follow_fork(search, address, effect);
    case JL_EFFECT_JUMPS_AWAY:
        search->may_leave |= !path->has_called;
        return SEES_NOTHING;
    case JL_EFFECT_STOPS:
    case JL_EFFECT_DROPS_FRAME:
    case JL_EFFECT_LOSES_SP:
        return SEES_NOTHING;
    default:
        return SEES_PATH_GO_ON;
    }
}

/* The frame at the pc is the same whichever way the code goes, so the first answer will do. */
static enum sight look_ahead(struct search_ahead *search, struct jl_pc pc)
{
    search->path = (struct path_ahead){.address = pc.address, .has_called = pc.is_return};
    for (unsigned step = 0; step < MAX_STEPS_AHEAD; step++) {
        enum sight sight = step_ahead(search);
        if (sight == SEES_NOTHING && search->waiting_count)
            search->path = search->waiting[--search->waiting_count];
        else if (sight != SEES_PATH_GO_ON)
            return sight;
    }
    return SEES_NOTHING;
}

/* The rule for a path that has come to a return. */
static bool rule_of_path(const struct jl_cpu *cpu, const struct path_ahead *path,
                         struct jl_rule *rule)
{
    jl_rule_at_entry(cpu, rule);
    int32_t frame_size = rule->cfa.offset[0] += path->sp;
    if (path->fp.where == KEPT_IN_SLOT)
        rule->saves[rule->save_count++] =
            jl_formula_slot(cpu->fp, JL_BASE_CFA, path->fp.slot - frame_size);
    if (path->link.where == KEPT_IN_SLOT)
        rule->return_address = jl_formula_slot(0, JL_BASE_CFA, path->link.slot - frame_size);
    return true;
}

bool jl_rule_from_return(struct jl_code_reader *reader, struct jl_pc pc, struct jl_rule *rule)
{
    struct search_ahead search = {reader, 0, UINT64_MAX};
    return look_ahead(&search, pc) == SEES_RETURN && rule_of_path(reader->cpu, &search.path, rule);
}

bool jl_rule_from_stub(struct jl_code_reader *reader, struct jl_pc pc, struct jl_rule *rule)
{
    const struct jl_stub_jump *jump = &reader->cpu->stub_jump;
    uint64_t address = pc.address;
    jl_rule_at_entry(reader->cpu, rule);
    for (unsigned step = 0; step < jump->max_instructions && !pc.is_return; step++) {
        struct jl_effect effect = effect_at(reader, address);
        size_t size;
        if (effect.kind == JL_EFFECT_JUMPS_AWAY)
            return memcmp(jl_code_at(reader, address, &size), jump->start, jump->start_size) == 0;
        if (effect.kind != JL_EFFECT_GOES_ON || effect.sp_change || effect.moves_link)
            break;
        address += effect.length;
    }
    return false;
}

bool jl_rule_from_frame_records(struct jl_code_reader *reader, struct jl_pc pc,
                                struct jl_rule *rule)
{
    const struct jl_cpu *cpu = reader->cpu;
    struct search_ahead search = {reader, 0, UINT64_MAX, true, true};
    switch (pc.is_return ? SEES_FRAME : look_ahead(&search, pc)) {
    case SEES_FRAME:
        jl_rule_frame_pointer(cpu, rule);
        return true;
    case SEES_RETURN:
        return rule_of_path(cpu, &search.path, rule);
    case SEES_FP_SET:
        if (!cpu->has_link_register) /* it has been pushed, but is still the caller's */
            return rule_of_path(cpu, &(struct path_ahead){.sp = search.path.sp + 8}, rule);
        /* fall through */
    case SEES_FP_STORED:
        /* sp may have moved by now, which matters only if the return address is on the stack. */
        jl_rule_at_entry(cpu, rule);
        return cpu->has_link_register || search.path.sp == 0;
    default:
        return false;
    }
}

/* Code cannot be decoded backwards, so any place that could start such an instruction counts. */
static bool may_follow_epilogue(struct jl_code_reader *reader, uint64_t body, uint64_t pc)
{
    unsigned step = reader->cpu->instruction_alignment;
    for (uint64_t at = pc - JL_MIN(pc - body, LONGEST_EPILOGUE_TAIL); at < pc; at += step) {
        struct jl_effect effect = effect_at(reader, at);
        if (at + effect.length <= pc &&
            ((effect.moves_fp && !effect.is_store) || effect.kind == JL_EFFECT_DROPS_FRAME ||
             (effect.kind == JL_EFFECT_CHANGES_FP && effect.length > 2)))
            return true;
    }
    return false;
}

bool jl_rule_from_prologue(struct jl_code_reader *reader, uint64_t start, uint64_t end,
                           struct jl_pc pc, struct jl_rule *rule)
{
    const struct jl_cpu *cpu = reader->cpu;
    struct jl_prologue prologue;
    size_t size;
    reader->size = 0; /* so that as much as possible is in hand */
    const unsigned char *code = jl_code_at(reader, start, &size);
    if (!jl_match_prologue(cpu, code, (size_t)JL_MIN(size, end - start), &prologue) ||
        !prologue.is_usual)
        return false;
    uint64_t body = start + prologue.steps[prologue.count - 1].end;
    if (pc.address < body) {
        struct path_ahead done = {0};
        for (size_t i = 0; start + prologue.steps[i].end <= pc.address; i++)
            done.sp = prologue.steps[i].sp_depth - jl_cpu_entry_frame_size(cpu);
        return !pc.is_return && rule_of_path(cpu, &done, rule);
    }

    struct search_ahead search = {reader, body, end, true};
    enum sight sight = look_ahead(&search, pc);
    if (sight == SEES_RETURN)
        return !search.path.has_called && rule_of_path(cpu, &search.path, rule);
    if (sight == SEES_NOTHING &&
        !(search.may_leave && may_follow_epilogue(reader, body, pc.address)))
        sight = SEES_FRAME;
    if (sight != SEES_FRAME)
        return false;
    jl_rule_frame_pointer(cpu, rule);
    rule->cfa.offset[0] = prologue.fp_depth;
    rule->saves[0].offset[0] = -prologue.fp_depth;
    rule->return_address.offset[0] = 8 - prologue.fp_depth;
    return true;
}

#endif
