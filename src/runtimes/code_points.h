/* Text from the characters of a runtime's string. */
#ifndef JL_RUNTIMES_CODE_POINTS_H
#define JL_RUNTIMES_CODE_POINTS_H

#include <stddef.h>
#include <stdint.h>

/* UTF-8, which the caller frees. Zeros and what is no character become U+FFFD, in the array too. */
char *jl_text_of_code_points(uint32_t *points, size_t count);

/* The same from UTF-16. */
char *jl_text_of_utf16(const uint16_t *units, size_t count);

#endif
