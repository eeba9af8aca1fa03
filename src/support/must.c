#include "support/must.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/message.h"

void jl_out_of_memory(void)
{
    jl_say("out of memory");
    exit(1);
}

void *jl_must_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    JL_MUST(memory);
    return memory;
}

void *jl_must_copy(const void *bytes, size_t size)
{
    void *copy = malloc(size ? size : 1);
    JL_MUST(copy);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *jl_must_strdup(const char *text)
{
    return jl_must_copy(text, strlen(text) + 1);
}

char *jl_must_format(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    JL_MUST(length >= 0);
    return text;
}
