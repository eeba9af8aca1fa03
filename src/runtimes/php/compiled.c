#include "runtimes/php/compiled.h"

#include "runtimes/php/cpu.h"
#include "runtimes/sampled_memory.h"

enum {
    WORD = 8,
    REACH = 1024,           /* bytes of code */
    REACH_IN_FUNCTION = 64, /* where no loop starts a trace, and so none would be noticed */
    ENTRY_CODE_SIZE = 24,
    ENTRY_OPLINE = 56,   /* the code's address follows */
    MIN_ENTRY_SIZE = 80, /* early in 8.0, where those two lie a word lower */
    MAX_ENTRY_SIZE = 128,
    MAX_SEARCHES = 3,
    MAX_CANDIDATES = 4096,
    MIN_ADDRESS = 1 << 24, /* numbers are more often below it */
    PAGE = 4096,
    MAX_ZEROED_PAGES = 128 /* of a binary's variables, past those that its file holds */
};

static const uint64_t max_shared_memory = UINT64_C(4) << 30;

struct php_trace {
    uint64_t opline;
    struct jl_range code;
};

static bool read_trace(const struct jl_runtime_host *host, const struct jl_php_traces *traces,
                       uint32_t number, uint64_t pc, struct php_trace *trace)
{
    unsigned char entry[MIN_ENTRY_SIZE];
    if (!host->read(host->context, traces->table + (uint64_t)number * traces->entry_size, entry,
                    sizeof entry) ||
        (uint32_t)jl_word_in(entry, 0) != number)
        return false;
    uint32_t opline = ENTRY_OPLINE - (traces->entry_size == MIN_ENTRY_SIZE ? WORD : 0);
    uint64_t start = jl_word_in(entry, opline + WORD);
    *trace = (struct php_trace){jl_word_in(entry, opline),
                                {start, start + (uint32_t)jl_word_in(entry, ENTRY_CODE_SIZE)}};
    return jl_range_holds(trace->code, pc);
}

struct table_search {
    const struct jl_runtime_host *host;
    uint32_t number;
    uint64_t pc;
    unsigned candidates;
    struct jl_php_traces found;
};

/* The first trace has the number 1, and is its own root. */
static bool is_table(struct table_search *search, uint64_t address)
{
    unsigned char head[MAX_ENTRY_SIZE + WORD];
    struct php_trace trace;
    if (address < MIN_ADDRESS || search->pc - address >= max_shared_memory || address % WORD ||
        search->candidates++ >= MAX_CANDIDATES ||
        !search->host->read(search->host->context, address, head, sizeof head))
        return false;
    for (uint32_t size = MIN_ENTRY_SIZE; size <= MAX_ENTRY_SIZE; size += WORD) {
        search->found = (struct jl_php_traces){address, size};
        if (jl_word_in(head, size) == (UINT64_C(1) << 32 | 1) &&
            read_trace(search->host, &search->found, search->number, search->pc, &trace))
            return true;
    }
    return false;
}

static bool search_after(struct table_search *search, uint64_t address)
{
    uint64_t words[PAGE / WORD];
    for (uint64_t page = address / PAGE; page < address / PAGE + MAX_ZEROED_PAGES; page++) {
        if (!search->host->read(search->host->context, page * PAGE, words, sizeof words))
            return false;
        for (size_t i = 0; i < JL_COUNT_OF(words); i++)
            if (is_table(search, words[i]))
                return true;
    }
    return false;
}

/* The table is in OPcache's shared memory, below the code. A zeroed variable points to it. */
static void find_table(struct jl_php_traces *traces, struct table_search search)
{
    struct jl_piece segment, next;
    const struct jl_runtime_host *host = search.host;
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++) {
        bool is_last_of_binary = !host->own_segment(host->context, i + 1, &next) ||
                                 (next.size >= 4 && memcmp(next.bytes, "\177ELF", 4) == 0);
        if (is_last_of_binary && search_after(&search, segment.address + segment.size)) {
            *traces = search.found;
            return;
        }
    }
}

static bool find_trace(struct jl_php_traces *traces, struct jl_php_finder *finder, uint64_t pc,
                       struct php_trace *trace)
{
    uint32_t number;
    if (!jl_php_read(finder, finder->layout->current_frame + JL_PHP_TRACE_NUMBER, &number,
                     sizeof number) ||
        !number)
        return false;
    if (!traces->table && traces->searches++ < MAX_SEARCHES)
        find_table(traces, (struct table_search){finder->host, number, pc});
    return traces->table && read_trace(finder->host, traces, number, pc, trace);
}

static uint64_t last_opline_in(const struct jl_runtime_host *host,
                               const struct jl_php_function *function, uint64_t from, uint64_t to)
{
    const struct jl_php_cpu *cpu = jl_php_cpu_for(host->cpu->arch);
    unsigned char bytes[REACH];
    struct jl_piece code = {from, host->read_code(host->context, from, bytes, to - from), bytes};
    return cpu ? cpu->last_opline_in(&code, function) : 0;
}

uint32_t jl_php_compiled_line(struct jl_php_traces *traces, struct jl_php_finder *finder,
                              const struct jl_php_function *function, uint64_t pc)
{
    uint32_t line = (uint32_t)jl_map_get(&function->code->lines, pc);
    if (line)
        return line;
    struct php_trace trace;
    bool is_in_trace = find_trace(traces, finder, pc, &trace);
    uint64_t from =
        pc - (is_in_trace ? JL_MIN(pc - trace.code.start, (uint64_t)REACH) : REACH_IN_FUNCTION);
    uint64_t opline = last_opline_in(finder->host, function, from, pc);
    /* A trace that began in another function has come into this one by a call. */
    if (!opline && is_in_trace)
        opline = jl_php_has_opline(function, trace.opline) ? trace.opline : function->oplines.start;
    line = jl_php_line_of(finder, function, opline);
    jl_php_remember_line(function->code, pc, line);
    return line;
}
