/*
 * A .dwp file: the .dwo files of split DWARF, joined. libdw reads one only in late releases, and
 * only beside a file that it opened itself, so each unit is handed to it as a file of its own.
 */
#ifndef JL_SYMBOLS_DWARF_PACKAGE_H
#define JL_SYMBOLS_DWARF_PACKAGE_H

#include "symbols/elf_file.h"

/* What a skeleton unit says about its split unit. */
struct jl_skeleton {
    uint64_t id;
    uint64_t base_address;
    uint64_t addresses_offset, ranges_offset; /* in the .debug_addr and .debug_ranges beside it */
    uint8_t address_size;
};

/*
 * The split unit as a .dwo file that needs no skeleton, or NULL. Its addresses count from the
 * skeleton's base address. It borrows bytes of both files.
 */
struct jl_elf *jl_extract_split_unit(struct jl_elf *package, struct jl_elf *debug,
                                     const struct jl_skeleton *skeleton);

#endif
