/* Finds LuaJIT's interpreter, which has no symbols in a stripped build, by its machine code. */
#ifndef JL_RUNTIMES_LUAJIT_CPU_H
#define JL_RUNTIMES_LUAJIT_CPU_H

#include "runtimes/luajit/layout.h"

bool jl_luajit_x86_64_find_layout(const struct jl_runtime_host *host,
                                  struct jl_luajit_layout *layout);

static inline bool jl_luajit_find_layout(const struct jl_runtime_host *host,
                                         struct jl_luajit_layout *layout)
{
    return host->cpu->arch == JL_ARCH_X86_64 && jl_luajit_x86_64_find_layout(host, layout);
}

#endif
