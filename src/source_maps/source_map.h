/* A source map of version 3, or an index map of such. It does no I/O, and trusts nothing. */
#ifndef JL_SOURCE_MAPS_SOURCE_MAP_H
#define JL_SOURCE_MAPS_SOURCE_MAP_H

#include "source_maps/mappings.h"

struct jl_source_map;

/*
 * Its sources are resolved against `path`: the map's own, or for an inline one the script's.
 * Returns NULL and sets the fault if any part of it cannot be used.
 */
struct jl_source_map *jl_source_map_parse(const char *json, const char *path, const char **fault);
void jl_source_map_destroy(struct jl_source_map *map); /* accepts NULL */

size_t jl_source_map_memory(const struct jl_source_map *map); /* in bytes */
bool jl_source_map_has_source(const struct jl_source_map *map, const char *path);

/* The original file and its line, from 1. NULL for text that was made from nothing. */
const char *jl_source_map_find(const struct jl_source_map *map, struct jl_text_position position,
                               uint32_t *line);

/* The original name of an identifier that begins just there, or NULL. */
const char *jl_source_map_name(const struct jl_source_map *map, struct jl_text_position position);

#endif
