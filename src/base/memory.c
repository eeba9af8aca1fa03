#include "base/memory.h"

static bool read_piece(const struct jl_piece *piece, uint64_t address, void *out, size_t size)
{
    if (!jl_piece_holds(piece, address, size))
        return false;
    memcpy(out, piece->bytes + (address - piece->address), size);
    return true;
}

bool jl_memory_read(const struct jl_memory *memory, uint64_t address, void *out, size_t size)
{
    size_t first_note = 0;
    return jl_memory_read_noted(memory, &first_note, address, out, size);
}

bool jl_memory_read_noted(const struct jl_memory *memory, size_t *next, uint64_t address, void *out,
                          size_t size)
{
    for (size_t i = 0; i < memory->piece_count; i++)
        if (read_piece(&memory->pieces[i], address, out, size))
            return true;
    for (size_t i = 0, at = *next; i < memory->note_count; i++, at++) {
        at = at < memory->note_count ? at : 0;
        if (read_piece(&memory->notes[at], address, out, size)) {
            *next = at;
            return true;
        }
    }
    return memory->read && memory->read(memory->context, address, out, size);
}
