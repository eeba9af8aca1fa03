#include "arch/x86_64/analysis/call_sites.h"

#include "arch/x86_64/analysis/state.h"
#include "arch/x86_64/analysis/switches.h"

enum {
    LOOK_BACK = 64, /* bytes before a return address */
    LONGEST_CALL = 9
};

/* The bytes before an address, at the end of a buffer; unreadable ones are zeros. */
static bool read_before(const struct jl_code_source *source, uint64_t address,
                        unsigned char bytes[LOOK_BACK])
{
    /* A mapping begins at a page, and a program's first function can be right there. */
    size_t in_page = JL_MIN((address - 1) % JL_CACHE_PAGE + 1, LOOK_BACK);
    const size_t sizes[] = {LOOK_BACK, JL_MAX(in_page, 32), 32, 16, 13, 12, 8, 7, 6, 5, 4, 3, 2};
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

static void find_call(const struct jl_code_source *source, const unsigned char *end,
                      uint64_t address, struct jl_call_site *site)
{
    if (end[-5] == 0xe8) {
        int32_t distance;
        memcpy(&distance, end - 4, sizeof distance);
        uint64_t target = address + (uint64_t)(int64_t)distance;
        if (distance == 0) /* such a call only reads the pc */
            return;
        if (jl_source_may_be_code(source, target)) {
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
        if (!site->target && jl_source_may_be_code(source, constant_before(start, &call)))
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

bool jl_ends_thread(struct jl_decoder *decoder, uint64_t return_address)
{
    enum {
        EXIT = 60,
        EXIT_GROUP = 231
    };
    uint64_t address = return_address;
    unsigned char first = 0;
    if (decoder->source->read(decoder->source->context, address, &first, 1) && first == 0xf4)
        return true;
    struct jl_x86_instruction instruction;
    struct jl_state state;
    jl_state_begin(&state, false);
    for (unsigned count = 0; count < 6 && jl_decode(decoder, address, &instruction) &&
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
static bool is_first_call(struct jl_decoder *decoder, const unsigned char *end, uint64_t address)
{
    uint64_t since_entry = address - jl_source_facts(decoder->source, address - 1).program_entry;
    if (since_entry <= LOOK_BACK && begins_thread(end, since_entry, address, true))
        return true;
    for (size_t length = 4; length <= LOOK_BACK; length++) {
        const unsigned char *start = end - length;
        if ((start[0] | 2) == 0x33 && start[1] == 0xed &&
            (length == LOOK_BACK || start[-1] != 0x45) &&
            begins_thread(end, length, address, false))
            return jl_ends_thread(decoder, address);
    }
    return false;
}

static void find_planted(struct jl_decoder *decoder, const unsigned char *end, uint64_t address,
                         struct jl_call_site *site)
{
    enum {
        BEFORE = 2,
        AFTER = 16
    };
    unsigned char bytes[BEFORE + AFTER] = {end[-2], end[-1]}, *code = bytes + BEFORE;
    struct jl_rule rule;
    const struct jl_code_source *source = decoder->source;
    size_t size = source->read(source->context, address, code, AFTER);
    site->is_root =
        jl_is_coroutine_exit(&(struct jl_piece){address - BEFORE, BEFORE + size, bytes}, address);
    if (site->is_root || jl_rule_signal_return(jl_cpu_for(JL_ARCH_X86_64), code, size, &rule))
        site->kind = JL_SITE_PLANTED;
}

const struct jl_call_site *jl_call_site_at(struct jl_decoder *decoder,
                                           struct jl_analysis_cache *cache, uint64_t return_address)
{
    static const struct jl_call_site no_call, unreadable = {JL_SITE_CALL};
    struct jl_pc pc = {return_address, true};
    struct jl_call_site *site = jl_cache_find(cache, JL_CACHED_CALL_SITE, pc);
    if (!site && (return_address < JL_CACHE_PAGE ||
                  !jl_source_may_be_code(decoder->source, return_address - 1)))
        return &no_call;
    if (jl_source_is_lost(decoder->source, return_address - 1))
        return &unreadable;
    if (!jl_cache_refresh(cache, return_address - 1) && site)
        return site;
    unsigned char bytes[LOOK_BACK];
    if (!read_before(decoder->source, return_address, bytes))
        return &unreadable;
    site = jl_cache_get(cache, JL_CACHED_CALL_SITE, pc, sizeof *site);
    find_call(decoder->source, bytes + LOOK_BACK, return_address, site);
    if (site->kind == JL_SITE_CALL)
        site->is_root = is_first_call(decoder, bytes + LOOK_BACK, return_address);
    else
        find_planted(decoder, bytes + LOOK_BACK, return_address, site);
    return site;
}
