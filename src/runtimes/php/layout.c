#include "runtimes/php/layout.h"

static const struct php_version {
    const char *build; /* ZEND_MODULE_BUILD_ID */
    uint32_t current_frame;
    struct jl_php_layout layout;
} versions[] = {
    {"API20200930,NTS", 488, {0, .function = {68, 72, 112, 144}}},
    {"API20210902,NTS", 488, {1, .function = {68, 72, 112, 144}}},
    {"API20220829,NTS", 488, {2, .function = {80, 88, 120, 152}}},
    {"API20230831,NTS", 488, {3, .function = {76, 80, 112, 144}}},
    {"API20240924,NTS", 488, {4, .function = {96, 104, 136, 168}}},
    {"API20250925,NTS", 512, {5, .function = {96, 104, 136, 168}}},
};

static const struct php_version *version_in(const struct jl_piece *segment)
{
    static const char start[] = "API20";
    const unsigned char *at = segment->bytes, *end = at + segment->size;
    for (; (at = memmem(at, (size_t)(end - at), start, strlen(start))); at++) {
        for (const struct php_version *each = versions; each < versions + JL_COUNT_OF(versions);
             each++)
            if (strlen(each->build) <= (size_t)(end - at) &&
                memcmp(at, each->build, strlen(each->build)) == 0)
                return each;
    }
    return NULL;
}

/* The code is searched last: it is large, and has the constants only with some linkers. */
static const struct php_version *find_version(const struct jl_runtime_host *host, uint64_t code)
{
    struct jl_piece segment, text = {0};
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++) {
        const struct php_version *version = NULL;
        if (jl_piece_holds(&segment, code, 1))
            text = segment;
        else if ((version = version_in(&segment)))
            return version;
    }
    return text.size ? version_in(&text) : NULL;
}

bool jl_php_find_layout(const struct jl_runtime_host *host, struct jl_php_layout *layout)
{
    uint64_t evaluator = host->find_symbol(host->context, "execute_ex");
    if (!evaluator)
        return false;
    uint64_t globals = host->find_symbol(host->context, "executor_globals");
    const struct php_version *version = globals ? find_version(host, evaluator) : NULL;
    if (!version) {
        host->warn(host->context, globals ? "PHP's frames are read only in versions 8.0 to 8.5"
                                          : "the frames of a thread-safe PHP are not read");
        return false;
    }
    *layout = version->layout;
    layout->current_frame = globals + version->current_frame;
    return true;
}
