/* Helpers for a runtime's parse_name. */
#ifndef JL_RUNTIMES_NAME_PARSER_H
#define JL_RUNTIMES_NAME_PARSER_H

#include "runtimes/runtime.h"

struct jl_tier_mark {
    const char *text; /* NULL ends a list */
    enum jl_tier tier;
};

struct jl_span jl_span_of(const char *text);
/* If the name's function begins or ends with a mark, these take the mark off and set the tier. */
bool jl_take_tier_prefix(struct jl_code_name *name, const struct jl_tier_mark *marks);
bool jl_take_tier_suffix(struct jl_code_name *name, const struct jl_tier_mark *marks);
/* Takes a separator and a decimal number off the end. */
bool jl_take_trailing_number(struct jl_span *span, char separator, uint32_t *number);

#endif
