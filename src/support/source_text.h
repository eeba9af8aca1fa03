/* What the recorder and the readers of source files must agree on. */
#ifndef JL_SUPPORT_SOURCE_TEXT_H
#define JL_SUPPORT_SOURCE_TEXT_H

#include <stddef.h>
#include <stdint.h>

enum {
    JL_MAX_SOURCE_BYTES = 32 << 20
};

/* The path that a frame's file means, which the caller frees. Node spells it as a URL. */
char *jl_source_path(const char *name);

/* Profiles hold these, so their meaning must never change. */
struct jl_text_checksum {
    uint32_t size, crc32;
};

/*
 * Of up to `most` bytes of a text. A byte order mark, carriage returns and the line ends after the
 * last line do not count, since checkouts of one text differ in those.
 */
struct jl_text_checksum jl_checksum_text(const char *text, size_t length, uint32_t most);

#endif
