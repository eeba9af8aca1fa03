/*
 * Buffered output to a file descriptor, to memory or through a callback. The first failure sticks
 * and later writes do nothing, so a writer checks once, with jl_sink_flush. Nothing here depends on
 * the locale.
 */
#ifndef JL_PROFILE_SINK_H
#define JL_PROFILE_SINK_H

#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

/* Takes all the bytes and returns 0, or returns an errno value. */
typedef int jl_sink_writer(void *context, const void *bytes, size_t size);

struct jl_sink {
    jl_sink_writer *write; /* NULL: to fd */
    void *context;
    int fd;
    int error; /* an errno value, or 0 */
    size_t used;
    char buffer[16384];
};

void jl_sink_init(struct jl_sink *sink, jl_sink_writer *writer, void *context);
void jl_sink_init_fd(struct jl_sink *sink, int fd);                      /* borrows fd */
void jl_sink_init_memory(struct jl_sink *sink, struct jl_buffer *bytes); /* appends to bytes */

/* Writes what is buffered. Returns false if anything has failed: see sink->error. */
bool jl_sink_flush(struct jl_sink *sink);
void jl_sink_fail(struct jl_sink *sink, int error);

void jl_sink_bytes(struct jl_sink *sink, const void *bytes, size_t size);

static inline void jl_sink_char(struct jl_sink *sink, char character)
{
    if (sink->used == sizeof sink->buffer)
        jl_sink_flush(sink);
    sink->buffer[sink->used++] = character;
}

static inline void jl_sink_text(struct jl_sink *sink, const char *text)
{
    jl_sink_bytes(sink, text, strlen(text));
}

void jl_sink_unsigned(struct jl_sink *sink, uint64_t value);
void jl_sink_signed(struct jl_sink *sink, int64_t value);

/* value / 10^decimals, exactly and with no trailing zeros. decimals is at most 18. */
void jl_sink_decimal(struct jl_sink *sink, uint64_t value, unsigned decimals);

/* As printf. In the library keep to integers and strings, as the host may have set a locale. */
void jl_sink_format(struct jl_sink *sink, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Any bytes as a quoted JSON string. Invalid UTF-8 becomes U+FFFD. Control characters, '<', '>' and
 * '&' are escaped, so the result is also safe inside an HTML script element.
 */
void jl_sink_json_bytes(struct jl_sink *sink, const char *text, size_t length);
void jl_sink_json_string(struct jl_sink *sink, const char *text);

/* Clean text, escaped for the content or a quoted attribute of an XML or HTML element. */
void jl_sink_markup(struct jl_sink *sink, const char *text);

#endif
