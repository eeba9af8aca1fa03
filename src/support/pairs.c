#include "support/pairs.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "support/must.h"

void jl_pairs_deinit(struct jl_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->items[i].name);
        free(pairs->items[i].value);
    }
    JL_ARRAY_FREE(pairs);
}

static struct jl_pair *find(const struct jl_pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++) {
        if ((pairs->ignores_case ? strcasecmp : strcmp)(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    }
    return NULL;
}

const char *jl_pairs_get(const struct jl_pairs *pairs, const char *name)
{
    const struct jl_pair *pair = find(pairs, name);
    return pair ? pair->value : NULL;
}

void jl_pairs_set(struct jl_pairs *pairs, const char *name, const char *value)
{
    struct jl_pair *pair = find(pairs, name);
    char *copy = jl_must_strdup(value);
    if (pair) {
        free(pair->value);
        pair->value = copy;
    } else {
        JL_PUSH(pairs, (struct jl_pair){jl_must_strdup(name), copy});
    }
}

char *jl_trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* A % that begins no escape stands for itself. Returns whether the result is clean. */
static bool unescape(char *text)
{
    size_t length = 0;
    for (const char *at = text; *at; length++) {
        bool is_escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        text[length] = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 3 : 1;
    }
    text[length] = '\0';
    return jl_text_clean_prefix(text, length) == length;
}

static bool parse_pair(struct jl_pairs *pairs, char *text)
{
    char *name = jl_trim(strsep(&text, "="));
    if (!text)
        return !*name;
    char *value = jl_trim(text);
    if (!*name || !unescape(name) || !unescape(value))
        return false;
    jl_pairs_set(pairs, name, value);
    return true;
}

size_t jl_pairs_parse(struct jl_pairs *pairs, const char *list)
{
    char *copy = jl_must_strdup(list), *rest = copy;
    size_t bad = 0;
    for (size_t position = 1; rest && !bad; position++)
        bad = parse_pair(pairs, strsep(&rest, ",")) ? 0 : position;
    free(copy);
    return bad;
}
