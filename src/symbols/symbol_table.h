/*
 * Function names by address. Adding is cheap: aliases are weighed, and names demangled, only for
 * the addresses that are asked about. A zeroed table is empty.
 */
#ifndef JL_SYMBOLS_SYMBOL_TABLE_H
#define JL_SYMBOLS_SYMBOL_TABLE_H

#include "base/arena.h"
#include "symbols/ranges.h"
#include "symbols/symbol.h"

/* Among aliases, a higher trait outweighs all the lower ones. */
enum {
    JL_SYMBOL_STUB = 1,
    JL_SYMBOL_EXPORTED = 2,
    JL_SYMBOL_FUNCTION = 4, /* not a mere label */
};

struct jl_symbol_entry {
    const char *name;
    const char *shown; /* once asked for: the readable name of the best alias */
    unsigned traits;
};

struct jl_symbol_table {
    JL_ARRAY(struct jl_symbol_entry) entries;
    struct jl_ranges ranges;
    struct jl_arena names;
    unsigned languages; /* those of the binary, for demangling */
};

/* Borrows the name. Sort the table's ranges before the first look-up. */
void jl_symbol_table_add(struct jl_symbol_table *table, const char *name, uint64_t start,
                         uint64_t end, unsigned traits);
bool jl_symbol_table_find(struct jl_symbol_table *table, uint64_t address,
                          struct jl_symbol *symbol);
void jl_symbol_table_deinit(struct jl_symbol_table *table);

#endif
