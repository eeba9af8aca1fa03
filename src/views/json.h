/* Members of JSON objects. Each writes the comma before it, so an object's first is spelled out. */
#ifndef JL_VIEWS_JSON_H
#define JL_VIEWS_JSON_H

#include "profile/profile.h"
#include "profile/sink.h"

static inline void jl_json_key(struct jl_sink *sink, const char *key)
{
    jl_sink_text(sink, ", \"");
    jl_sink_text(sink, key);
    jl_sink_text(sink, "\": ");
}

static inline void jl_json_number(struct jl_sink *sink, const char *key, uint64_t value)
{
    jl_json_key(sink, key);
    jl_sink_unsigned(sink, value);
}

static inline void jl_json_flag(struct jl_sink *sink, const char *key, bool value)
{
    jl_json_key(sink, key);
    jl_sink_text(sink, value ? "true" : "false");
}

/* Empty text is null. */
static inline void jl_json_text(struct jl_sink *sink, const char *key, const char *text)
{
    jl_json_key(sink, key);
    if (*text)
        jl_sink_json_string(sink, text);
    else
        jl_sink_text(sink, "null");
}

/* Line 0 is null. */
static inline void jl_json_line(struct jl_sink *sink, uint32_t line)
{
    if (line)
        jl_json_number(sink, "line", line);
    else
        jl_json_text(sink, "line", "");
}

/* Opens the nth object of an array, on a line of its own, with a first member that is text. */
static inline void jl_json_open_row(struct jl_sink *sink, size_t nth, const char *key,
                                    const char *text)
{
    jl_sink_format(sink, "%s\n  {\"%s\": ", nth ? "," : "", key);
    jl_sink_json_string(sink, text);
}

/* Opens the nth object of an array with a function's name, file, line and module. */
static inline void jl_json_open_function(struct jl_sink *sink, size_t nth,
                                         const struct jl_profile *profile, uint32_t row)
{
    const struct jl_function *function = &profile->functions.items[row];
    jl_json_open_row(sink, nth, "name", jl_profile_text(profile, function->name));
    jl_json_text(sink, "file", jl_profile_text(profile, function->file));
    jl_json_line(sink, function->line);
    jl_json_text(sink, "module",
                 jl_profile_text(profile, profile->modules.items[function->module].path));
}

#endif
