#include "live/held_output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/sink.h"

enum {
    KEPT_BYTES = 4 << 20,
    MAX_LINE_BYTES = 512
};

int jl_held_output_create(void)
{
    int held = memfd_create("jitlens-output", MFD_CLOEXEC);
    if (held >= 0)
        (void)fcntl(held, F_SETFL, O_APPEND);
    return held;
}

static off_t size_of(int held)
{
    struct stat status;
    return fstat(held, &status) == 0 ? status.st_size : 0;
}

void jl_held_output_trim(int held)
{
    off_t size = size_of(held);
    if (size > KEPT_BYTES)
        (void)fallocate(held, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size - KEPT_BYTES);
}

void jl_held_output_last_line(int held, char *line, size_t capacity)
{
    char tail[MAX_LINE_BYTES];
    ssize_t got = pread(held, tail, sizeof tail, JL_MAX(size_of(held) - MAX_LINE_BYTES, 0));
    size_t end = (size_t)JL_MAX(got, 0);
    while (end && (tail[end - 1] == '\n' || tail[end - 1] == '\r'))
        end--;
    size_t start = end;
    while (start && tail[start - 1] != '\n' && tail[start - 1] != '\r')
        start--;
    jl_text_clean_copy(line, capacity, tail + start, end - start);
}

void jl_held_output_release(int held, int terminal)
{
    struct jl_sink sink;
    jl_sink_init_fd(&sink, terminal);
    off_t end = size_of(held), at = JL_MAX(end - KEPT_BYTES, 0);
    if (at)
        jl_sink_format(&sink, "jitlens: the first %lld bytes of output were not kept\n",
                       (long long)at);
    char bytes[BUFSIZ];
    for (ssize_t size; at < end && (size = pread(held, bytes, sizeof bytes, at)) > 0; at += size)
        jl_sink_bytes(&sink, bytes, (size_t)size);
    jl_sink_flush(&sink);
}
