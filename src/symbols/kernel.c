#include "symbols/kernel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/elf_reader.h"
#include "support/must.h"
#include "support/thread.h"
#include "symbols/elf_file.h"
#include "symbols/kernel_lookup.h"
#include "symbols/symbol_table.h"

enum {
    READ_SIZE = 64 * 1024,
    PAGE = 4096,
    LARGEST_FUNCTION = 256 * 1024,
};

struct jl_kernel_symbols {
    struct jl_kernel_lookup *lookup; /* if it can be had, no file is read */
    struct jl_kernel_placement placement;
    uint64_t shift; /* from the recording's addresses to the file's */
    int fd;
    pthread_t reader;
    bool is_reading;
    atomic_bool is_cancelled, is_read;
    JL_ARRAY(char) text; /* the names point into it */
    struct jl_symbol_table table;
};

static bool read_text(struct jl_kernel_symbols *symbols)
{
    while (!symbols->is_cancelled) {
        JL_MUST(JL_ARRAY_RESERVE(&symbols->text, READ_SIZE + 1));
        ssize_t got = read(symbols->fd, symbols->text.items + symbols->text.count, READ_SIZE);
        if (got <= 0) {
            symbols->text.items[symbols->text.count] = '\0';
            return true;
        }
        symbols->text.count += (size_t)got;
    }
    return false;
}

/* "ADDRESS TYPE NAME [MODULE]". Data gets an empty range: it only ends the function before it. */
static void add_line(struct jl_symbol_table *table, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    char type = rest[1], *name = rest + 3;
    name[strcspn(name, " \t\r")] = '\0';
    bool is_code =
        strchr("tTwW", type) && strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
    bool is_section_mark = jl_ends_with(name, "text_start") || jl_ends_with(name, "text_end");
    jl_symbol_table_add(table, name, address, is_code ? UINT64_MAX : address,
                        is_section_mark ? 0 : JL_SYMBOL_FUNCTION);
}

/* The file has no sizes. Before a wide hole, as at a module's end, trust only the same page. */
static void end_at_next_symbol(struct jl_ranges *ranges)
{
    jl_ranges_sort(ranges);
    uint64_t next = UINT64_MAX;
    for (size_t i = ranges->all.count; i--;) {
        struct jl_item_range *range = &ranges->all.items[i];
        if (range->end > range->start)
            range->end =
                next - range->start > LARGEST_FUNCTION ? (range->start | (PAGE - 1)) + 1 : next;
        if (i && range[-1].start < range->start)
            next = range->start;
    }
    jl_ranges_sort(ranges);
}

static uint64_t find_shift(const struct jl_symbol_table *table,
                           const struct jl_kernel_placement *placement)
{
    for (size_t i = 0; placement->anchor_address && i < table->ranges.all.count; i++) {
        const struct jl_item_range *range = &table->ranges.all.items[i];
        if (!strcmp(table->entries.items[range->item].name, placement->anchor_name))
            return range->start - placement->anchor_address;
    }
    return 0;
}

static void *read_symbols(void *context)
{
    struct jl_kernel_symbols *symbols = context;
    if (read_text(symbols)) {
        for (char *rest = symbols->text.items; rest;)
            add_line(&symbols->table, strsep(&rest, "\n"));
        end_at_next_symbol(&symbols->table.ranges);
        symbols->shift = find_shift(&symbols->table, &symbols->placement);
    }
    symbols->is_read = true;
    return NULL;
}

/* NULL where BPF is not allowed, and for a recording of another boot. */
static struct jl_kernel_lookup *open_lookup(uint64_t anchor)
{
    struct jl_kernel_lookup *lookup = jl_kernel_lookup_create();
    struct jl_symbol symbol;
    if (!lookup || !anchor ||
        (jl_kernel_lookup_find(lookup, anchor, &symbol) &&
         !jl_kernel_lookup_find(lookup, anchor - 1, &symbol)))
        return lookup;
    jl_kernel_lookup_destroy(lookup);
    return NULL;
}

struct jl_kernel_symbols *jl_kernel_symbols_open(const char *kallsyms_path,
                                                 const struct jl_kernel_placement *placement)
{
    struct jl_kernel_symbols *symbols = jl_must_alloc(1, sizeof *symbols);
    if (placement && placement->anchor_address) {
        symbols->placement = *placement;
        symbols->placement.anchor_name = jl_must_strdup(placement->anchor_name);
    }
    if (kallsyms_path && !strcmp(kallsyms_path, JL_RUNNING_KALLSYMS))
        symbols->lookup = open_lookup(symbols->placement.anchor_address);
    symbols->fd = kallsyms_path && !symbols->lookup
                      ? open(kallsyms_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                      : -1;
    if (symbols->fd < 0)
        return symbols;
    symbols->is_reading = jl_start_thread(&symbols->reader, read_symbols, symbols);
    if (!symbols->is_reading)
        read_symbols(symbols);
    return symbols;
}

bool jl_kernel_symbols_are_loading(const struct jl_kernel_symbols *symbols)
{
    return symbols && symbols->is_reading && !symbols->is_read;
}

static void wait_for_reader(struct jl_kernel_symbols *symbols)
{
    if (symbols->is_reading)
        pthread_join(symbols->reader, NULL);
    symbols->is_reading = false;
}

void jl_kernel_symbols_destroy(struct jl_kernel_symbols *symbols)
{
    if (!symbols)
        return;
    symbols->is_cancelled = true;
    wait_for_reader(symbols);
    if (symbols->fd >= 0)
        close(symbols->fd);
    jl_kernel_lookup_destroy(symbols->lookup);
    free((char *)symbols->placement.anchor_name);
    jl_symbol_table_deinit(&symbols->table);
    JL_ARRAY_FREE(&symbols->text);
    free(symbols);
}

bool jl_kernel_symbol_at(struct jl_kernel_symbols *symbols, uint64_t address,
                         struct jl_symbol *symbol)
{
    if (symbols->lookup)
        return jl_kernel_lookup_find(symbols->lookup, address, symbol);
    wait_for_reader(symbols);
    /* In another boot the kernel moves as a whole, but its modules go anywhere. */
    bool is_module = address < symbols->placement.start || address >= symbols->placement.end;
    if ((symbols->shift && is_module) ||
        !jl_symbol_table_find(&symbols->table, address + symbols->shift, symbol))
        return false;
    symbol->start -= symbols->shift;
    return true;
}

size_t jl_running_kernel_build_id(unsigned char bytes[20])
{
    unsigned char notes[PAGE];
    int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, notes, sizeof notes);
    close(fd);
    struct jl_piece id;
    if (size <= 0 || !jl_build_id_in_notes((struct jl_piece){0, (size_t)size, notes}, false, &id) ||
        id.size > 20)
        return 0;
    memcpy(bytes, id.bytes, id.size);
    return id.size;
}
