#include "symbols/julia_calls.h"

#include "base/array.h"
#include "base/text.h"

static bool is_same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* Every `+` and `a[i]` is a call of Base, whose files alone have no folder. */
static bool is_primitive(const struct jl_source_frame *frame)
{
    static const char *const files[] = {
        "Base.jl",     "Base_compiler.jl", "bool.jl",  "boot.jl",     "essentials.jl",
        "fastmath.jl", "float.jl",         "int.jl",   "number.jl",   "operators.jl",
        "pointer.jl",  "promotion.jl",     "range.jl", "simdloop.jl", "tuple.jl"};
    const char *file = frame->file;
    while (file && jl_starts_with(file, "./"))
        file += 2;
    for (size_t i = 0; i < JL_COUNT_OF(files); i++)
        if (is_same(file, files[i]))
            return true;
    return false;
}

size_t jl_settle_julia_calls(struct jl_source_frame *frames, size_t count)
{
    size_t kept = count ? 1 : 0;
    for (size_t i = 1; i < count; i++) {
        struct jl_source_frame frame = frames[i], *caller = &frames[kept - 1];
        frame.function_file = frame.file;
        /* The body of a loop under @simd or @threads is still its function's. */
        if (!is_same(frame.function, "macro expansion"))
            frames[kept++] = frame;
        else if (is_same(frame.file, caller->file) && frame.line)
            caller->line = frame.line;
    }
    while (kept > 1 && is_primitive(&frames[kept - 1]))
        kept--;
    return kept;
}
