/* What the command tells its user: one clean line at a time, on standard error. */
#ifndef JL_SUPPORT_MESSAGE_H
#define JL_SUPPORT_MESSAGE_H

#include <stdbool.h>

#define JL_PRINTF(format_position) \
    __attribute__((format(printf, format_position, (format_position) + 1)))

/* Why something failed: it names the file or call, the cause and, if there is one, the remedy. */
struct jl_error {
    char text[1024];
};

void jl_error_set(struct jl_error *error, const char *format, ...) JL_PRINTF(2);
/* For "return JL_FAIL(error, ...);" in a function that returns bool. */
#define JL_FAIL(...) (jl_error_set(__VA_ARGS__), false)

void jl_say(const char *format, ...) JL_PRINTF(1);
void jl_warn(const char *format, ...) JL_PRINTF(1);

/* A line that the next one overwrites. Shown on a terminal only, ten times a second at most. */
void jl_progress(const char *format, ...) JL_PRINTF(1);
void jl_progress_clear(void);

#endif
