#include "support/source_text.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "support/must.h"

char *jl_source_path(const char *name)
{
    if (!jl_starts_with(name, "file://"))
        return jl_must_strdup(name);
    char *path = jl_must_strdup(name + strlen("file://")), *out = path;
    for (const char *in = path; *in; in++) {
        if (*in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

struct jl_text_checksum jl_checksum_text(const char *text, size_t length, uint32_t most)
{
    const char *end = text + length;
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    while (end > text && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    struct jl_text_checksum sum = {0};
    while (text < end && sum.size < most) {
        const char *stop = memchr(text, '\r', (size_t)(end - text));
        uint32_t run = (uint32_t)JL_MIN((size_t)((stop ? stop : end) - text), most - sum.size);
        sum.crc32 = (uint32_t)crc32(sum.crc32, (const Bytef *)text, run);
        sum.size += run;
        text = stop ? stop + 1 : end;
    }
    return sum;
}
