/* The tables that all the threads of a Firefox profile share, as rows of ours. */
#ifndef JL_READERS_FIREFOX_TABLES_H
#define JL_READERS_FIREFOX_TABLES_H

#include "profile/profile.h"
#include "readers/json.h"

/* Our row for each row of one of the file's tables. */
struct jl_row_map {
    uint32_t *items;
    size_t count, capacity;
};

struct jl_firefox_tables {
    struct jl_json_parser parser;
    struct jl_profile *profile;
    struct jl_row_map strings, stacks;
    struct jl_map codes_by_name; /* see jl_firefox_code_key */
};

/* Faults show in the parser. */
void jl_firefox_read_tables(struct jl_firefox_tables *tables, struct jl_json_members root);

/* Null gives 0. So does a row that the table lacks, which is a fault. */
uint32_t jl_firefox_row(struct jl_firefox_tables *tables, const struct jl_row_map *map, double row);

/* A table's `length`; 0 if it has none. */
size_t jl_firefox_length(struct jl_json_members table);

static inline uint64_t jl_firefox_code_key(uint32_t name, enum jl_tier tier, uint32_t size)
{
    return jl_hash_pair((uint64_t)name << 32 | size, tier);
}

#endif
