#include "runtimes/erlang/terms.h"

#include <string.h>

#include "runtimes/code_points.h"

enum {
    ATOM_TAG = 0x0b,
    ATOM_TAG_BITS = 6,
    LIST_TAG = 1,
    BOXED_TAG = 2,
    SMALL_TAG_BITS = 4,
    POINTER_TAGS = 7, /* with that of a literal */

    ATOM_TABLE_WORDS = 32,
    ATOMS_IN_SEGMENT = 1024,
    MAX_ATOM_BYTES = 4 * 255,
    MAX_STRING_LENGTH = 1024,
};

struct atom_entry {
    uint64_t next, hash;
    uint32_t index, padding;
    uint16_t length, latin1_length;
    uint32_t first_bytes;
    uint64_t name;
};

#define READ(host, address, out) (host)->read((host)->context, address, out, sizeof *(out))

/* From OTP 28 a name is a binary: a short one holds its bytes, and a long one points to them. */
static uint64_t bytes_of_name(const struct jl_runtime_host *host, const struct atom_entry *atom)
{
    uint64_t binary = atom->name & ~(uint64_t)POINTER_TAGS, bits = UINT64_C(8) * atom->length;
    uint64_t words[4];
    if (atom->name % 4 != BOXED_TAG || !READ(host, binary, &words))
        return atom->name;
    if (words[1] == bits)
        return binary + 16;
    return words[3] - words[2] == bits ? (words[1] & ~UINT64_C(3)) + words[2] / 8 : atom->name;
}

static bool read_atom(const struct jl_runtime_host *host, uint64_t segments, uint64_t index,
                      char text[MAX_ATOM_BYTES + 1])
{
    uint64_t segment, entry;
    struct atom_entry atom;
    if (!READ(host, segments + index / ATOMS_IN_SEGMENT * 8, &segment) ||
        !READ(host, segment + index % ATOMS_IN_SEGMENT * 8, &entry) || !READ(host, entry, &atom) ||
        atom.index != index || atom.length > MAX_ATOM_BYTES)
        return false;
    text[atom.length] = '\0';
    return !atom.length || host->read(host->context, bytes_of_name(host, &atom), text, atom.length);
}

/* The table's head differs between releases, but its first atom does not. */
static void find_segments(struct jl_erlang_atoms *atoms)
{
    const struct jl_runtime_host *host = atoms->host;
    uint64_t words[ATOM_TABLE_WORDS];
    char text[MAX_ATOM_BYTES + 1];
    if (!READ(host, host->find_symbol(host->context, "erts_atom_table"), &words))
        return;
    for (size_t i = 0; i < ATOM_TABLE_WORDS && !atoms->segments; i++) {
        if (read_atom(host, words[i], 0, text) && strcmp(text, "false") == 0)
            atoms->segments = words[i];
    }
}

bool jl_erlang_is_atom(uint64_t term)
{
    return term % (1 << ATOM_TAG_BITS) == ATOM_TAG && !(term >> 32);
}

char *jl_erlang_atom(struct jl_erlang_atoms *atoms, uint64_t term)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@";
    char text[MAX_ATOM_BYTES + 1];
    if (!atoms->segments)
        find_segments(atoms);
    if (!jl_erlang_is_atom(term) || !atoms->segments ||
        !read_atom(atoms->host, atoms->segments, term >> ATOM_TAG_BITS, text))
        return NULL;
    bool is_plain = text[0] >= 'a' && text[0] <= 'z' && !text[strspn(text, plain)];
    return jl_must_format(is_plain ? "%s" : "'%s'", text);
}

char *jl_erlang_string(const struct jl_runtime_host *host, uint64_t term)
{
    uint32_t points[MAX_STRING_LENGTH];
    size_t count = 0;
    for (uint64_t cell[2]; term % 4 == LIST_TAG && count < MAX_STRING_LENGTH &&
                           READ(host, term & ~(uint64_t)POINTER_TAGS, &cell);
         term = cell[1])
        points[count++] = (uint32_t)(cell[0] >> SMALL_TAG_BITS);
    return count ? jl_text_of_code_points(points, count) : NULL;
}
