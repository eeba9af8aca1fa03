#include "arch/x86_64/analysis/parts.h"
#include "arch/x86_64/analysis/switches.h"
#include "arch/x86_64/registers.h"

enum {
    LOOK_BACK = 64, /* bytes before a return address */
    LONGEST_CALL = 9,
    REACH_BUDGET = 3000,
    LARGEST_FUNCTION = 64 * 1024
};

/* The bytes before an address, at the end of a buffer; those that cannot be read are zeros. */
static bool read_before(const struct jl_code_source *source, uint64_t address,
                        unsigned char bytes[LOOK_BACK])
{
    static const size_t sizes[] = {LOOK_BACK, 32, 16, 13, 12, 8, 7, 6, 5, 4, 3, 2};
    for (size_t i = 0; i < JL_COUNT_OF(sizes); i++) {
        memset(bytes, 0, LOOK_BACK);
        if (source->read(source->context, address - sizes[i], bytes + LOOK_BACK - sizes[i],
                         sizes[i]) == sizes[i])
            return true;
    }
    return false;
}

/* A far call is made by loading its target into a register just before. */
static uint64_t constant_before(const unsigned char *call_bytes,
                                const struct jl_x86_instruction *call)
{
    struct jl_x86_instruction load;
    bool is_loaded =
        call->source.kind == JL_OPERAND_REGISTER &&
        jl_decode_bytes(call_bytes - 10, 10, call->address - 10, &load) && load.length == 10 &&
        load.operation == JL_OP_MOVE && load.source.kind == JL_OPERAND_CONSTANT &&
        load.target.kind == JL_OPERAND_REGISTER && load.target.base == call->source.base;
    return is_loaded ? (uint64_t)load.source.number : 0;
}

static bool is_code(const struct jl_code_source *source, uint64_t address)
{
    return !source->is_code || source->is_code(source->context, address);
}

static void find_call(const struct jl_code_source *source, const unsigned char *end,
                      uint64_t address, struct jl_call_site *site)
{
    if (end[-5] == 0xe8) {
        int32_t distance;
        memcpy(&distance, end - 4, sizeof distance);
        uint64_t target = address + (uint64_t)(int64_t)distance;
        if (distance == 0) /* it only reads the pc */
            return;
        if (is_code(source, target)) {
            *site = (struct jl_call_site){JL_SITE_CALL, .target = target};
            return;
        }
    }
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        struct jl_x86_instruction call;
        const unsigned char *start = end - length;
        bool has_prefix = (start[0] & 0xf0) == 0x40 && start[1] == 0xff;
        if ((start[0] != 0xff && !has_prefix) ||
            !jl_decode_bytes(start, length, address - length, &call) || call.length != length ||
            call.operation != JL_OP_CALL)
            continue;
        site->kind = JL_SITE_CALL;
        if (!site->target && is_code(source, constant_before(start, &call)))
            site->target = constant_before(start, &call);
    }
}

/* Whether straight-line code from here zeroes rbp, or realigns rsp unsaved, and makes the call. */
static bool begins_thread(const unsigned char *end, size_t length, uint64_t address, bool is_start)
{
    struct jl_state state;
    struct jl_x86_instruction instruction = {0};
    jl_state_begin(&state, false);
    while (length > 0 && jl_decode_bytes(end - length, length, address - length, &instruction)) {
        length -= instruction.length;
        if (length > 0 && instruction.operation >= JL_OP_CALL)
            return false;
        jl_state_run(&state, &instruction);
    }
    return length == 0 && instruction.operation == JL_OP_CALL &&
           (is_start ||
            jl_value_equal(state.registers[JL_X86_RBP], jl_value_of(JL_VALUE_CONSTANT, 0)));
}

