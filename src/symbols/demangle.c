#include "symbols/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "base/text.h"
#include "support/must.h"
#include "symbols/name_decoders.h"
#include "symbols/numba_names.h"

enum {
    MAX_READABLE = 4096,
    MAX_MANGLED = 8192, /* the demangler's use of the stack grows with the name */
    MAX_D_REFERENCES = 40,
};

struct output {
    char text[MAX_READABLE];
    size_t length;
    jmp_buf when_full;
};

static bool append(struct output *output, const char *text, size_t length)
{
    size_t fitting = JL_MIN(length, sizeof output->text - output->length);
    if (fitting) /* the Rust demangler gives NULL for an empty name */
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

static bool demangle_cplusplus_or_rust(const char *name, struct output *output)
{
    if (setjmp(output->when_full))
        return true;
    /* Rust's older names are also valid C++ ones, so Rust goes first. */
    if (rust_demangle_callback(name, 0, append_or_stop, output))
        return true;
    output->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append_or_stop, output);
}

/* Leaves out the last parameter list, and what follows it. */
static size_t length_without_parameters(const char *text)
{
    const char *at = strrchr(text, ')');
    if (!at || strchr(at, '.'))
        return strlen(text);
    for (size_t depth = 1; depth && at > text;) {
        at--;
        depth += (size_t)((*at == ')') - (*at == '('));
    }
    return at > text && at[-1] != '!' ? (size_t)(at - text) : strlen(text);
}

/* This demangler cannot be stopped, and each back reference can double its work. */
static bool demangle_d(const char *name, struct output *output)
{
    size_t references = 0;
    for (const char *at = name; (at = strchr(at, 'Q')); at++)
        references++;
    if (references > MAX_D_REFERENCES)
        return false;
    char *text = dlang_demangle(name, 0);
    if (!text) {
        /* It knows "return scope" parameters in the older order of the two marks only. */
        char *reordered = jl_must_strdup(name);
        for (char *at = reordered; (at = strstr(at, "NkM")); at += 3)
            at[0] = 'M', at[1] = 'N', at[2] = 'k';
        text = dlang_demangle(reordered, 0);
        free(reordered);
    }
    if (!text)
        return false;
    append(output, text, length_without_parameters(text));
    free(text);
    return true;
}

static bool demangle(const char *name, unsigned languages, struct output *output)
{
    char text[MAX_MANGLED + 2];
    if (jl_decode_numba(name, text)) {
        append(output, text, strlen(text));
        return true;
    }
    if (jl_starts_with(name, "_Z") || jl_starts_with(name, "_R"))
        return demangle_cplusplus_or_rust(name, output);
    if (jl_starts_with(name, "_DTi") && strstr(name + 1, "_D")) /* a thunk */
        return demangle_d(strstr(name + 1, "_D"), output);
    if (jl_starts_with(name, "_D"))
        return demangle_d(name, output);
    if (!jl_decode_ocaml(name, text) && !jl_decode_fortran(name, text) &&
        !(languages & JL_LANGUAGE_HASKELL && jl_decode_haskell(name, text)) &&
        !(languages & JL_LANGUAGE_ADA && jl_decode_ada(name, text)))
        return false;
    append(output, text, strlen(text));
    return true;
}

unsigned jl_language_of_symbol(const char *linker_name)
{
    if (linker_name[0] == '_' && linker_name[1] == '_' && jl_starts_with(linker_name, "__gnat_"))
        return JL_LANGUAGE_ADA;
    return linker_name[0] == 's' && jl_starts_with(linker_name, "stg_gc_") ? JL_LANGUAGE_HASKELL
                                                                           : 0;
}

/* A word or a number after a dot, as in parse.isra.0.cold. */
static bool is_compilers_mark(const char *mark, size_t length)
{
    static const char *const words[] = {"cold",     "constprop",   "isra",   "llvm", "localalias",
                                        "lto_priv", "specialized", "__uniq", "part"};
    for (size_t i = 0; i < JL_COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && memcmp(words[i], mark, length) == 0)
            return true;
    }
    return length && strspn(mark, "0123456789") >= length;
}

/* A version, and a compiler's marks, differ between builds of the same function. */
static size_t length_of_stem(const char *name)
{
    size_t length = name[0] ? 1 + strcspn(name + 1, "@") : 0;
    for (const char *dot; (dot = memrchr(name, '.', length)) && dot > name &&
                          is_compilers_mark(dot + 1, length - (size_t)(dot + 1 - name));)
        length = (size_t)(dot - name);
    /* After any other word, a number tells functions apart, as in main._omp_fn.1. */
    bool is_mangled = jl_starts_with(name, "_Z") || jl_starts_with(name, "_R");
    if (!is_mangled && name[length] == '.' && memchr(name, '.', length)) {
        size_t digits = strspn(name + length + 1, "0123456789");
        length += digits ? 1 + digits : 0;
    }
    return length;
}

const char *jl_readable_name_in(struct jl_arena *arena, const char *linker_name, unsigned languages,
                                const char *suffix)
{
    struct output output;
    output.length = 0;
    size_t length = length_of_stem(linker_name);
    char stem[MAX_MANGLED];
    if (length < sizeof stem) {
        memcpy(stem, linker_name, length);
        stem[length] = '\0';
    }
    if (length >= sizeof stem || !demangle(stem, languages, &output)) {
        output.length = 0;
        append(&output, linker_name, length);
    }
    append(&output, suffix, strlen(suffix));
    char *name = jl_arena_string(arena, output.text, output.length);
    JL_MUST(name);
    return name;
}
