/*
 * Rules by address: a sorted array of 4-byte rows for each 4 KiB page of code. A table over CFI
 * compiles a function when it is first asked about it; one without takes its rows from elsewhere.
 */
#ifndef JL_UNWIND_TABLE_H
#define JL_UNWIND_TABLE_H

#include "unwind/cfi.h"

struct jl_table;

/* Borrows rules, and the bytes of cfi, which may be NULL. Returns NULL when memory runs out. */
struct jl_table *jl_table_create(struct jl_rule_set *rules, const struct jl_cfi *cfi);
void jl_table_destroy(struct jl_table *table); /* accepts NULL */

/* The rule at an address, or NULL if there is none. */
const struct jl_rule *jl_table_find(struct jl_table *table, uint64_t address);

/* Gives [start, end) a rule from the table's set by its number, or none for 0. False: no memory. */
bool jl_table_set(struct jl_table *table, uint64_t start, uint64_t end, uint32_t rule_number);

/*
 * The bounds of the FDE that covers an address. If none does it returns false, and the bounds are
 * those of the hole between the neighbouring FDEs.
 */
bool jl_table_bounds(struct jl_table *table, uint64_t address, uint64_t *start, uint64_t *end);

size_t jl_table_bytes(const struct jl_table *table); /* memory in use, without the shared rules */

#endif
