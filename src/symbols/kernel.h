/* Names of kernel functions, from the running kernel or a kallsyms file. */
#ifndef JL_SYMBOLS_KERNEL_H
#define JL_SYMBOLS_KERNEL_H

#include "symbols/image.h"

#define JL_RUNNING_KALLSYMS "/proc/kallsyms"

/* Where the kernel lay in the boot that was recorded. Each boot puts it somewhere else. */
struct jl_kernel_placement {
    const char *anchor_name; /* the symbol at the kernel's first byte */
    uint64_t anchor_address; /* 0: not known, and the addresses are taken as they are */
    uint64_t start, end;     /* without the modules */
};

struct jl_kernel_symbols;

/*
 * Copies the placement, which may be NULL. The running kernel is asked for one symbol at a time, if
 * BPF is allowed. Otherwise the file is read in the background, and a look-up waits for that.
 * Nothing is named if the path is NULL, the file is missing or its addresses are hidden.
 */
struct jl_kernel_symbols *jl_kernel_symbols_open(const char *kallsyms_path,
                                                 const struct jl_kernel_placement *placement);
/* Accepts NULL, and never waits long. */
void jl_kernel_symbols_destroy(struct jl_kernel_symbols *symbols);

/* Whether a look-up would wait. Accepts NULL. */
bool jl_kernel_symbols_are_loading(const struct jl_kernel_symbols *symbols);

/* Both addresses are those of the recorded boot. The name is good until the next call. */
bool jl_kernel_symbol_at(struct jl_kernel_symbols *symbols, uint64_t address,
                         struct jl_symbol *symbol);

/* The build id of the running kernel. Returns its size, or 0. */
size_t jl_running_kernel_build_id(unsigned char bytes[20]);

#endif
