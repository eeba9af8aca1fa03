/* Reads .eh_frame and .debug_frame into rules. Allocates nothing, so a signal handler may use it.
 */
#ifndef JL_UNWIND_CFI_H
#define JL_UNWIND_CFI_H

#include "unwind/fde.h"
#include "unwind/rule.h"

/*
 * Calls visit for each row of an FDE that overlaps [from, to), in order. Rows that cannot be
 * expressed, and all after a damaged instruction, are left out.
 */
typedef void jl_cfi_visitor(void *context, uint64_t start, uint64_t end,
                            const struct jl_rule *rule);
void jl_cfi_rows(const struct jl_cfi *cfi, const struct jl_fde *fde, uint64_t from, uint64_t to,
                 jl_cfi_visitor *visit, void *context);

/* One rule, with no table: through the header if there is one, else by reading every FDE. */
bool jl_cfi_rule_at(const struct jl_cfi *cfi, uint64_t address, struct jl_rule *rule);

#endif