bool jl_ends_thread(struct jl_analyser *analyser, uint64_t return_address)
{
    enum {
        EXIT = 60,
        EXIT_GROUP = 231
    };
    uint64_t address = return_address;
    unsigned char first = 0;
    if (analyser->source.read(analyser->source.context, address, &first, 1) && first == 0xf4)
        return true;
    struct jl_x86_instruction instruction;
    struct jl_state state;
    jl_state_begin(&state, false);
    for (unsigned count = 0; count < 6 && jl_decode(&analyser->decoder, address, &instruction) &&
                             instruction.operation < JL_OP_CALL;
         count++, address += instruction.length) {
        struct jl_value number = state.registers[JL_X86_RAX]; /* not known where musl loads al */
        if (instruction.operation == JL_OP_SYSTEM_CALL)
            return number.base != JL_VALUE_CONSTANT || number.offset == EXIT ||
                   number.offset == EXIT_GROUP;
        jl_state_run(&state, &instruction);
    }
    return false;
}

/* The ABI asks the outermost frame to zero rbp, which is how it is known where there is no CFI. */
static bool is_first_call(struct jl_analyser *analyser, const unsigned char *end, uint64_t address)
{
    uint64_t since_entry = address - jl_facts_at(analyser, address - 1).program_entry;
    if (since_entry <= LOOK_BACK && begins_thread(end, since_entry, address, true))
        return true;
    for (size_t length = 4; length <= LOOK_BACK; length++) {
        const unsigned char *start = end - length;
        if ((start[0] | 2) == 0x33 && start[1] == 0xed &&
            (length == LOOK_BACK || start[-1] != 0x45) &&
            begins_thread(end, length, address, false))
            return jl_ends_thread(analyser, address);
    }
    return false;
}

static void find_planted(struct jl_analyser *analyser, const unsigned char *end, uint64_t address,
                         struct jl_call_site *site)
{
    enum {
        BEFORE = 2,
        AFTER = 16
    };
    unsigned char bytes[BEFORE + AFTER] = {end[-2], end[-1]}, *code = bytes + BEFORE;
    struct jl_rule rule;
    const struct jl_code_source *source = &analyser->source;
    size_t size = source->read(source->context, address, code, AFTER);
    site->is_root =
        jl_is_coroutine_exit(&(struct jl_piece){address - BEFORE, BEFORE + size, bytes}, address);
    if (site->is_root || jl_rule_signal_return(jl_cpu_for(JL_ARCH_X86_64), code, size, &rule))
        site->kind = JL_SITE_PLANTED;
}

const struct jl_call_site *jl_call_site_at(struct jl_analyser *analyser, uint64_t return_address)
{
    static const struct jl_call_site no_call, unreadable = {JL_SITE_CALL};
    struct jl_call_site *site = jl_memo_find(analyser, JL_MEMO_CALL_SITE, return_address - 1);
    if (!site && (return_address < JL_CODE_PAGE || !is_code(&analyser->source, return_address - 1)))
        return &no_call;
    if (jl_is_lost(analyser, return_address - 1))
        return &unreadable;
    size_t forgotten = analyser->forgotten.count;
    jl_refresh(analyser, return_address - 1);
    if (site && analyser->forgotten.count == forgotten)
        return site;
    unsigned char bytes[LOOK_BACK];
    if (!read_before(&analyser->source, return_address, bytes))
        return &unreadable;
    site = jl_memo_get(analyser, JL_MEMO_CALL_SITE, return_address - 1, sizeof *site);
    find_call(&analyser->source, bytes + LOOK_BACK, return_address, site);
    if (site->kind == JL_SITE_CALL)
        site->is_root = is_first_call(analyser, bytes + LOOK_BACK, return_address);
    else
        find_planted(analyser, bytes + LOOK_BACK, return_address, site);
    return site;
}

/* Where control can get from the target of a call without making another call. */
struct reach {
    struct jl_range ranges[6];
    uint32_t range_count;
    bool is_open;
    const struct jl_rule *host;
};

static void add_to_reach(void *context, struct jl_range range, uint32_t rule_number)
{
    (void)rule_number;
    struct reach *reach = context;
    for (size_t i = 0; i < reach->range_count; i++) {
        struct jl_range *known = &reach->ranges[i];
        if (range.start <= known->end && known->start <= range.end) {
            *known =
                (struct jl_range){JL_MIN(known->start, range.start), JL_MAX(known->end, range.end)};
            return;
        }
    }
    if (reach->range_count < JL_COUNT_OF(reach->ranges))
        reach->ranges[reach->range_count++] = range;
    else
        reach->is_open = true;
}

