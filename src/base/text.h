/* Names come from profiled programs, so they may hold anything. */
#ifndef JL_BASE_TEXT_H
#define JL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/*
 * Clean text is valid UTF-8 with no control character and no mark that reorders or breaks a line.
 * Returns how many bytes at the start of text are clean.
 */
size_t jl_text_clean_prefix(const char *text, size_t length);

/*
 * Copies text so that it is clean: white space becomes a space, and whatever else is not clean
 * becomes U+FFFD. Cuts between characters to fit capacity, which is at least 1 and includes the
 * NUL. Returns the copy's length.
 */
size_t jl_text_clean_copy(char *out, size_t capacity, const char *text, size_t length);

static inline bool jl_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool jl_ends_with(const char *text, const char *suffix);
const char *jl_base_name(const char *path);

#endif
