/* Copies an ELF object out of a process, and finishes linking the copy as the process has it. */
#ifndef JL_SYMBOLS_OBJECT_COPY_H
#define JL_SYMBOLS_OBJECT_COPY_H

#include "symbols/elf_file.h"
#include "unwind/code_source.h"

enum {
    JL_MAX_OBJECT_SIZE = 1 << 30
};

/* Where an object lies, and what can be told of it by a few small reads. */
struct jl_object_outline {
    uint64_t address, size;
    uint64_t fingerprint;
    bool is_wasmtime; /* so its code runs where it lies in the image */
    JL_ARRAY(struct jl_range) code;
};

/* Hashes both ends, which hold the headers and, as a rule, the names. 0 if it cannot be read. */
uint64_t jl_object_fingerprint(const struct jl_memory *process, uint64_t address, uint64_t size);

/*
 * False if it cannot be read. What is not ELF has no code. Without a size it must be ELF that ends
 * with its section headers.
 */
bool jl_object_outline_read(struct jl_object_outline *outline, const struct jl_memory *process,
                            uint64_t address, uint64_t size);
void jl_object_outline_deinit(struct jl_object_outline *outline);

/*
 * Leaves out code and data, so the copy is for names, lines and unwind tables. The sections and
 * symbols of the copy have the process's addresses. Takes what it copies off *budget. Returns NULL
 * if it is over that, damaged, or no longer there.
 */
struct jl_elf *jl_object_copy(const struct jl_object_outline *outline,
                              const struct jl_memory *process, size_t *budget);

#endif
