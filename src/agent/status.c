#include "agent/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

static _Thread_local char latest_error[384];

const char *jitlens_status_text(enum jitlens_status status)
{
    static const char *const texts[] = {
        [JITLENS_OK] = "success",
        [JITLENS_INVALID] = "invalid argument",
        [JITLENS_NO_MEMORY] = "out of memory",
        [JITLENS_UNSUPPORTED] = "not supported",
        [JITLENS_COMPILED_OUT] = "compiled out",
        [JITLENS_SYSTEM_ERROR] = "system call failed",
        [JITLENS_UNSAFE_FILE] = "unsafe file",
        [JITLENS_UNREADABLE] = "unreadable code",
        [JITLENS_NOT_FOUND] = "no such function",
        [JITLENS_BUSY] = "already in use",
    };
    return (size_t)status < JL_COUNT_OF(texts) ? texts[status] : "unknown status";
}

const char *jitlens_error(void)
{
    return latest_error;
}

void jl_set_error_text(const char *format, ...)
{
    char raw[sizeof latest_error];
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    jl_text_clean_copy(latest_error, sizeof latest_error, raw, strlen(raw));
    errno = saved_errno;
}

void jl_set_error_from_errno(const char *action, const char *path)
{
    jl_set_error_text("cannot %s %.280s: %s", action, path, strerror(errno));
}

enum jitlens_status jl_take_sized(void *ours, size_t our_size, size_t first_size,
                                  const void *theirs, const char *type_name)
{
    enum {
        LARGEST_STRUCT = 4096
    };
    size_t their_size;
    memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < first_size || their_size > LARGEST_STRUCT || their_size % sizeof(size_t))
        return jl_refuse(JITLENS_INVALID, "struct_size is %zu: set it to sizeof(struct %s)",
                         their_size, type_name);
    for (size_t at = our_size; at < their_size; at++) {
        if (((const unsigned char *)theirs)[at])
            return jl_refuse(JITLENS_UNSUPPORTED,
                             "struct %s uses a field that this version of libjitlens lacks",
                             type_name);
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, JL_MIN(our_size, their_size));
    memcpy(ours, &our_size, sizeof our_size);
    return JITLENS_OK;
}
