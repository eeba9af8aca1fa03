/* A portable PDB's sequence points, which lead from a place in a method's IL to a line. */
#ifndef JL_RUNTIMES_DOTNET_PDB_H
#define JL_RUNTIMES_DOTNET_PDB_H

#include "base/array.h"
#include "runtimes/dotnet/spelling.h"

enum {
    JL_PDB_ID_SIZE = 20 /* a GUID and a stamp, which the assembly has too */
};

struct jl_sequence_point {
    uint32_t il_offset, line, document;
};

typedef JL_ARRAY(struct jl_sequence_point) jl_sequence_points;

bool jl_pdb_has_id(const struct jl_clr_metadata *pdb, const unsigned char id[JL_PDB_ID_SIZE]);

/* Appends those of a method, by its row, in the order of their offsets. Hidden ones are left out.
 */
void jl_pdb_read_points(const struct jl_clr_metadata *pdb, uint32_t method,
                        jl_sequence_points *points);

void jl_pdb_append_path(struct jl_clr_name *path, const struct jl_clr_metadata *pdb,
                        uint32_t document);

#endif
