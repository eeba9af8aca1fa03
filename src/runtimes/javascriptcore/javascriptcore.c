/* JavaScriptCore, as WebKit's library. It needs no switch: all is read from its memory. */
#include <string.h>

#include "runtimes/javascriptcore/frames.h"
#include "runtimes/name_parser.h"

/* "JSC-KIND: NAME", where a function's name ends in "#" and a hash of its text. */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark functions[] = {{"JSC-Baseline: ", JL_TIER_BASELINE},
                                                    {"JSC-DFG: ", JL_TIER_OPTIMISED},
                                                    {"JSC-FTL: ", JL_TIER_OPTIMISED},
                                                    {NULL}},
                                     others[] = {{"JSC-Wasm", JL_TIER_GENERATED},
                                                 {"JSC-", JL_TIER_STUB},
                                                 {NULL}};
    if (jl_take_tier_prefix(name, functions)) {
        const char *text = name->function.text, *hash = strchr(text + (text[0] == '#'), '#');
        /* An anonymous function keeps its hash, which alone tells it from the others. */
        if (hash)
            name->function.length = (size_t)(hash - text);
        return true;
    }
    if (!strstr(raw_name, ": ") || !jl_take_tier_prefix(name, others))
        return false;
    name->function = jl_span_of(raw_name + strlen("JSC-"));
    return true;
}

static const struct jl_idioms idioms = {
    .runtime_paths = "bun|libjavascriptcoregtk*",
    .numbered_names = "^(#[0-9A-Za-z]{6})$",
};

const struct jl_runtime jl_javascriptcore_runtime = {
    .name = "JavaScriptCore",
    .idioms = &idioms,
    .binaries =
        (const char *const[]){"libjavascriptcoregtk", "libJavaScriptCore", "libWPEWebKit", NULL},
    .keeps_frame_pointers = true,
    .switch_advice = JL_ADVICE_TO_READ("JSC_useJITDump=1"),
    .parse_name = parse_name,
    .ops = &jl_jsc_ops,
};
