#include "views/stems.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/table.h"
#include "support/must.h"

#define ANONYMOUS "(anonymous) "

void jl_stemmer_init(struct jl_stemmer *stemmer)
{
    *stemmer = (struct jl_stemmer){0};
    size_t at = 0;
    for (const struct jl_idioms *idioms; (idioms = jl_next_idioms(&at));) {
        regex_t pattern;
        if (!idioms->numbered_names)
            continue;
        JL_MUST(regcomp(&pattern, idioms->numbered_names, REG_EXTENDED) == 0);
        JL_PUSH(stemmer, pattern);
    }
}

void jl_stemmer_deinit(struct jl_stemmer *stemmer)
{
    for (size_t i = 0; i < stemmer->count; i++)
        regfree(&stemmer->items[i]);
    free(stemmer->items);
}

static uint64_t first_number_in(const char *text)
{
    return strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

struct jl_stem jl_stem_of(const struct jl_stemmer *stemmer, const char *name)
{
    if (jl_starts_with(name, ANONYMOUS)) {
        const char *digits = name + strlen(name);
        while (digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        return (struct jl_stem){1, first_number_in(digits), true, true};
    }
    struct jl_stem stem = {0};
    const char *rest = name;
    for (size_t i = 0; i < stemmer->count && !stem.is_numbered; i++) {
        for (regmatch_t parts[2];
             regexec(&stemmer->items[i], rest, 2, parts, rest > name ? REG_NOTBOL : 0) == 0;
             rest += parts[1].rm_eo) {
            stem.key = jl_hash_pair(stem.key, jl_hash_bytes(rest, (size_t)parts[1].rm_so));
            stem.number = stem.is_numbered ? stem.number : first_number_in(rest + parts[1].rm_so);
            stem.is_numbered = true;
        }
    }
    stem.key = jl_hash_pair(stem.key, jl_hash_bytes(rest, strlen(rest))) | 2;
    return stem;
}
