#include "runtimes/name_parser.h"

#include <string.h>

struct jl_span jl_span_of(const char *text)
{
    return (struct jl_span){text, strlen(text)};
}

static bool take_tier_mark(struct jl_code_name *name, const struct jl_tier_mark *marks,
                           bool is_prefix)
{
    struct jl_span *function = &name->function;
    for (; marks->text; marks++) {
        size_t length = strlen(marks->text);
        if (length > function->length ||
            memcmp(function->text + (is_prefix ? 0 : function->length - length), marks->text,
                   length) != 0)
            continue;
        *function =
            (struct jl_span){function->text + (is_prefix ? length : 0), function->length - length};
        name->tier = marks->tier;
        return true;
    }
    return false;
}

bool jl_take_tier_prefix(struct jl_code_name *name, const struct jl_tier_mark *marks)
{
    return take_tier_mark(name, marks, true);
}

bool jl_take_tier_suffix(struct jl_code_name *name, const struct jl_tier_mark *marks)
{
    return take_tier_mark(name, marks, false);
}

bool jl_take_trailing_number(struct jl_span *span, char separator, uint32_t *number)
{
    size_t start = span->length;
    while (start > 0 && span->text[start - 1] >= '0' && span->text[start - 1] <= '9')
        start--;
    if (start == 0 || start == span->length || span->text[start - 1] != separator)
        return false;
    *number = 0;
    for (size_t at = start; at < span->length; at++)
        *number = *number * 10 + (uint32_t)(span->text[at] - '0');
    span->length = start - 1;
    return true;
}
