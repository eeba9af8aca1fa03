#include "pipeline/memory_claim.h"

#include <elf.h>

#include "pipeline/binary_search.h"

enum {
    HEADER_BYTES = 1024 /* of a program: its segment table and, as a rule, its build id */
};

/* Where the kernel put the program that a thread runs now. */
struct program_layout {
    uint64_t entry, headers, vdso;
};

static struct program_layout read_layout(uint32_t tid)
{
    size_t size = 0;
    char *vector = jl_read_proc_file(tid, "auxv", &size);
    struct program_layout layout = {0};
    /* Types are small, so the upper half of the first is a 32-bit program's first value. */
    size_t word = size >= 8 && memcmp(vector + 4, "\0\0\0\0", 4) != 0 ? 4 : 8;
    for (size_t at = 0; at + 2 * word <= size; at += 2 * word) {
        uint64_t type = 0, value = 0;
        memcpy(&type, vector + at, word);
        memcpy(&value, vector + at + word, word);
        if (type == AT_ENTRY)
            layout.entry = value;
        else if (type == AT_PHDR)
            layout.headers = value;
        else if (type == AT_SYSINFO_EHDR)
            layout.vdso = value;
    }
    free(vector);
    return layout;
}

static uint64_t vdso_of(const struct jl_mappings *mappings)
{
    for (size_t i = 0; i < mappings->sorted.count; i++) {
        const struct jl_mapping *mapping = &mappings->sorted.items[i];
        if (mapping->binary && strcmp(mapping->binary->path, JL_VDSO_PATH) == 0)
            return mapping->start;
    }
    return 0;
}

static bool has_same_headers(struct jl_live_memory *memory, const struct jl_image *image,
                             uint64_t address, uint64_t linked)
{
    struct jl_piece segment;
    unsigned char live[HEADER_BYTES];
    if (!jl_image_segment_at(image, linked, &segment))
        return true;
    size_t offset = (size_t)(linked - segment.address);
    size_t size = JL_MIN(segment.size - offset, sizeof live);
    return jl_live_memory_read(memory, address, live, size) &&
           memcmp(live, segment.bytes + offset, size) == 0;
}

/* Each exec moves the vDSO. Where addresses are not random, the program's own bytes must tell. */
static bool is_same_program(void *context, struct jl_live_memory *memory)
{
    struct jl_space *space = context;
    struct program_layout layout = read_layout(memory->claim.tid);
    if (!layout.entry) /* that thread has ended */
        layout = read_layout(memory->pid);
    uint64_t vdso = vdso_of(&space->process.mappings);
    if (!layout.entry || (vdso && vdso != layout.vdso))
        return false;
    const struct jl_mapping *text = jl_mappings_find(&space->process.mappings, layout.entry);
    uint64_t bias;
    if (!text || !text->binary || !jl_binaries_open(space->binaries, &space->process, text) ||
        !jl_image_bias(text->binary->image, text->start, text->end - text->start, text->offset,
                       &bias))
        return vdso || text;
    return layout.entry - bias == jl_image_entry(text->binary->image) &&
           has_same_headers(memory, text->binary->image, layout.headers, layout.headers - bias);
}

void jl_claim_live_memory(const struct jl_moment *moment)
{
    struct jl_space *space = moment->space;
    if (space->process.memory.is_checked)
        return;
    space->binaries = &moment->pipeline->binaries;
    space->process.memory.claim =
        (struct jl_memory_claim){moment->thread->tid, moment->time, is_same_program, space};
}
