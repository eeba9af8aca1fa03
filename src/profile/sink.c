#include "profile/sink.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

void jl_sink_init(struct jl_sink *sink, jl_sink_writer *writer, void *context)
{
    sink->write = writer;
    sink->context = context;
    sink->fd = -1;
    sink->error = 0;
    sink->used = 0;
}

void jl_sink_init_fd(struct jl_sink *sink, int fd)
{
    jl_sink_init(sink, NULL, NULL);
    sink->fd = fd;
}

static int sink_append_to_memory(void *context, const void *bytes, size_t size)
{
    struct jl_buffer *memory = context;
    jl_put_bytes(memory, bytes, size);
    return memory->has_failed ? ENOMEM : 0;
}

void jl_sink_init_memory(struct jl_sink *sink, struct jl_buffer *bytes)
{
    jl_sink_init(sink, sink_append_to_memory, bytes);
}

static int sink_write_to_fd(int fd, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written ? errno : EIO;
        bytes += written;
        size -= (size_t)written;
    }
    return 0;
}

bool jl_sink_flush(struct jl_sink *sink)
{
    if (sink->used && !sink->error)
        sink->error = sink->write ? sink->write(sink->context, sink->buffer, sink->used)
                                  : sink_write_to_fd(sink->fd, sink->buffer, sink->used);
    sink->used = 0;
    return !sink->error;
}

void jl_sink_fail(struct jl_sink *sink, int error)
{
    if (!sink->error)
        sink->error = error;
}

void jl_sink_bytes(struct jl_sink *sink, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (sink->used == sizeof sink->buffer && !jl_sink_flush(sink))
            return;
        size_t part = JL_MIN(size - done, sizeof sink->buffer - sink->used);
        memcpy(sink->buffer + sink->used, (const char *)bytes + done, part);
        sink->used += part;
        done += part;
    }
}

static void sink_digits(struct jl_sink *sink, uint64_t value, unsigned fewest)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value || sizeof digits - first < fewest);
    jl_sink_bytes(sink, digits + first, sizeof digits - first);
}

void jl_sink_unsigned(struct jl_sink *sink, uint64_t value)
{
    sink_digits(sink, value, 1);
}

void jl_sink_signed(struct jl_sink *sink, int64_t value)
{
    if (value < 0)
        jl_sink_char(sink, '-');
    sink_digits(sink, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void jl_sink_decimal(struct jl_sink *sink, uint64_t value, unsigned decimals)
{
    for (; decimals && value % 10 == 0; decimals--)
        value /= 10;
    uint64_t scale = 1;
    for (unsigned i = 0; i < decimals; i++)
        scale *= 10;
    sink_digits(sink, value / scale, 1);
    if (decimals) {
        jl_sink_char(sink, '.');
        sink_digits(sink, value % scale, decimals);
    }
}

void jl_sink_format(struct jl_sink *sink, const char *format, ...)
{
    char small[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof small) {
        jl_sink_bytes(sink, small, (size_t)length);
        return;
    }
    char *large = length < 0 ? NULL : malloc((size_t)length + 1);
    if (!large) {
        jl_sink_fail(sink, ENOMEM);
        return;
    }
    va_start(arguments, format);
    vsnprintf(large, (size_t)length + 1, format, arguments);
    va_end(arguments);
    jl_sink_bytes(sink, large, (size_t)length);
    free(large);
}

static void sink_json_byte(struct jl_sink *sink, unsigned char byte)
{
    if (byte == '"' || byte == '\\' || byte == '\n') {
        jl_sink_char(sink, '\\');
        jl_sink_char(sink, (char)(byte == '\n' ? 'n' : byte));
    } else if (byte < 0x20 || byte == 0x7f || byte == '<' || byte == '>' || byte == '&') {
        jl_sink_text(sink, "\\u00");
        jl_sink_char(sink, "0123456789abcdef"[byte >> 4]);
        jl_sink_char(sink, "0123456789abcdef"[byte & 15]);
    } else {
        jl_sink_char(sink, (char)byte);
    }
}

void jl_sink_json_bytes(struct jl_sink *sink, const char *text, size_t length)
{
    jl_sink_char(sink, '"');
    for (size_t at = 0; at < length;) {
        size_t clean_end = at + jl_text_clean_prefix(text + at, length - at);
        for (; at < clean_end; at++)
            sink_json_byte(sink, (unsigned char)text[at]);
        if (at == length)
            break;
        unsigned char unclean = (unsigned char)text[at++];
        if (unclean < 0x80)
            sink_json_byte(sink, unclean);
        else
            jl_sink_text(sink, "\\ufffd");
    }
    jl_sink_char(sink, '"');
}

void jl_sink_json_string(struct jl_sink *sink, const char *text)
{
    jl_sink_json_bytes(sink, text, strlen(text));
}

void jl_sink_markup(struct jl_sink *sink, const char *text)
{
    for (;; text++) {
        size_t plain = strcspn(text, "<>&\"'");
        jl_sink_bytes(sink, text, plain);
        text += plain;
        if (!*text)
            return;
        jl_sink_format(sink, "&#%d;", *text);
    }
}
