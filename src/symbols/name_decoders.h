/* Linker names that are source names with a few characters replaced. */
#ifndef JL_SYMBOLS_NAME_DECODERS_H
#define JL_SYMBOLS_NAME_DECODERS_H

#include <stdbool.h>

/* Each gives false for a name that is not of its language. Out needs room for name and 2 more. */
bool jl_decode_ada(const char *name, char *out);
bool jl_decode_fortran(const char *name, char *out);
bool jl_decode_haskell(const char *name, char *out);
bool jl_decode_ocaml(const char *name, char *out);

#endif