/* Steps through PLT slots and other stubs that only jump, so that the real bounds are used. */
static uint64_t past_stubs(struct jl_analyser *analyser, uint64_t address, struct reach *reach)
{
    struct jl_state state;
    struct jl_x86_instruction instruction;
    jl_state_begin(&state, false);
    for (uint64_t at = address, count = 0;
         count < 8 && jl_decode(&analyser->decoder, at, &instruction); count++) {
        at += instruction.length;
        if (instruction.operation == JL_OP_OTHER && !instruction.writes)
            continue;
        uint64_t next = instruction.operation != JL_OP_JUMP
                            ? 0
                            : jl_value_destination(jl_state_read(&state, &instruction.source),
                                                   &analyser->source);
        if (!next)
            break;
        add_to_reach(reach, (struct jl_range){address, at}, 0);
        address = at = next;
    }
    return address;
}

static struct jl_flow_plan flow_from_target(struct jl_analyser *analyser, uint64_t target,
                                            struct reach *reach, struct jl_flow *flow)
{
    uint64_t entry = past_stubs(analyser, target, reach);
    struct jl_code_facts facts = jl_facts_at(analyser, entry);
    bool has_bounds = jl_range_holds(facts.function, entry);
    struct jl_flow_plan plan = {
        entry,
        .bounds = has_bounds ? facts.function : (struct jl_range){entry, entry + LARGEST_FUNCTION},
        .is_end_known = has_bounds,
        .follows_exits = true,
        .is_generated = facts.is_generated,
        .budget = REACH_BUDGET};
    jl_flow_run(analyser, &plan, flow);
    return plan;
}

const struct jl_rule *jl_rule_by_target(struct jl_analyser *analyser, uint64_t target,
                                        struct jl_pc pc)
{
    struct jl_flow flow;
    if (!jl_has_credit(analyser))
        return NULL;
    flow_from_target(analyser, target, &(struct reach){0}, &flow);
    return flow.is_broken ? NULL : jl_flow_rule_at(analyser, pc);
}

static const struct reach *reach_from(struct jl_analyser *analyser, uint64_t target)
{
    static const struct reach anywhere = {.is_open = true};
    jl_refresh(analyser, target);
    struct reach *known = jl_memo_find(analyser, JL_MEMO_REACH, target);
    if (known || !jl_has_credit(analyser))
        return known ? known : &anywhere;
    struct reach reach = {0};
    struct jl_flow flow;
    struct jl_flow_plan plan = flow_from_target(analyser, target, &reach, &flow);
    add_to_reach(&reach, plan.is_end_known ? plan.bounds : flow.extent, 0);
    jl_flow_rows(analyser, add_to_reach, &reach);
    reach.is_open |= flow.has_open_jump || flow.is_cut || flow.is_broken || flow.has_loose_switch;
    reach.host = flow.open_rule;
    known = jl_memo_get(analyser, JL_MEMO_REACH, target, sizeof *known);
    *known = reach;
    return known;
}

enum jl_link jl_link_between(struct jl_analyser *analyser, const struct jl_call_site *site,
                             struct jl_pc callee, const struct jl_rule **host)
{
    *host = NULL;
    if (site->kind == JL_SITE_NO_CALL)
        return JL_LINK_REFUTED;
    if (!site->target || jl_is_lost(analyser, site->target))
        return JL_LINK_POSSIBLE;
    struct jl_range function = jl_facts_at(analyser, jl_pc_for_lookup(callee)).function;
    if (jl_range_holds(function, site->target))
        return JL_LINK_REACHES;
    const struct reach *reach = reach_from(analyser, site->target);
    *host = reach->host;
    for (size_t i = 0; i < reach->range_count; i++)
        if (jl_range_holds(reach->ranges[i], jl_pc_for_lookup(callee)) ||
            jl_range_holds(reach->ranges[i], function.start))
            return JL_LINK_REACHES;
    return reach->is_open ? JL_LINK_POSSIBLE : JL_LINK_REFUTED;
}
