#include "check/layout.h"

#include "support/must.h"

bool jl_layout_from(const struct jl_registry *layout, uint64_t address, struct jl_placed *found)
{
    const struct jl_jit_code *code = jl_registry_from(layout, address);
    if (code)
        *found = (struct jl_placed){code->function->name, jl_code_start(code), code->function->size,
                                    code->function->room, code->notes[0]};
    return code != NULL;
}

bool jl_layout_clear(struct jl_registry *layout, uint64_t start, uint64_t size)
{
    bool has_cleared = false;
    for (struct jl_jit_code *code;
         (code = jl_registry_from(layout, start)) != NULL && jl_code_start(code) < start + size;) {
        jl_registry_take_out(layout, code);
        free(code);
        has_cleared = true;
    }
    return has_cleared;
}

bool jl_layout_place(struct jl_registry *layout, const struct jl_placed *placed)
{
    struct jitlens_function function = {.name = placed->name,
                                        .code = (const void *)placed->start,
                                        .size = placed->size,
                                        .room = placed->tail};
    struct jl_jit_code *copy = jl_registry_copy(&(struct jl_jit_code){.function = &function});
    JL_MUST(copy);
    copy->notes[0] = placed->origin;
    bool has_covered = jl_layout_clear(layout, placed->start, placed->size);
    jl_registry_insert(layout, copy);
    return has_covered;
}
