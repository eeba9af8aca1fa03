/* What code analysis may ask about one address space. The analysis does no I/O of its own. */
#ifndef JL_UNWIND_CODE_SOURCE_H
#define JL_UNWIND_CODE_SOURCE_H

#include "unwind/rule.h"

struct jl_range {
    uint64_t start, end;
};

static inline bool jl_range_holds(struct jl_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* What is known about the code at an address. */
struct jl_code_facts {
    struct jl_range function; /* empty if not known. Its start need not be an entry. */
    struct jl_range region;   /* the run of code around it, such as its mapping */
    const char *name;         /* of a native function, or NULL */
    struct jl_piece text;     /* all the code of its binary, or empty */
    uint64_t program_entry;   /* where its binary starts to run, or 0 */
    bool is_generated;        /* so it may follow conventions of its own */
};

/* Only read is required. */
struct jl_code_source {
    void *context;
    /* Copies up to size bytes of code, or of a table that code jumps through; returns how many. */
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
    bool (*is_code)(void *context, uint64_t address);
    void (*describe)(void *context, uint64_t address, struct jl_code_facts *facts); /* zeroed */
    /* The rule that a binary's own tables give, or NULL. */
    const struct jl_rule *(*table_rule)(void *context, uint64_t address);
    /* Whether code around an address has changed since it was read. A change is told once. */
    bool (*has_changed)(void *context, uint64_t address, struct jl_range *range);
    /* Whether the code that is read there may have been written after the sample in hand. */
    bool (*may_be_newer)(void *context, uint64_t address);
    /* Whether what is read there must be taken for other code than the sample in hand ran. */
    bool (*is_lost)(void *context, uint64_t address);
    /* Instructions' worth of work that all analyses together may still do. They count it down. */
    int64_t *work_left;
};

/* These ask a source, and supply the default where it has no such callback. */

static inline struct jl_code_facts jl_source_facts(const struct jl_code_source *source,
                                                   uint64_t address)
{
    struct jl_code_facts facts = {.is_generated = !source->describe};
    if (source->describe)
        source->describe(source->context, address, &facts);
    if (!jl_range_holds(facts.region, address))
        facts.region = (struct jl_range){0, UINT64_MAX};
    return facts;
}

static inline const struct jl_rule *jl_source_table_rule(const struct jl_code_source *source,
                                                         uint64_t address)
{
    return source->table_rule ? source->table_rule(source->context, address) : NULL;
}

static inline bool jl_source_may_be_code(const struct jl_code_source *source, uint64_t address)
{
    return !source->is_code || source->is_code(source->context, address);
}

static inline void jl_source_spend(const struct jl_code_source *source, size_t work)
{
    if (source->work_left)
        *source->work_left -= (int64_t)work;
}

static inline bool jl_source_is_lost(const struct jl_code_source *source, uint64_t address)
{
    return source->is_lost && source->is_lost(source->context, address);
}

#endif
