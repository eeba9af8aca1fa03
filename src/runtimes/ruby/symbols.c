#include "runtimes/ruby/symbols.h"

enum {
    WORD = 8,
    SCOPE_BITS = 4,
    IDS_IN_A_ROW = 512,
    ROWS = 16, /* in ruby_global_symbols, after the last serial number and a hash table */
    MIN_FIRST_SERIAL = 200,
    MAX_FIRST_SERIAL = 400,
    SEARCH_PAUSE = 20000000 /* nanoseconds */
};

/* An operator's ID is its serial number. Those of other IDs begin after the last operator's. */
static uint64_t serial_of(uint64_t id)
{
    enum {
        LAST_OPERATOR_AT_MOST = 0xff
    };
    return id <= LAST_OPERATOR_AT_MOST ? id : id >> SCOPE_BITS;
}

static char *name_in(const struct jl_ruby_vm *vm, uint64_t table, uint64_t id)
{
    struct jl_sampled_memory now = jl_ruby_memory_now(vm);
    uint64_t serial = serial_of(id);
    uint64_t row = jl_ruby_element(vm->layout, &now, jl_sampled_word(&now, table + ROWS),
                                   serial / IDS_IN_A_ROW);
    return jl_ruby_string(vm->layout, &now,
                          jl_ruby_element(vm->layout, &now, row, serial % IDS_IN_A_ROW * 2));
}

static bool is_table(const struct jl_ruby_vm *vm, uint64_t address)
{
    char *name = name_in(vm, address, '+');
    bool is_right = name && strcmp(name, "+") == 0;
    free(name);
    return is_right;
}

/* No build exports the table. In the file it has its first serial number, and then zeros. */
static uint64_t search_table(const struct jl_ruby_vm *vm)
{
    const struct jl_runtime_host *host = vm->host;
    struct jl_piece segment;
    size_t count = 0;
    while (host->own_segment(host->context, count, &segment))
        count++;
    while (count-- && host->own_segment(host->context, count, &segment) &&
           segment.address > vm->binary.code.start) {
        for (uint32_t at = -segment.address % WORD; at + ROWS + WORD <= segment.size; at += WORD) {
            uint64_t serial = jl_word_in(segment.bytes, at);
            if (serial >= MIN_FIRST_SERIAL && serial <= MAX_FIRST_SERIAL &&
                !jl_word_in(segment.bytes, at + WORD) && !jl_word_in(segment.bytes, at + ROWS) &&
                is_table(vm, segment.address + at))
                return segment.address + at;
        }
    }
    return 0;
}

char *jl_ruby_id_name(struct jl_ruby_vm *vm, uint64_t id)
{
    if (!vm->symbol_table && vm->host->look_time >= vm->symbol_search_time) {
        vm->symbol_table = search_table(vm);
        vm->symbol_search_time = vm->host->look_time + SEARCH_PAUSE;
    }
    return vm->symbol_table ? name_in(vm, vm->symbol_table, id) : NULL;
}
