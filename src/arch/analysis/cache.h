/*
 * What analysis has worked out about one address space: records by pc, and rows of rules by range.
 * Both are dropped a page at a time when the code changes.
 */
#ifndef JL_ARCH_ANALYSIS_CACHE_H
#define JL_ARCH_ANALYSIS_CACHE_H

#include "arch/analysis/decoder.h"

enum {
    JL_CACHE_PAGE = 4096
};

/* Each kind is private to one file, which defines the record's type. */
enum jl_cached {
    JL_CACHED_ANSWER,
    JL_CACHED_FUNCTION,
    JL_CACHED_RSP_RULE,
    JL_CACHED_MOVED_STACK,
    JL_CACHED_CALLEE,
    JL_CACHED_CALL_SITE,
    JL_CACHED_REACH,
    JL_CACHED_HISTORY,
    JL_CACHED_FRAME_SIZES,
    JL_CACHED_COUNT
};

enum jl_row_kind {
    JL_ROWS_CERTAIN, /* a return has confirmed them */
    JL_ROWS_ASSUMED, /* from an entry that no return confirms */
    JL_ROWS_COUNT
};

struct jl_analysis_cache;

/* Borrows both. The decoder's source tells of changes, and its read-ahead is dropped with pages. */
struct jl_analysis_cache *jl_cache_create(struct jl_decoder *decoder, struct jl_rule_set *rules);
void jl_cache_destroy(struct jl_analysis_cache *cache);

/* The set that the numbers of rows refer to. */
struct jl_rule_set *jl_cache_rules(const struct jl_analysis_cache *cache);

/* A record stays readable until the next jl_cache_collect, even if its page is dropped. */
void *jl_cache_find(const struct jl_analysis_cache *cache, enum jl_cached kind, struct jl_pc pc);
/* Gives the record that is there, or adds a zeroed one. */
void *jl_cache_get(struct jl_analysis_cache *cache, enum jl_cached kind, struct jl_pc pc,
                   size_t size);

const struct jl_rule *jl_cache_row(struct jl_analysis_cache *cache, enum jl_row_kind kind,
                                   uint64_t address); /* or NULL */
void jl_cache_set_rows(struct jl_analysis_cache *cache, enum jl_row_kind kind,
                       struct jl_range range, uint32_t rule_number);

/* Drops every page that a range touches. */
void jl_cache_forget(struct jl_analysis_cache *cache, struct jl_range range);
/* Drops the pages around an address if the code there has changed, and returns whether it has. */
bool jl_cache_refresh(struct jl_analysis_cache *cache, uint64_t address);
/* Changes whenever a range is forgotten. */
uint64_t jl_cache_generation(const struct jl_analysis_cache *cache);

/* Frees the records of dropped pages. Returns how many records are left. */
size_t jl_cache_collect(struct jl_analysis_cache *cache);

#endif
