/*
 * What the page fetches only when it is looked at (viewer/details.js), as JSON:
 *
 *     source/STRING  {"text": "...", "hasChanged": false}
 *     code/ROW       {"address": "0x...", "instructions": [[OFFSET, "TEXT", JUMP], ...]}
 *
 * JUMP is there only for a branch within the code. A "reason" takes the place of what is missing.
 */
#ifndef JL_WEB_DETAILS_H
#define JL_WEB_DETAILS_H

#include "profile/export.h"
#include "views/annotation.h"
#include "views/sources.h"

void jl_write_source(struct jl_source_file source, struct jl_sink *sink);

/* Returns the number of instructions. code may be any number. */
size_t jl_write_disassembly(const struct jl_profile *profile, struct jl_disassembler *disassembler,
                            uint32_t code, struct jl_sink *sink);

/* For a page with no server: one object, with the paths above as keys. */
void jl_write_all_details(const struct jl_profile *profile, const struct jl_export_options *options,
                          struct jl_sink *sink);

#endif
