/* The input is a byte of choices, the size of .eh_frame_hdr in two bytes, it, and .eh_frame. */
#include "fuzz.h"
#include "support/must.h"
#include "unwind/table.h"

enum {
    MAX_FDES = 16,
    MAX_ROWS = 32,
    HEADER_ADDRESS = 0x2000,
};

struct probe {
    struct jl_table *table;
    const struct jl_cfi *cfi;
    struct jl_cursor stack;
    unsigned rows;
};

static void probe_row(void *context, uint64_t start, uint64_t end, const struct jl_rule *rule)
{
    struct probe *probe = context;
    FUZZ_CHECK(start < end);
    if (probe->rows++ >= MAX_ROWS)
        return;
    fuzz_step(probe->cfi->cpu, rule, probe->stack);
    fuzz_step(probe->cfi->cpu, jl_table_find(probe->table, end - 1), probe->stack);
}

static void probe_fdes(struct probe *probe)
{
    struct jl_fde fde;
    struct jl_rule rule;
    uint64_t start, end;
    size_t position = 0;
    for (int i = 0; i < MAX_FDES && jl_cfi_next_fde(probe->cfi, &position, &fde); i++) {
        jl_cfi_rows(probe->cfi, &fde, 0, UINT64_MAX, probe_row, probe);
        jl_table_bounds(probe->table, fde.end, &start, &end);
        if (jl_cfi_rule_at(probe->cfi, fde.start, &rule))
            fuzz_step(probe->cfi->cpu, &rule, probe->stack);
    }
    jl_cfi_frames_address(&probe->cfi->header, &start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jl_cursor input = jl_cursor_over(data, size), header;
    uint8_t choices;
    uint16_t header_size;
    if (!jl_take_u8(&input, &choices) || !jl_take_u16(&input, &header_size) ||
        !jl_take_part(&input, header_size, &header))
        return 0;
    void *header_copy = jl_must_copy(header.data, header.size); /* so that its end is guarded */
    struct jl_cfi cfi = {
        .cpu = jl_cpu_for(choices & 1 ? JL_ARCH_AARCH64 : JL_ARCH_X86_64),
        .frames = {HEADER_ADDRESS + header_size, jl_cursor_left(&input), jl_cursor_here(&input)},
        .header = {HEADER_ADDRESS, header_size, header_copy},
        .is_debug_frame = choices & 2,
    };
    struct jl_rule_set rules = {0};
    struct probe probe = {jl_table_create(&rules, &cfi), &cfi, input};
    probe_fdes(&probe);
    jl_table_destroy(probe.table);
    jl_rule_set_deinit(&rules);
    free(header_copy);
    return 0;
}
