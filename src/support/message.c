#include "support/message.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"

static atomic_bool progress_is_shown;

void jl_error_set(struct jl_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *prefix, const char *format,
                                                             va_list arguments, const char *ending)
{
    char raw[2048], clean[2048];
    vsnprintf(raw, sizeof raw, format, arguments);
    jl_text_clean_copy(clean, sizeof clean, raw, strlen(raw));
    jl_progress_clear();
    fprintf(stderr, "jitlens: %s%s%s", prefix, clean, ending);
}

void jl_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("", format, arguments, "\n");
    va_end(arguments);
}

void jl_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("warning: ", format, arguments, "\n");
    va_end(arguments);
}

void jl_progress(const char *format, ...)
{
    static uint64_t next_time;
    uint64_t now = jl_now();
    if (!next_time) /* quick work shows nothing */
        next_time = now + 300 * JL_MILLISECOND;
    if (now < next_time)
        return;
    next_time = now + 100 * JL_MILLISECOND;
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line("", format, arguments, "");
    va_end(arguments);
    progress_is_shown = true;
}

void jl_progress_clear(void)
{
    if (atomic_exchange(&progress_is_shown, false))
        fputs("\r\033[K", stderr);
}
