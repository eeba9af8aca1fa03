#include "symbols/symbol_table.h"

#include <string.h>

#include "support/must.h"
#include "symbols/demangle.h"

void jl_symbol_table_add(struct jl_symbol_table *table, const char *name, uint64_t start,
                         uint64_t end, unsigned traits)
{
    jl_ranges_add(&table->ranges, start, end, table->entries.count);
    JL_PUSH(&table->entries, (struct jl_symbol_entry){.name = name, .traits = traits});
}

/* "name@VERSION" is kept for old programs only; the current one is "name@@VERSION". */
static bool is_superseded(const char *name)
{
    const char *at = strchr(name, '@');
    return at && at[1] != '@';
}

/* The better name is the one that a programmer would have written: malloc, not __libc_malloc. */
static bool is_better(const struct jl_symbol_entry *one, const struct jl_symbol_entry *other)
{
    if (one->traits != other->traits)
        return one->traits > other->traits;
    if (is_superseded(one->name) != is_superseded(other->name))
        return is_superseded(other->name);
    if (strspn(one->name, "_") != strspn(other->name, "_"))
        return strspn(one->name, "_") < strspn(other->name, "_");
    if (strcspn(one->name, "@") != strcspn(other->name, "@"))
        return strcspn(one->name, "@") < strcspn(other->name, "@");
    return strcmp(one->name, other->name) < 0;
}

static void choose_name(struct jl_symbol_table *table, const struct jl_item_range *last)
{
    struct jl_symbol_entry *entry = &table->entries.items[last->item];
    const struct jl_symbol_entry *best = entry;
    for (const struct jl_item_range *alias = last;
         alias > table->ranges.all.items && (--alias)->start == last->start;)
        if (alias->end == last->end && is_better(&table->entries.items[alias->item], best))
            best = &table->entries.items[alias->item];
    const char *suffix = best->traits & JL_SYMBOL_STUB        ? "@plt"
                         : strstr(best->name, JL_COLD_SUFFIX) ? JL_COLD_SUFFIX
                                                              : "";
    entry->shown = jl_readable_name_in(&table->names, best->name, table->languages, suffix);
}

bool jl_symbol_table_find(struct jl_symbol_table *table, uint64_t address, struct jl_symbol *symbol)
{
    const struct jl_item_range *range = jl_ranges_find(&table->ranges, address);
    if (!range)
        return false;
    if (!table->entries.items[range->item].shown)
        choose_name(table, range);
    *symbol = (struct jl_symbol){range->start, range->end - range->start,
                                 table->entries.items[range->item].shown};
    return true;
}

void jl_symbol_table_deinit(struct jl_symbol_table *table)
{
    JL_ARRAY_FREE(&table->entries);
    jl_ranges_deinit(&table->ranges);
    jl_arena_deinit(&table->names);
}
