/* The memory of a sampled program, for code that does no I/O of its own. */
#ifndef JL_BASE_MEMORY_H
#define JL_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct jl_piece {
    uint64_t address;
    size_t size;
    const unsigned char *bytes;
};

/* A sparse snapshot, a reader for whatever the snapshot lacks, or both. */
struct jl_memory {
    const struct jl_piece *pieces; /* the one that holds the stack pointer comes first */
    size_t piece_count;
    bool (*read)(void *context, uint64_t address, void *out, size_t size); /* all or nothing */
    void *context;
    const struct jl_piece *notes; /* small pieces of the heap, in the order of their copying */
    size_t note_count;
    bool has_missed_heap; /* other samples of its process have the heap, and this one does not */
};

/* For many reads in the order of the notes: it looks first at the note `*next`, and updates that.
 */
bool jl_memory_read_noted(const struct jl_memory *memory, size_t *next, uint64_t address, void *out,
                          size_t size);

bool jl_memory_read(const struct jl_memory *memory, uint64_t address, void *out, size_t size);

static inline bool jl_piece_holds(const struct jl_piece *piece, uint64_t address, size_t size)
{
    return size <= piece->size && address - piece->address <= piece->size - size;
}

static inline bool jl_memory_word(const struct jl_memory *memory, uint64_t address, uint64_t *out)
{
    if (memory->piece_count && jl_piece_holds(memory->pieces, address, sizeof *out)) {
        memcpy(out, memory->pieces->bytes + (address - memory->pieces->address), sizeof *out);
        return true;
    }
    return jl_memory_read(memory, address, out, sizeof *out);
}

#endif
