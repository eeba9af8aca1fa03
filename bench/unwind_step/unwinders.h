/* Three unwinders over the same samples of one x86-64 process. Each keeps its caches. */
#ifndef JL_BENCH_UNWINDERS_H
#define JL_BENCH_UNWINDERS_H

#include "symbols/image.h"
#include "unwind/table.h"

enum {
    MAX_FRAMES = 512
};

struct module {
    char *path;
    uint64_t start, end, bias;
    struct jl_image *image;
    struct jl_cfi cfi;
    struct jl_rule_set rules;
    struct jl_table *table;
};

struct sample {
    struct jl_registers registers;
    struct jl_piece stack;
};

struct module *module_at(uint64_t address); /* or NULL */

/* Each stores the frames' addresses, innermost first, and returns how many there are. */
typedef size_t unwinder(const struct sample *sample, uint64_t *addresses);
unwinder unwind_with_jitlens, unwind_with_libunwind, unwind_with_libdw;

void libdw_add_module(const struct module *module);

static inline bool read_stack(const struct sample *sample, uint64_t address, uint64_t *word)
{
    if (!jl_piece_holds(&sample->stack, address, sizeof *word))
        return false;
    memcpy(word, sample->stack.bytes + (address - sample->stack.address), sizeof *word);
    return true;
}

#endif
