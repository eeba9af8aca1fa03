/* Finds code in the heap, and copies it. */
#ifndef JL_RUNTIMES_NODE_CODE_READER_H
#define JL_RUNTIMES_NODE_CODE_READER_H

#include "runtimes/node/code.h"

/* Closures that the code may be of. They are checked, and any may be 0. */
struct jl_v8_suspects {
    uint64_t closures[2];
};

/* These give NULL unless such code is there now, and its function can be confirmed. */
struct jl_v8_code *jl_v8_read_bytecode(struct jl_v8_code_reader *reader, uint64_t bytecode,
                                       struct jl_v8_suspects suspects);
struct jl_v8_code *jl_v8_read_machine_code(struct jl_v8_code_reader *reader, uint64_t header,
                                           struct jl_v8_suspects suspects);

enum {
    JL_V8_PAGE_SIZE = 256 << 10
};

/*
 * The object that holds the instruction at an address, or 0. *empty_end is how far the address's
 * page is known to have no such object and to be part of none, or 0; it may be raised.
 */
uint64_t jl_v8_find_header(struct jl_v8_heap *heap, uint64_t address, uint64_t *empty_end);

bool jl_v8_code_is_still_there(struct jl_v8_heap *heap, const struct jl_v8_code *code);

/* The pattern, for the caller to free, if a word points to the regular expression of this code. */
char *jl_v8_pattern_behind(struct jl_v8_heap *heap, const struct jl_v8_code *code, uint64_t word);

#endif
