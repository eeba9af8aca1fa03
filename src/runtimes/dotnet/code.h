/* Copies of the managed code that samples have met, with its names and lines. They outlast it. */
#ifndef JL_RUNTIMES_DOTNET_CODE_H
#define JL_RUNTIMES_DOTNET_CODE_H

#include "runtimes/dotnet/cpu.h"
#include "runtimes/dotnet/methods.h"

struct jl_clr_code {
    uint32_t serial;
    struct jl_piece bytes, unwind_data; /* of one function. A stub has none. */
    const struct jl_rule *body_rule;    /* or NULL */
    uint64_t doubtful_until;            /* an earlier sample may have been in what it replaced */
};

struct jl_clr_codes *jl_clr_codes_create(const struct jl_clr *clr, const struct jl_dotnet_cpu *cpu);
void jl_clr_codes_destroy(struct jl_clr_codes *codes);

/* NULL if the runtime has no code there. It lasts until the next sweep. */
const struct jl_clr_code *jl_clr_code_at(struct jl_clr_codes *codes, uint64_t address);

bool jl_clr_describe(struct jl_clr_codes *codes, uint32_t serial, uint64_t offset,
                     struct jl_frame_description *description);

/* Frees the code that was not described since the last sweep. */
void jl_clr_codes_sweep(struct jl_clr_codes *codes);

#endif
