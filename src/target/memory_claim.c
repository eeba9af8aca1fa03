#include "target/memory_claim.h"

#include <elf.h>

#include "support/proc_files.h"
#include "target/binaries.h"

enum {
    HEADER_BYTES = 1024 /* of a program: its segment table and, as a rule, its build id */
};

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
    struct jl_address_space *space = context;
    struct jl_program_layout layout = jl_read_program_layout(memory->claim.tid);
    if (!layout.entry) /* that thread has ended */
        layout = jl_read_program_layout(memory->pid);
    uint64_t vdso = vdso_of(&space->mappings);
    if (!layout.entry || (vdso && vdso != layout.vdso))
        return false;
    const struct jl_mapping *text = jl_mappings_find(&space->mappings, layout.entry);
    uint64_t bias;
    if (!text || !text->binary || !jl_binaries_open(space, text) ||
        !jl_image_bias(text->binary->image, text->start, text->end - text->start, text->offset,
                       &bias))
        return vdso || text;
    return layout.entry - bias == jl_image_entry(text->binary->image) &&
           has_same_headers(memory, text->binary->image, layout.headers, layout.headers - bias);
}

void jl_claim_live_memory(struct jl_address_space *space, uint32_t tid, uint64_t time)
{
    if (!space->memory.is_checked)
        space->memory.claim = (struct jl_memory_claim){tid, time, is_same_program, space};
}
