/* The little of 64-bit ELF that the library reads and writes. Not every system has <elf.h>. */
#ifndef JL_FORMATS_ELF_H
#define JL_FORMATS_ELF_H

#include <stdint.h>

/* The magic, "64-bit", the host's byte order and the version. */
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define JL_ELF_HOST_IDENTITY "\177ELF\2\2\1"
#else
#define JL_ELF_HOST_IDENTITY "\177ELF\2\1\1"
#endif

enum {
    JL_ELF_RELOCATABLE = 1,
    JL_ELF_EXECUTABLE = 2
};

struct jl_elf_header {
    char identity[16];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, segments_offset, sections_offset;
    uint32_t flags;
    uint16_t size, segment_size, segment_count, section_size, section_count, names_section;
};

enum jl_elf_section_type {
    JL_ELF_BYTES = 1,
    JL_ELF_SYMBOLS = 2,
    JL_ELF_STRINGS = 3,
    JL_ELF_NO_BYTES = 8,
    JL_ELF_DYNAMIC_SYMBOLS = 11
};

enum {
    JL_ELF_ALLOCATED = 2,
    JL_ELF_INSTRUCTIONS = 4,
    JL_ELF_FIRST_RESERVED_SECTION = 0xff00
};

struct jl_elf_section {
    uint32_t name, type;
    uint64_t flags, address, offset, size;
    uint32_t link, info;
    uint64_t alignment, entry_size;
};

enum {
    JL_ELF_UNTYPED = 0,
    JL_ELF_FUNCTION = 2,
    JL_ELF_INDIRECT_FUNCTION = 10,
    JL_ELF_TYPE_MASK = 0xf,
    JL_ELF_GLOBAL = 0x10
};

struct jl_elf_symbol {
    uint32_t name;
    uint8_t info, other;
    uint16_t section;
    uint64_t value, size;
};

#endif
