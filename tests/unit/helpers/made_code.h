/* A few functions with machine code and CFI for each CPU, as an ELF file or as jitdump records. */
#ifndef JL_TESTS_MADE_CODE_H
#define JL_TESTS_MADE_CODE_H

#include "arch/cpu.h"
#include "base/buffer.h"

/* Their names in the ELF file are the same, in lower case. Calls are through a register. */
enum made_function {
    MADE_START,     /* the root */
    MADE_FRAMED,    /* its frame is a frame record; on AArch64 it signs its return address */
    MADE_FRAMELESS, /* its frame is four words, with the return address in the last */
    MADE_LEAF,      /* it has no frame, and makes no call */
    MADE_FUNCTION_COUNT
};

enum {
    MADE_FUNCTION_SIZE = 32,
    MADE_TEXT_OFFSET = 0x100 /* in the ELF file, where the functions follow one another */
};

/* From a function's start to the end of its call. */
uint64_t made_return_offset(const struct jl_cpu *cpu, enum made_function function);

void made_put_code(struct jl_buffer *out, const struct jl_cpu *cpu, enum made_function function);

/* The names in its symbol table start with the prefix. */
void made_write_elf(const char *path, const struct jl_cpu *cpu, const char *prefix);

struct made_load {
    uint64_t address;
    const char *name;
    enum made_function function;
    bool has_unwind_data;
    uint64_t time;
};

void made_put_dump_header(struct jl_buffer *out, const struct jl_cpu *cpu, uint32_t pid,
                          uint64_t time);
void made_put_load(struct jl_buffer *out, const struct jl_cpu *cpu, uint32_t pid,
                   struct made_load load);

#endif
