/* Lua frames of LuaJIT, read from its memory. */
#ifndef JL_RUNTIMES_LUAJIT_READER_H
#define JL_RUNTIMES_LUAJIT_READER_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_luajit_ops;

#endif
