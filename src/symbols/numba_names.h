/* numba's linker names, which borrow C++'s form for a Python function's module and name. */
#ifndef JL_SYMBOLS_NUMBA_NAMES_H
#define JL_SYMBOLS_NUMBA_NAMES_H

#include <stdbool.h>

/* Of the wrapper through which C calls a function. */
#define JL_NUMBA_CALLBACK_PREFIX "cfunc._ZN"

/* Gives "module.function", or false for a name that is not numba's. Out needs room for name. */
bool jl_decode_numba(const char *name, char *out);

#endif
