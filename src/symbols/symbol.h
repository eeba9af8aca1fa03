/* What a binary can tell of an address. */
#ifndef JL_SYMBOLS_SYMBOL_H
#define JL_SYMBOLS_SYMBOL_H

#include <stdbool.h>
#include <stdint.h>

/* It ends the name of a symbol for the rarely run part of a function. */
#define JL_COLD_SUFFIX ".cold"

struct jl_symbol {
    uint64_t start, size;
    const char *name; /* demangled; "NAME@plt" for a PLT stub */
};

/* A function at an address, and the place in it that is being run. Texts may be NULL. */
struct jl_source_frame {
    const char *function, *function_file;
    const char *file;
    uint32_t function_line, line;
    bool overrides_symbol; /* in its language a linker name does not tell the function's own */
};

/* Between two addresses, Go code has its stack pointer this far below where it was on entry. */
struct jl_go_frame {
    uint64_t start, end;
    int32_t size;
    bool is_outermost;
};

#endif
