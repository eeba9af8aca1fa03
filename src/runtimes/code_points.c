#include "runtimes/code_points.h"

#include <iconv.h>

#include "support/must.h"

enum {
    REPLACEMENT = 0xfffd
};

char *jl_text_of_code_points(uint32_t *points, size_t count)
{
    /* Both Python and JavaScript allow lone surrogates, which UTF-8 cannot hold. */
    for (size_t i = 0; i < count; i++) {
        if (!points[i] || points[i] >> 11 == 0xd800 >> 11 || points[i] > 0x10ffff)
            points[i] = REPLACEMENT;
    }
    size_t in_left = count * sizeof *points, out_left = in_left;
    char *text = jl_must_alloc(out_left + 1, 1), *in = (char *)points, *out = text;
    iconv_t converter = iconv_open("UTF-8", "UCS-4LE");
    JL_MUST((intptr_t)converter != -1);
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    char *fitted = jl_must_strdup(text);
    free(text);
    return fitted;
}

char *jl_text_of_utf16(const uint16_t *units, size_t count)
{
    uint32_t *points = jl_must_alloc(count + 1, sizeof *points);
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        if (length && (points[length - 1] & ~0x3ffu) == 0xd800 && (units[i] & ~0x3ffu) == 0xdc00)
            points[length - 1] =
                0x10000 + ((points[length - 1] & 0x3ff) << 10 | (units[i] & 0x3ff));
        else
            points[length++] = units[i];
    }
    char *text = jl_text_of_code_points(points, length);
    free(points);
    return text;
}
