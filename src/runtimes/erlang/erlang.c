/* Erlang's BEAM, from OTP 24. */
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/erlang/stack.h"
#include "runtimes/name_parser.h"
#include "runtimes/setup.h"
#include "support/must.h"

static bool file_holds(const char *path, const char *text)
{
    struct stat status;
    int fd = jl_root_open(NULL, path, JL_FOLLOW_LAST_LINK, &status);
    if (fd < 0)
        return false;
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    bool is_found = memmem(bytes, size, text, strlen(text)) != NULL;
    munmap(bytes, size);
    return is_found;
}

/* An emulator with no JIT stops at the switch. Starting one to ask is slow, so look inside it. */
static bool is_known_to_lack_jit(const char *erl)
{
    char *real = realpath(erl, NULL);
    if (!real)
        return false;
    char *pattern =
        jl_must_format("%.*s{../erts-*/bin/,}beam.smp", (int)(jl_base_name(real) - real), real);
    glob_t emulators;
    bool lacks_jit = false;
    if (glob(pattern, GLOB_BRACE, NULL, &emulators) == 0) {
        for (size_t i = 0; i < emulators.gl_pathc; i++)
            lacks_jit |= !file_holds(emulators.gl_pathv[i], "/perf-%");
        globfree(&emulators);
    }
    free(pattern);
    free(real);
    return lacks_jit;
}

static void switch_on(struct jl_setup *setup)
{
    static const char *const variables[] = {"ERL_FLAGS", "ERL_AFLAGS", "ERL_ZFLAGS"};
    for (size_t i = 0; i < JL_COUNT_OF(variables); i++) {
        const char *flags = jl_setup_get(setup, variables[i]);
        if (flags && strstr(flags, "+JPperf"))
            return;
    }
    bool is_the_command;
    char *erl = jl_setup_find_program(setup, (const char *const[]){"erl", NULL}, &is_the_command);
    if (erl && is_known_to_lack_jit(erl))
        jl_setup_explain_omission(setup, "this Erlang has no JIT");
    else /* These go before the command line's own flags, which therefore win. */
        jl_setup_append(setup, "ERL_AFLAGS", " ", "+JPperf true");
    free(erl);
}

/* "MODULE:FUNCTION/ARITY", "global::STUB" or "MODULE::codeHeader". In the map a "$" comes first. */
static bool parse_name(const char *raw_name, struct jl_code_name *name)
{
    static const struct jl_tier_mark in_map[] = {{"$", JL_TIER_STUB}, {NULL}},
                                     entry[] = {{"-CodeInfoPrologue", JL_TIER_BASELINE}, {NULL}};
    bool is_in_map = jl_take_tier_prefix(name, in_map);
    const char *colon = strchr(raw_name, ':');
    if (!colon)
        return false;
    if (colon[1] == ':') {
        name->tier = JL_TIER_STUB;
        return jl_starts_with(name->function.text, "global::") ||
               strcmp(colon, "::codeHeader") == 0 || strcmp(colon, "::codeFooter") == 0;
    }
    jl_take_tier_suffix(name, entry);
    name->tier = JL_TIER_BASELINE;
    struct jl_span function = name->function;
    uint32_t arity;
    return jl_take_trailing_number(&function, '/', &arity) &&
           (is_in_map || !memchr(function.text, ' ', function.length));
}

static const struct jl_idioms idioms = {
    .runtime_paths = "beam.smp",
    .numbered_names = "-(fun-[0-9]+|l[bcm]+\\$\\^[0-9]+/[0-9]+-[0-9]+)-",
};

const struct jl_runtime jl_erlang_runtime = {
    .name = "Erlang",
    .idioms = &idioms,
    .binaries = (const char *const[]){"beam.", NULL},
    .needs_heap = true, /* for the callers of built-in functions */
    .switch_on = switch_on,
    .switch_advice = JL_ADVICE_TO_READ("+JPperf true"),
    /* The emulator is given ours and then the user's, each with a minus. */
    .own_switches = (const char *const[]){"+JPperf", "-JPperf*-JPperf", NULL},
    .writes_map = true,
    .writes_dump = true,
    .parse_name = parse_name,
    .map_prefix = "$",
    .ops = &jl_erlang_ops,
};
