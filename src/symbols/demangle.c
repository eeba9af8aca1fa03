#include "symbols/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "base/text.h"
#include "support/must.h"

enum {
    MAX_READABLE = 4096,
    MAX_MANGLED = 8192, /* the demangler's use of the stack grows with the name */
};

struct output {
    char text[MAX_READABLE];
    size_t length;
    jmp_buf when_full;
};

static bool append(struct output *output, const char *text, size_t length)
{
    size_t fitting = JL_MIN(length, sizeof output->text - output->length);
    memcpy(output->text + output->length, text, fitting);
    output->length += fitting;
    return fitting == length;
}

/* Back references let a short name stand for gigabytes, and only a jump stops the demangler. */
static void append_or_stop(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (!append(output, text, length))
        longjmp(output->when_full, 1);
}

static bool demangle(const char *name, struct output *output)
{
    if (setjmp(output->when_full))
        return true;
    /* Rust's older names are also valid C++ ones, so Rust goes first. */
    if (rust_demangle_callback(name, 0, append_or_stop, output))
        return true;
    output->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append_or_stop, output);
}

/* A version, and the number that ThinLTO adds, differ between builds of the same function. */
static size_t length_of_stem(const char *name)
{
    size_t length = name[0] ? 1 + strcspn(name + 1, "@") : 0;
    const char *number = strstr(name, ".llvm.");
    return number && number > name ? JL_MIN(length, (size_t)(number - name)) : length;
}

const char *jl_readable_name(struct jl_arena *arena, const char *linker_name, const char *suffix)
{
    struct output output;
    output.length = 0;
    size_t length = length_of_stem(linker_name);
    char stem[MAX_MANGLED];
    bool may_be_mangled = length < sizeof stem &&
                          (jl_starts_with(linker_name, "_Z") || jl_starts_with(linker_name, "_R"));
    if (may_be_mangled) {
        memcpy(stem, linker_name, length);
        stem[length] = '\0';
    }
    if (!may_be_mangled || !demangle(stem, &output)) {
        output.length = 0;
        append(&output, linker_name, length);
    }
    append(&output, suffix, strlen(suffix));
    char *name = jl_arena_string(arena, output.text, output.length);
    JL_MUST(name);
    return name;
}
