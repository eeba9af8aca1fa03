/* The layout of a jitdump file. Fields are in the writer's byte order; records are not aligned. */
#ifndef JL_FORMATS_JITDUMP_H
#define JL_FORMATS_JITDUMP_H

#include <stdint.h>

#define JL_JITDUMP_MAGIC UINT32_C(0x4a695444)
enum {
    JL_JITDUMP_VERSION = 1,
    JL_JITDUMP_FLAG_TSC = 1
};

enum jl_jitdump_id {
    JL_JITDUMP_LOAD,
    JL_JITDUMP_MOVE,
    JL_JITDUMP_LINES,
    JL_JITDUMP_CLOSE,
    JL_JITDUMP_UNWINDING
};

struct jl_jitdump_header {
    uint32_t magic, version, size, elf_machine, padding, pid;
    uint64_t time, flags;
};

/* Every record starts with this, and then has the fields for its id. */
struct jl_jitdump_prefix {
    uint32_t id, size; /* the size counts the prefix */
    uint64_t time;
};

/* Followed by the name, a NUL, and the code. */
struct jl_jitdump_load {
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct jl_jitdump_move {
    uint32_t pid, tid;
    uint64_t vma, old_address, new_address, size, index;
};

/* Followed by count entries. It belongs to the next load. */
struct jl_jitdump_lines {
    uint64_t address, count;
};

/* Followed by the file's name and a NUL. */
struct jl_jitdump_line {
    uint64_t address;
    uint32_t line, column;
};

/*
 * libjitlens may put this after a record's last entry, where perf and samply see only padding. It
 * is followed by the module's name and a NUL, and then by inline_count inlined ranges.
 */
#define JL_JITDUMP_EXTRAS_MAGIC UINT64_C(0x31736e656c74696a) /* "jitlens1" */
struct jl_jitdump_extras {
    uint64_t magic, inline_count;
};

/* As struct jitlens_inline. Followed by the name and the call's file, each with a NUL. */
struct jl_jitdump_inline {
    uint32_t offset, size, call_line;
};

/*
 * Followed by .eh_frame and then its header, size bytes in all, encoded as if they lay right after
 * the code at an 8-aligned distance from its start. It belongs to the next load.
 */
struct jl_jitdump_unwinding {
    uint64_t size, header_size, mapped_size;
};

#endif
