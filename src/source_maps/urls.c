#include "source_maps/urls.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "source_maps/mappings.h"
#include "support/must.h"

bool jl_url_is_data(const char *url)
{
    return strncasecmp(url, "data:", 5) == 0;
}

bool jl_is_absolute_path(const char *text)
{
    return text[0] == '/' && text[1] != '/';
}

/* Many tools write paths unescaped, so a percent sign that escapes nothing stays. */
static void unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        char digits[3] = {0};
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
            memcpy(digits, at + 1, 2);
        unsigned long byte = strtoul(digits, NULL, 16);
        *out++ = (char)(byte ? byte : (unsigned char)*at);
        at += byte ? 2 : 0;
    }
    *out = '\0';
}

static bool decode_base64(char *text)
{
    char *out = text;
    unsigned bits = 0, count = 0;
    for (const char *at = text; *at && *at != '='; at++) {
        int digit = jl_base64_digit(*at);
        if (digit < 0)
            return false;
        bits = (bits & 0xff) << 6 | (unsigned)digit;
        count += 6;
        if (count >= 8) {
            count -= 8;
            *out++ = (char)(bits >> count);
        }
    }
    *out = '\0';
    return true;
}

char *jl_url_data(const char *url)
{
    static const char mark[] = ";base64";
    const char *comma = strchr(url, ',');
    if (!comma)
        return NULL;
    size_t mark_length = strlen(mark);
    bool is_base64 = (size_t)(comma - url) >= mark_length &&
                     strncasecmp(comma - mark_length, mark, mark_length) == 0;
    char *data = jl_must_strdup(comma + 1);
    if (strchr(data, '%'))
        unescape(data);
    if (!is_base64 || decode_base64(data))
        return data;
    free(data);
    return NULL;
}

static bool has_scheme(const char *url)
{
    const char *at = url;
    while (isalnum((unsigned char)*at) || *at == '+' || *at == '-' || *at == '.')
        at++;
    return isalpha((unsigned char)url[0]) && *at == ':';
}

/* As in a URL, ".." takes a name away without regard to links. */
static char *without_dots(const char *path)
{
    char *clean = jl_must_alloc(strlen(path) + 2, 1);
    size_t length = path[0] == '/', kept = length; /* what ".." cannot take away */
    clean[0] = '/';
    for (const char *at = path; *at; at += *at == '/') {
        size_t size = strcspn(at, "/");
        bool is_up = size == 2 && jl_starts_with(at, "..");
        if (is_up && length > kept) {
            for (length--; length > kept && clean[length - 1] != '/';)
                length--;
        } else if (size && !(size == 1 && *at == '.') && !(is_up && path[0] == '/')) {
            memcpy(clean + length, at, size);
            length += size;
            clean[length++] = '/';
            kept = is_up ? length : kept;
        }
        at += size;
    }
    clean[length - (length > 1)] = '\0';
    return clean;
}

char *jl_url_resolve(const char *base, const char *url)
{
    bool is_file = strncasecmp(url, "file:///", 8) == 0;
    if (!is_file && (has_scheme(url) || jl_starts_with(url, "//")))
        return jl_must_strdup(url);
    char *path = jl_must_strdup(is_file ? url + 7 : url);
    if (is_file)
        path[strcspn(path, "?#")] = '\0';
    unescape(path);
    int folder_length = path[0] == '/' ? 0 : (int)(jl_base_name(base) - base);
    char *joined = jl_must_format("%.*s%s", folder_length, base, path);
    free(path);
    if (has_scheme(joined))
        return joined;
    char *clean = without_dots(joined);
    free(joined);
    return clean;
}
