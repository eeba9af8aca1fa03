/* Types and signatures from an assembly's metadata, spelled as the runtime does in its perf map. */
#ifndef JL_RUNTIMES_DOTNET_SPELLING_H
#define JL_RUNTIMES_DOTNET_SPELLING_H

#include "runtimes/dotnet/metadata.h"

/* Empty when zeroed. What does not fit is left out. */
struct jl_clr_name {
    size_t length;
    char text[2048];
};

void jl_clr_append(struct jl_clr_name *name, const char *text);

static inline bool jl_clr_is_full(const struct jl_clr_name *name)
{
    return name->length == sizeof name->text - 1;
}

/* "Space.Outer+Inner`1". False if there is no such row. */
bool jl_clr_append_type(struct jl_clr_name *name, const struct jl_clr_metadata *metadata,
                        uint32_t row);

/* "Method(int32,class Space.Type)". False if there is no such row. */
bool jl_clr_append_method(struct jl_clr_name *name, const struct jl_clr_metadata *metadata,
                          uint32_t row);

#endif
