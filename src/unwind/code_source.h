/* What the analysis may ask about one x86-64 address space. It does no I/O of its own. */
#ifndef JL_ANALYSIS_SOURCE_H
#define JL_ANALYSIS_SOURCE_H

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
    /* Whether code around an address has changed since it was read. It says so only once. */
    bool (*has_changed)(void *context, uint64_t address, struct jl_range *range);
    /* Whether the code that is read there may have been written after the sample in hand. */
    bool (*may_be_newer)(void *context, uint64_t address);
    /* Whether what is read there must be taken for other code than the sample in hand ran. */
    bool (*is_lost)(void *context, uint64_t address);
};

#endif
