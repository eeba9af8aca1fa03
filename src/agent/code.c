#include "agent/code.h"

#include "base/array.h"

_Static_assert(sizeof(struct jitlens_function) == 16 * sizeof(void *) + 8, "no padding");

enum {
    LARGEST_FUNCTION = 1 << 29,
    DEEPEST_INLINING = 256
};

static const char *const tier_marks[] = {
    [JITLENS_TIER_INTERPRETED] = " [interpreted]",
    [JITLENS_TIER_BASELINE] = " [baseline]",
    [JITLENS_TIER_OPTIMISED] = " [optimised]",
    [JITLENS_TIER_STUB] = " [stub]",
};

enum jitlens_status jl_function_take(struct jitlens_function *ours, const void *theirs)
{
    return jl_take_sized(ours, sizeof *ours,
                         JL_SIZE_THROUGH(struct jitlens_function, eh_frame_address), theirs,
                         "jitlens_function");
}

void jl_function_complain(const struct jitlens_function *function, const char *problem)
{
    jl_set_error_text("function '%.120s': %s", function->name ? function->name : "", problem);
}

static const char *problem_with_lines(const struct jitlens_function *function)
{
    if (!function->lines)
        return "it has a line_count but no lines";
    for (size_t i = 0; i < function->line_count; i++) {
        if (function->lines[i].offset > function->size)
            return "a line lies past the end of the code";
        if (i && function->lines[i].offset < function->lines[i - 1].offset)
            return "its lines are not in order of offset";
    }
    return NULL;
}

static const char *problem_with_inlines(const struct jitlens_function *function)
{
    uint32_t ends[DEEPEST_INLINING + 1];
    size_t depth = 0;
    ends[0] = (uint32_t)function->size;
    if (!function->inlines)
        return "it has an inline_count but no inlines";
    for (size_t i = 0; i < function->inline_count; i++) {
        const struct jitlens_inline *range = &function->inlines[i];
        if (!range->name || !*range->name || !range->size)
            return "an inlined range has no name or no size";
        if (i && range->offset < range[-1].offset)
            return "its inlined ranges are not in order of offset";
        while (depth && ends[depth] <= range->offset)
            depth--;
        if ((uint64_t)range->offset + range->size > ends[depth])
            return "an inlined range runs past the end of the range or code around it";
        if (depth == DEEPEST_INLINING)
            return "its inlined ranges nest more than 256 deep";
        ends[++depth] = range->offset + range->size;
    }
    return NULL;
}

static const char *problem_with_function(const struct jitlens_function *function)
{
    if (!function->name || !*function->name)
        return "it has no name";
    if (!function->code)
        return "its code is NULL";
    if (!function->size || function->size > LARGEST_FUNCTION)
        return "its size must be from 1 byte to 512 MiB";
    if ((uintptr_t)function->code > UINTPTR_MAX - function->size)
        return "its code runs past the end of memory";
    const char *problem = function->line_count ? problem_with_lines(function) : NULL;
    return problem || !function->inline_count ? problem : problem_with_inlines(function);
}

enum jitlens_status jl_function_check(const struct jitlens_function *function)
{
    if (function->tier >= JL_COUNT_OF(tier_marks) ||
        function->flags & ~(uint32_t)(JITLENS_KEEPS_FRAME_POINTER | JITLENS_FRAMELESS))
        return jl_function_refuse(function, JITLENS_UNSUPPORTED,
                                  "it has a tier or flag that this version of libjitlens lacks");
    const char *problem = problem_with_function(function);
    return problem ? jl_function_refuse(function, JITLENS_INVALID, problem) : JITLENS_OK;
}

void jl_put_code_name(struct jl_buffer *buffer, const struct jl_jit_code *code,
                      uint32_t option_flags)
{
    jl_put_clean_text(buffer, code->function->name, JITLENS_TEXT_MAX);
    const char *mark = tier_marks[code->function->tier];
    if (mark && !(option_flags & JITLENS_NO_TIER_MARKS))
        jl_put_bytes(buffer, mark, strlen(mark));
}

void jl_put_code_text(struct jl_buffer *buffer, const char *text)
{
    jl_put_clean_text(buffer, text, JITLENS_TEXT_MAX);
    jl_put_u8(buffer, 0);
}
