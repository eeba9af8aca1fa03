/*
 * Finds which function a zend_function was at a sample. Those of PHP itself and of OPcache last, so
 * their pointers identify them. The rest are freed after a request, an include or an eval, and the
 * next takes their place, so their names are copied at each sample too.
 */
#ifndef JL_RUNTIMES_PHP_FUNCTIONS_H
#define JL_RUNTIMES_PHP_FUNCTIONS_H

#include "capture/plan_builder.h"
#include "runtimes/php/layout.h"
#include "runtimes/script_cache.h"

enum jl_php_function_kind {
    JL_PHP_UNREADABLE,
    JL_PHP_SCRIPT,
    JL_PHP_BUILT_IN,
    JL_PHP_TRAMPOLINE, /* on the way to __call or a closure, which take its place */
    JL_PHP_FIBER_ENTRY
};

struct jl_php_code {
    struct jl_script_code base;
    uint64_t read_time;
    bool was_compiled;   /* when it last ran; a frame that waits for its callee does not tell */
    struct jl_map lines; /* that were read late: by an opline's offset, or by a pc */
};

struct jl_php_function {
    uint64_t address;
    enum jl_php_function_kind kind;
    struct jl_php_code *code; /* NULL if its names cannot be confirmed */
    struct jl_range oplines;
    uint32_t first_line, last_line;
};

/* For the frames of one sample. Zero all but the first four members. */
struct jl_php_finder {
    const struct jl_php_layout *layout;
    const struct jl_runtime_host *host;
    struct jl_script_cache *cache;
    const struct jl_memory *sample;
    size_t next_note;
    struct jl_php_function recent[16]; /* by a hash of their address */
};

void jl_php_destroy_code(struct jl_script_code *code);
void jl_php_remember_line(struct jl_php_code *code, uint64_t key, uint32_t line);

/* Reads the sample alone. */
static inline bool jl_php_read(struct jl_php_finder *finder, uint64_t address, void *out,
                               size_t size)
{
    return jl_memory_read_noted(finder->sample, &finder->next_note, address, out, size);
}

struct jl_php_function jl_php_find_function(struct jl_php_finder *finder, uint64_t address);

/* A quick test, by the sample alone. */
bool jl_php_is_script_function(struct jl_php_finder *finder, uint64_t address);

static inline bool jl_php_has_opline(const struct jl_php_function *function, uint64_t opline)
{
    return jl_range_holds(function->oplines, opline) &&
           (opline - function->oplines.start) % JL_PHP_OPLINE_SIZE == 0;
}

/* An enum jl_tier. The function must have its code. */
static inline uint8_t jl_php_tier_of(const struct jl_php_function *function)
{
    if (function->kind == JL_PHP_BUILT_IN)
        return JL_TIER_NATIVE;
    return function->code->was_compiled ? JL_TIER_OPTIMISED : JL_TIER_INTERPRETED;
}

/* 0 if the opline is not the function's, or is gone. */
uint32_t jl_php_line_of(struct jl_php_finder *finder, const struct jl_php_function *function,
                        uint64_t opline);

/* Variables that the steps below may overwrite. */
struct jl_php_plan_scratch {
    uint8_t name, class, file, number;
};

/* Adds steps that note what finding a function needs, and then go to a label. */
void jl_php_plan_function(const struct jl_php_layout *layout, struct jl_plan_builder *plan,
                          uint8_t function, struct jl_php_plan_scratch scratch,
                          struct jl_plan_label next);

#endif
