/* Finds the files that hold what was stripped from a binary. Each gives NULL if none matches. */
#ifndef JL_SYMBOLS_DEBUG_FILE_H
#define JL_SYMBOLS_DEBUG_FILE_H

#include "symbols/debug_search.h"
#include "symbols/elf_file.h"

/* By build id or .gnu_debuglink, checked by build id or else by the link's checksum. */
struct jl_elf *jl_find_debug_file(struct jl_elf *binary, const struct jl_debug_search *search);

/* The DWARF that dwz moved out of several debug files, by .gnu_debugaltlink. */
struct jl_elf *jl_find_shared_debug_file(struct jl_elf *debug,
                                         const struct jl_debug_search *search);

/* The binary's .dwp, if its DWARF may be split. Each unit in it is checked by its id when used. */
struct jl_elf *jl_find_dwarf_package(const struct jl_elf *binary, const struct jl_elf *debug,
                                     const struct jl_debug_search *search);

/* The symbols that Fedora and its kin keep in .gnu_debugdata. */
struct jl_elf *jl_open_mini_debug_info(struct jl_elf *binary);

/* Asks the servers in DEBUGINFOD_URLS, if there are any. Returns a descriptor, or -1. */
int jl_download_debug_file(struct jl_piece build_id, const char *wanted_for);

#endif
