/* The report's account of waiting. */
#include "support/must.h"
#include "views/sections.h"

static const char *name_of_kind(unsigned kind)
{
    return jl_wait_kind_name(kind);
}

static void print_place(const struct jl_terminal *out, const struct jl_hot *hot,
                        const struct jl_blocked_place *place, uint64_t whole)
{
    const struct jl_wait *wait = &place->wait;
    char before[128], line[256];
    snprintf(before, sizeof before, "%7s %10s %7s  %-9s  ", JL_SHARE_TEXT(place->amount, whole),
             hot->weight ? JL_DURATION_TEXT(place->amount) : JL_COUNT_TEXT(place->amount),
             JL_COUNT_TEXT(place->threads), jl_wait_kind_name(wait->kind));
    if (wait->own.file)
        jl_line_place(hot->profile, wait->own.file, wait->own.line, line, sizeof line);
    else
        jl_function_place(hot->profile, wait->own.function, line, sizeof line);
    char *after = jl_must_format("%s%s%s%s%s", *line ? "  " : "", line, *wait->call ? "  (" : "",
                                 wait->call, *wait->call ? ")" : "");
    jl_print_row(out, before,
                 wait->own.function ? jl_function_name(hot->profile, wait->own.function)
                                    : "[no frame of the program]",
                 after);
    free(after);
}

void jl_print_waits(const struct jl_terminal *out, const struct jl_hot *hot,
                    const struct jl_blocked *blocked, size_t limit)
{
    char kinds[JL_PARTS_TEXT_BYTES];
    jl_describe_parts(blocked->by_kind, JL_WAIT_KIND_COUNT, name_of_kind, hot->whole, true, kinds);
    char *line = jl_must_format("By kind: %s", kinds);
    jl_print_paragraph(out, 0, line);
    free(line);
    if (!blocked->places.count)
        return;
    jl_print_heading(out, "Waits that are not idle, by the program's own frame");
    jl_print_line(out, "%7s %10s %7s  %-9s  %s", "share", hot->weight ? "time" : "samples",
                  "threads", "kind", "function");
    for (size_t i = 0; i < JL_MIN(blocked->places.count, limit); i++)
        print_place(out, hot, &blocked->places.items[i],
                    hot->whole - blocked->by_kind[JL_WAIT_IDLE]);
}
