/* Finds the tables that the Go linker leaves in every binary, stripped or not: Go 1.18 and later.
 */
#ifndef JL_SYMBOLS_GO_MODULE_H
#define JL_SYMBOLS_GO_MODULE_H

#include "base/cursor.h"
#include "symbols/elf_file.h"

enum {
    JL_GO_FUNCDATA_GUESSES = 12
};

/* The cursors run from the start of each part of the pclntab to the end of its segment. */
struct jl_go_module {
    bool has_start_lines; /* since Go 1.20, which also changed the records of inlined calls */
    uint8_t instruction_unit, pointer_size;
    uint64_t function_count;
    struct jl_cursor names, units, files, pc_values, functions;
    uint64_t text; /* functions give their entry as an offset from here */
    /* The words of runtime.moduledata among which releases have kept the base of the funcdata. */
    uint64_t funcdata_guesses[JL_GO_FUNCDATA_GUESSES];
};

bool jl_go_module_find(const struct jl_elf *elf, struct jl_go_module *module);

#endif
