#include "runtimes/dotnet/spelling.h"

#include <stdio.h>

#include "base/array.h"

enum {
    MAX_NESTING = 16,
    MAX_RANK = 32,
    /* Columns. */
    TYPE_SCOPE = 0,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    ASSEMBLY_NAME = 6,
};

enum element {
    POINTER = 0x0f,
    REFERENCE = 0x10,
    VALUE_TYPE = 0x11,
    CLASS = 0x12,
    TYPE_PARAMETER = 0x13,
    ARRAY = 0x14,
    INSTANCE = 0x15,
    FUNCTION_POINTER = 0x1b,
    VECTOR = 0x1d,
    METHOD_PARAMETER = 0x1e,
    REQUIRED_MODIFIER = 0x1f,
    OPTIONAL_MODIFIER = 0x20,
};

static const char *const primitives[] = {[0x01] = "void",
                                         "bool",
                                         "char",
                                         "int8",
                                         "uint8",
                                         "int16",
                                         "uint16",
                                         "int32",
                                         "uint32",
                                         "int64",
                                         "uint64",
                                         "float32",
                                         "float64",
                                         "string",
                                         [0x16] = "typedref",
                                         [0x18] = "native int",
                                         "native uint",
                                         [0x1c] = "object"};

struct speller {
    struct jl_clr_name *name;
    const struct jl_clr_metadata *metadata;
};

void jl_clr_append(struct jl_clr_name *name, const char *text)
{
    size_t length = strnlen(text, sizeof name->text - 1 - name->length);
    memcpy(name->text + name->length, text, length);
    name->text[name->length += length] = '\0';
}

static void append_cell(struct speller to, enum jl_clr_table table, uint32_t row, unsigned column)
{
    jl_clr_append(to.name,
                  jl_clr_string(to.metadata, jl_clr_cell(to.metadata, table, row, column)));
}

static void append_own_name(struct speller to, enum jl_clr_table table, uint32_t row)
{
    size_t before = to.name->length;
    append_cell(to, table, row, TYPE_NAMESPACE);
    jl_clr_append(to.name, to.name->length > before ? "." : "");
    append_cell(to, table, row, TYPE_NAME);
}

