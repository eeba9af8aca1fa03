#include "base/memory.h"

bool jl_memory_read(const struct jl_memory *memory, uint64_t address, void *out, size_t size)
{
    for (size_t i = 0; i < memory->piece_count; i++) {
        const struct jl_piece *piece = &memory->pieces[i];
        if (jl_piece_holds(piece, address, size)) {
            memcpy(out, piece->bytes + (address - piece->address), size);
            return true;
        }
    }
    return memory->read && memory->read(memory->context, address, out, size);
}
