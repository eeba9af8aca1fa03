/* The texts that DWARF gives for functions and files, each made once. A zeroed set is empty. */
#ifndef JL_SYMBOLS_DWARF_NAMES_H
#define JL_SYMBOLS_DWARF_NAMES_H

#include <elfutils/libdw.h>

#include "base/arena.h"
#include "base/hash.h"
#include "symbols/symbol.h"

struct jl_dwarf_names {
    struct jl_map functions, paths; /* by the address of the DIE, or of libdw's text */
    struct jl_map skeletons;        /* by the address of a split unit's handle */
    struct jl_arena texts;
};

/* Fills function, function_file and function_line from a subprogram or an inlined call. */
void jl_dwarf_describe(struct jl_dwarf_names *names, Dwarf_Die *die, struct jl_source_frame *frame);

/* For a split unit whose skeleton, which has its table of files, libdw does not know. Borrows it.
 */
void jl_dwarf_link_skeleton(struct jl_dwarf_names *names, const Dwarf_Die *split,
                            Dwarf_Die *skeleton);

/* Where an inlined call stands in its caller. */
void jl_dwarf_call_site(struct jl_dwarf_names *names, Dwarf_Die *call, const char **file,
                        uint32_t *line);

/* A path from a unit's file table, joined to the directory that it was compiled in. */
const char *jl_dwarf_path(struct jl_dwarf_names *names, Dwarf_Die *unit, const char *path);

/* Whether functions can lie inside namespaces, types and other functions. */
bool jl_dwarf_has_scopes(Dwarf_Die *unit);

void jl_dwarf_names_deinit(struct jl_dwarf_names *names);

#endif
