#include "symbols/name_decoders.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static char *put(char *out, const char *text, size_t length)
{
    memcpy(out, text, length);
    out[length] = '\0';
    return out + length;
}

/* Moves past a lower-case identifier, in which GNAT keeps single underscores. */
static const char *after_ada_identifier(const char *at)
{
    while (is_among(*at, LOWER_CASE DIGITS) || (at[0] == '_' && is_among(at[1], LOWER_CASE DIGITS)))
        at++;
    return at;
}

static const char *ada_operator(const char *name, size_t length)
{
    static const char *const operators[][2] = {
        {"abs", "abs"},    {"and", "and"},  {"mod", "mod"},  {"not", "not"},  {"or", "or"},
        {"rem", "rem"},    {"xor", "xor"},  {"eq", "="},     {"ne", "/="},    {"lt", "<"},
        {"le", "<="},      {"gt", ">"},     {"ge", ">="},    {"add", "+"},    {"subtract", "-"},
        {"multiply", "*"}, {"divide", "/"}, {"concat", "&"}, {"expon", "**"},
    };
    for (size_t i = 0; i < JL_COUNT_OF(operators); i++) {
        if (strlen(operators[i][0]) == length && memcmp(operators[i][0], name, length) == 0)
            return operators[i][1];
    }
    return NULL;
}

/* The marks of a task body, a protected subprogram or a body's inner name, and an overload's
 * number. */
static bool is_ada_ending(const char *rest)
{
    if (jl_starts_with(rest, "TKB"))
        rest += strlen("TKB");
    rest += is_among(*rest, "NP");
    if (jl_starts_with(rest, "__") && is_among(rest[2], DIGITS))
        rest += strspn(rest, "_" DIGITS);
    if (*rest == 'X')
        rest += 1 + strspn(rest + 1, "bn");
    return !*rest;
}

/* pkg__child__proc__2 is pkg.child.proc, and _ada_main is main. */
bool jl_decode_ada(const char *name, char *out)
{
    bool is_decoded = jl_starts_with(name, "_ada_");
    for (const char *at = name + (is_decoded ? strlen("_ada_") : 0);; at += 2) {
        const char *end = after_ada_identifier(at + (*at == 'O'));
        if (*at == 'O') {
            const char *symbol = ada_operator(at + 1, (size_t)(end - at - 1));
            if (!symbol)
                return false;
            put(put(put(out, "\"", 1), symbol, strlen(symbol)), "\"", 1);
            return is_decoded && is_ada_ending(end);
        }
        if (!is_among(*at, LOWER_CASE))
            return false;
        out = put(out, at, (size_t)(end - at));
        if (is_ada_ending(end))
            return is_decoded;
        at = end + (jl_starts_with(end, "TK__") ? strlen("TK") : 0);
        if (!jl_starts_with(at, "__"))
            return false;
        out = put(out, ".", 1);
        is_decoded = true;
    }
}

/* gfortran's __module_MOD_name and flang's _QMmodulePname are module::name. */
bool jl_decode_fortran(const char *name, char *out)
{
    static const char *const forms[][2] = {{"__", "_MOD_"}, {"_QM", "P"}};
    for (size_t i = 0; i < JL_COUNT_OF(forms); i++) {
        if (!jl_starts_with(name, forms[i][0]))
            continue;
        const char *module = name + strlen(forms[i][0]), *middle = strstr(module, forms[i][1]);
        size_t length = middle ? (size_t)(middle - module) : 0;
        if (!length || strspn(module, LOWER_CASE DIGITS "_") < length)
            continue;
        const char *procedure = middle + strlen(forms[i][1]);
        put(put(put(out, module, length), "::", 2), procedure, strlen(procedure));
        return procedure[0];
    }
    return false;
}

/* GHC's Z-encoding. Tuples and characters given by number stay as they are. */
static char *put_z_decoded(char *out, const char *at, const char *end)
{
    static const char *const codes[] = {"zabcdeghilmnpqrstuv", "ZLRMNC"};
    static const char *const plain[] = {"z&|^$=>#.<-!+'\\/*_%", "Z()[]:"};
    for (; at < end; at++) {
        size_t set = *at == 'Z';
        bool is_code = *at == codes[set][0] && at + 1 < end && is_among(at[1], codes[set]);
        *out++ = *(is_code ? &plain[set][strchr(codes[set], *++at) - codes[set]] : at);
    }
    *out = '\0';
    return out;
}

/* [package_]Module_name_info is Module.name. */
bool jl_decode_haskell(const char *name, char *out)
{
    static const char *const endings[] = {"_info", "_con_info", "_entry", "_con_entry", "_slow"};
    const char *package_end = strchr(name, '_');
    const char *module = isupper((unsigned char)name[0]) || !package_end ? name : package_end + 1;
    const char *module_end = strchr(module, '_');
    const char *end = module_end ? strchr(module_end + 1, '_') : NULL;
    if (!end || !isupper((unsigned char)module[0]) || jl_starts_with(name, "stg_"))
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(endings); i++) {
        if (strcmp(end, endings[i]) == 0) {
            put_z_decoded(put(put_z_decoded(out, module, module_end), ".", 1), module_end + 1, end);
            return true;
        }
    }
    return false;
}

/* "$" and two hexadecimal digits stand for a character of an operator. */
static char ocaml_escape(const char *at)
{
    if (at[0] != '$' || !is_among(at[1], "234567") || !is_among(at[2], DIGITS "abcdef"))
        return '\0';
    return (char)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
}

/* camlStdlib__List__map_482 is Stdlib.List.map. Releases differ in the last separator. */
bool jl_decode_ocaml(const char *name, char *out)
{
    if (!jl_starts_with(name, "caml") || !isupper((unsigned char)name[strlen("caml")]))
        return false;
    char *const start = out;
    bool is_in_function = false; /* whose own name may hold two underscores */
    for (const char *at = name + strlen("caml"); *at; at++) {
        at += at[0] == '$' && ocaml_escape(at + 1);
        if (ocaml_escape(at)) {
            *out++ = ocaml_escape(at);
            at += 2;
        } else if (*at == '$' || (jl_starts_with(at, "__") && !is_in_function)) {
            *out++ = '.';
            at += *at == '_';
        } else {
            is_in_function |= out > start && out[-1] == '.' && !isupper((unsigned char)*at);
            *out++ = *at;
        }
    }
    *out = '\0';
    /* The stamp changes from build to build, but is all that tells anonymous functions apart. */
    char *stamp = strrchr(start, '_');
    if (stamp && stamp[1] && !stamp[1 + strspn(stamp + 1, DIGITS)] &&
        !(stamp - start > 4 && jl_starts_with(stamp - 4, ".fun")))
        *stamp = '\0';
    return strchr(start, '.');
}