/* The table is sorted by the nested type. */
static uint32_t enclosing_type(const struct jl_clr_metadata *metadata, uint32_t type)
{
    uint32_t low = 0, high = metadata->row_counts[JL_CLR_NESTED_CLASS];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t nested = jl_clr_cell(metadata, JL_CLR_NESTED_CLASS, middle + 1, 0);
        if (nested == type)
            return jl_clr_cell(metadata, JL_CLR_NESTED_CLASS, middle + 1, 1);
        if (nested < type)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static void append_defined(struct speller to, uint32_t row, const char *separator, unsigned depth)
{
    uint32_t outer = depth < MAX_NESTING ? enclosing_type(to.metadata, row) : 0;
    if (outer) {
        append_defined(to, outer, separator, depth + 1);
        jl_clr_append(to.name, separator);
    }
    append_own_name(to, JL_CLR_TYPE_DEF, row);
}

static void append_referenced(struct speller to, uint32_t row, unsigned depth)
{
    enum {
        IN_ASSEMBLY = 2,
        IN_TYPE = 3
    };
    uint32_t scope = jl_clr_cell(to.metadata, JL_CLR_TYPE_REF, row, TYPE_SCOPE);
    if (scope % 4 == IN_TYPE && depth < MAX_NESTING) {
        append_referenced(to, scope / 4, depth + 1);
        jl_clr_append(to.name, "/");
    } else if (scope % 4 == IN_ASSEMBLY) {
        jl_clr_append(to.name, "[");
        append_cell(to, JL_CLR_ASSEMBLY_REF, scope / 4, ASSEMBLY_NAME);
        jl_clr_append(to.name, "]");
    }
    append_own_name(to, JL_CLR_TYPE_REF, row);
}

static void append_token(struct speller to, uint32_t token)
{
    if (token % 4 == 0)
        append_defined(to, token / 4, "/", 0);
    else if (token % 4 == 1)
        append_referenced(to, token / 4, 0);
}

static bool take_type(struct speller to, struct jl_cursor *signature, unsigned depth);

static bool take_types(struct speller to, struct jl_cursor *signature, uint32_t count,
                       const char *open, const char *close, unsigned depth)
{
    jl_clr_append(to.name, open);
    for (uint32_t i = 0; i < count; i++) {
        jl_clr_append(to.name, i ? "," : "");
        if (!take_type(to, signature, depth + 1))
            return false;
    }
    jl_clr_append(to.name, close);
    return true;
}

static void append_convention(struct speller to, uint8_t convention)
{
    enum {
        KIND_MASK = 0x0f,
        HAS_THIS = 0x20,
        HAS_EXPLICIT_THIS = 0x40
    };
    static const char *const kinds[KIND_MASK + 1] = {[1] = "unmanaged cdecl ",
                                                     [2] = "unmanaged stdcall ",
                                                     [3] = "unmanaged thiscall ",
                                                     [4] = "unmanaged fastcall ",
                                                     [5] = "vararg ",
                                                     [9] = "unmanaged "};
    const char *kind = kinds[convention & KIND_MASK];
    jl_clr_append(to.name, convention & HAS_EXPLICIT_THIS ? "explicit " : "");
    jl_clr_append(to.name, convention & HAS_THIS ? "instance " : "");
    jl_clr_append(to.name, kind ? kind : "");
}

/* A method's own convention and result are left out. */
static bool take_signature(struct speller to, struct jl_cursor *signature, unsigned depth)
{
    enum {
        IS_GENERIC = 0x10
    };
    uint8_t convention;
    uint32_t count;
    size_t before = to.name->length;
    if (!jl_take_u8(signature, &convention) ||
        ((convention & IS_GENERIC) && !jl_clr_take_unsigned(signature, &count)) ||
        !jl_clr_take_unsigned(signature, &count))
        return false;
    append_convention(to, convention);
    if (!take_type(to, signature, depth + 1))
        return false;
    if (!depth)
        to.name->text[to.name->length = before] = '\0';
    return take_types(to, signature, count, depth ? " *(" : "(", ")", depth);
}

/* The rank, then a list of sizes and one of lower bounds. */
static bool take_shape(struct speller to, struct jl_cursor *signature)
{
    uint32_t rank, count, bound;
    if (!jl_clr_take_unsigned(signature, &rank) || rank > MAX_RANK)
        return false;
    for (int list = 0; list < 2; list++) {
        bool is_whole = jl_clr_take_unsigned(signature, &count);
        while (is_whole && count--)
            is_whole = jl_clr_take_unsigned(signature, &bound);
        if (!is_whole)
            return false;
    }
    for (uint32_t i = 0; i < rank; i++)
        jl_clr_append(to.name, i ? ",0..." : "[0...");
    jl_clr_append(to.name, "]");
    return true;
}

static bool take_named_type(struct speller to, struct jl_cursor *signature, enum element element,
                            unsigned depth)
{
    uint32_t number;
    char text[16];
    if (!jl_clr_take_unsigned(signature, &number))
        return false;
    if (element == TYPE_PARAMETER || element == METHOD_PARAMETER) {
        snprintf(text, sizeof text, "%s%u", element == TYPE_PARAMETER ? "!" : "!!", number);
        jl_clr_append(to.name, text);
    } else if (element == CLASS || element == VALUE_TYPE) {
        jl_clr_append(to.name, element == CLASS ? "class " : "valuetype ");
        append_token(to, number);
    } else {
        if (!take_type(to, signature, depth + 1))
            return false;
        jl_clr_append(to.name, element == REQUIRED_MODIFIER ? " modreq(" : " modopt(");
        append_token(to, number);
        jl_clr_append(to.name, ")");
    }
    return true;
}

static bool take_type(struct speller to, struct jl_cursor *signature, unsigned depth)
{
    uint8_t element;
    uint32_t count;
    if (depth > MAX_NESTING || jl_clr_is_full(to.name) || !jl_take_u8(signature, &element))
        return false;
    switch (element) {
    case POINTER:
        return take_types(to, signature, 1, "", "*", depth);
    case REFERENCE:
        return take_types(to, signature, 1, "", "&", depth);
    case VECTOR:
        return take_types(to, signature, 1, "", "[]", depth);
    case ARRAY:
        return take_type(to, signature, depth + 1) && take_shape(to, signature);
    case INSTANCE:
        return take_type(to, signature, depth + 1) && jl_clr_take_unsigned(signature, &count) &&
               take_types(to, signature, count, "<", ">", depth);
    case FUNCTION_POINTER:
        jl_clr_append(to.name, "method ");
        return take_signature(to, signature, depth + 1);
    case VALUE_TYPE:
    case CLASS:
    case TYPE_PARAMETER:
    case METHOD_PARAMETER:
    case REQUIRED_MODIFIER:
    case OPTIONAL_MODIFIER:
        return take_named_type(to, signature, element, depth);
    default:
        if (element >= JL_COUNT_OF(primitives) || !primitives[element])
            return false;
        jl_clr_append(to.name, primitives[element]);
        return true;
    }
}

bool jl_clr_append_type(struct jl_clr_name *name, const struct jl_clr_metadata *metadata,
                        uint32_t row)
{
    append_defined((struct speller){name, metadata}, row, "+", 0);
    return row && row <= metadata->row_counts[JL_CLR_TYPE_DEF];
}

bool jl_clr_append_method(struct jl_clr_name *name, const struct jl_clr_metadata *metadata,
                          uint32_t row)
{
    struct speller to = {name, metadata};
    struct jl_cursor signature =
        jl_clr_blob(metadata, jl_clr_cell(metadata, JL_CLR_METHOD_DEF, row, METHOD_SIGNATURE));
    append_cell(to, JL_CLR_METHOD_DEF, row, METHOD_NAME);
    size_t before = name->length;
    if (!take_signature(to, &signature, 0))
        name->text[name->length = before] = '\0';
    return row && row <= metadata->row_counts[JL_CLR_METHOD_DEF];
}
