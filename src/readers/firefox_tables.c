#include "readers/firefox_tables.h"

#include "base/text.h"
#include "profile/calls.h"
#include "readers/names.h"
#include "support/must.h"

struct firefox_frame {
    struct jl_location location; /* as it is if nothing is inlined there */
    uint32_t function, inline_depth;
};

/* What only the reading of the tables needs. */
struct table_reader {
    struct jl_firefox_tables *tables;
    struct jl_json_parser *parser;
    struct jl_profile *profile;
    struct jl_json_members shared;
    struct jl_row_map modules, files, other_files, functions;
    struct jl_row_map symbols, frames; /* positions in the two below, plus 1 */
    JL_ARRAY(struct jl_code) symbol_codes;
    JL_ARRAY(struct firefox_frame) frame_rows;
    struct jl_map codes, locations;
};

uint32_t jl_firefox_row(struct jl_firefox_tables *tables, const struct jl_row_map *map, double row)
{
    if (row >= (double)map->count)
        jl_json_fail(&tables->parser, "it refers to row %.0f of a table of %zu", row, map->count);
    return row >= 0 && row < (double)map->count ? map->items[(size_t)row] : 0;
}

size_t jl_firefox_length(struct jl_json_members table)
{
    const char *length = jl_json_member(table, "length");
    return length ? (size_t)strtoull(length, NULL, 10) : 0;
}

static uint32_t small_number(double number)
{
    return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

struct firefox_table {
    struct jl_json_members members;
    size_t length;
};

static struct firefox_table open_table(struct table_reader *self, const char *name)
{
    struct jl_json_members members =
        jl_json_split(self->parser, jl_json_member(self->shared, name));
    if (!members.count)
        jl_json_fail(self->parser, "it has no %s", name);
    return (struct firefox_table){members, jl_firefox_length(members)};
}

static const double *column_of(struct table_reader *self, struct firefox_table table,
                               const char *name)
{
    return jl_json_column(self->parser, table.members, name, table.length);
}

/* For a table of which one column matters, which refers to another table. */
static void read_references(struct table_reader *self, const char *name, const char *column,
                            const struct jl_row_map *to, struct jl_row_map *map)
{
    struct firefox_table table = open_table(self, name);
    const double *rows = column_of(self, table, column);
    for (size_t i = 0; i < table.length && !self->parser->has_failed; i++)
        JL_PUSH(map, jl_firefox_row(self->tables, to, rows[i]));
}

static void read_libraries(struct table_reader *self, const char *json)
{
    struct jl_profile *profile = self->profile;
    struct jl_json_members libraries = jl_json_split(self->parser, json);
    for (size_t i = 0; i < libraries.count; i++) {
        struct jl_json_members library = jl_json_split(self->parser, libraries.values[i]);
        struct jl_module module = {jl_profile_string(profile, jl_json_member(library, "path"))};
        const char *path = jl_profile_text(profile, module.path);
        const char *arch = jl_json_member(library, "arch");
        module.build_id = jl_profile_string(profile, jl_json_member(library, "codeId"));
        module.kind = jl_starts_with(path, "[jit")      ? JL_MODULE_GENERATED
                      : jl_starts_with(path, "[kernel") ? JL_MODULE_KERNEL
                                                        : JL_MODULE_FILE;
        if (arch)
            profile->facts.arch = jl_arch_from_name(arch);
        JL_PUSH(&self->modules, jl_profile_module(profile, module));
    }
}

/* The writer gives a library the same number as a resource. */
static void read_functions(struct table_reader *self)
{
    struct firefox_table table = open_table(self, "funcTable");
    const double *names = column_of(self, table, "name"),
                 *resources = column_of(self, table, "resource"),
                 *files = column_of(self, table, "source"),
                 *lines = column_of(self, table, "lineNumber");
    for (size_t i = 0; i < table.length && !self->parser->has_failed; i++) {
        struct jl_function function = {
            jl_firefox_row(self->tables, &self->tables->strings, names[i]),
            jl_firefox_row(self->tables, &self->files, files[i]), small_number(lines[i]),
            jl_firefox_row(self->tables, &self->modules, resources[i])};
        if (self->profile->modules.items[function.module].kind == JL_MODULE_GENERATED)
            function.module = 0;
        JL_PUSH(&self->functions, jl_profile_function(self->profile, function));
    }
}

static void read_symbols(struct table_reader *self)
{
    struct firefox_table table = open_table(self, "nativeSymbols");
    const double *libraries = column_of(self, table, "libIndex"),
                 *addresses = column_of(self, table, "address"),
                 *sizes = column_of(self, table, "functionSize");
    JL_PUSH(&self->symbol_codes, (struct jl_code){0});
    for (size_t i = 0; i < table.length && !self->parser->has_failed; i++) {
        JL_PUSH(&self->symbols, (uint32_t)self->symbol_codes.count);
        JL_PUSH(
            &self->symbol_codes,
            (struct jl_code){small_number(addresses[i]), small_number(sizes[i]),
                             .module = jl_firefox_row(self->tables, &self->modules, libraries[i])});
    }
}

static uint32_t code_of(struct table_reader *self, uint32_t function, uint32_t symbol,
                        enum jl_tier tier)
{
    struct jl_profile *profile = self->profile;
    uint64_t key = jl_hash_pair((uint64_t)function << 32 | symbol, tier);
    uint32_t row = (uint32_t)jl_map_get(&self->codes, key);
    if (row)
        return row;
    struct jl_code code = self->symbol_codes.items[symbol];
    code.function = function;
    code.tier = (uint8_t)tier;
    code.flags = jl_is_made_up_name(jl_function_name(profile, function)) ? JL_CODE_UNNAMED : 0;
    code.module = code.module ? code.module : profile->functions.items[function].module;
    if (profile->modules.items[code.module].kind != JL_MODULE_FILE)
        code.address = 0; /* the writer made it up */
    row = jl_profile_add_code(profile, code);
    uint32_t name = profile->functions.items[function].name;
    JL_MUST(
        row && jl_map_put(&self->codes, key, row) &&
        jl_map_put(&self->tables->codes_by_name, jl_firefox_code_key(name, tier, code.size), row));
    return row;
}

static void read_frames(struct table_reader *self)
{
    struct firefox_table table = open_table(self, "frameTable");
    const double *functions = column_of(self, table, "func"),
                 *addresses = column_of(self, table, "address"),
                 *depths = column_of(self, table, "inlineDepth"),
                 *tiers = column_of(self, table, "category"),
                 *approximate = column_of(self, table, "subcategory"),
                 *symbols = column_of(self, table, "nativeSymbol"),
                 *lines = column_of(self, table, "line"),
                 *elsewhere = column_of(self, table, "originalLocation");
    for (size_t i = 0; i < table.length && !self->parser->has_failed; i++) {
        struct firefox_frame frame = {{.line = small_number(lines[i])},
                                      jl_firefox_row(self->tables, &self->functions, functions[i]),
                                      small_number(depths[i])};
        uint32_t symbol = jl_firefox_row(self->tables, &self->symbols, symbols[i]);
        struct jl_location *location = &frame.location;
        if (tiers[i] >= JL_TIER_COUNT)
            jl_json_fail(self->parser, "a frame has a category that is no tier");
        else if (!frame.inline_depth)
            location->code = code_of(self, frame.function, symbol, small_number(tiers[i]));
        location->offset =
            small_number(addresses[i] - (double)self->symbol_codes.items[symbol].address);
        location->is_approximate = approximate[i] == 1;
        location->file = jl_firefox_row(self->tables, &self->other_files, elsewhere[i]);
        if (location->line && !location->file)
            location->file = self->profile->functions.items[frame.function].file;
        JL_PUSH(&self->frame_rows, frame);
        JL_PUSH(&self->frames, (uint32_t)self->frame_rows.count);
    }
}

/* An inlined frame is a row of its own there, and here one more call at the location before it. */
static uint32_t location_of(struct table_reader *self, uint32_t outer, uint32_t position)
{
    struct jl_profile *profile = self->profile;
    const struct firefox_frame *frame = &self->frame_rows.items[position - 1];
    uint64_t key = (uint64_t)outer << 32 | position;
    uint32_t row = (uint32_t)jl_map_get(&self->locations, key);
    if (row)
        return row;
    struct jl_location location = outer ? profile->locations.items[outer] : frame->location;
    struct jl_inline calls[JL_MAX_INLINE_DEPTH];
    if (outer) {
        memcpy(calls, profile->inlines.items + location.first_inline,
               location.inline_count * sizeof *calls);
        calls[location.inline_count++] =
            (struct jl_inline){frame->function, frame->location.file, frame->location.line};
    }
    row = jl_profile_add_location(profile, location, calls);
    JL_MUST(row && jl_map_put(&self->locations, key, row));
    return row;
}

static void read_stacks(struct table_reader *self)
{
    struct jl_profile *profile = self->profile;
    struct jl_row_map *stacks = &self->tables->stacks;
    struct firefox_table table = open_table(self, "stackTable");
    bool has_offsets = jl_json_member(table.members, "prefixOffset"); /* as in version 70 */
    const double *frames = column_of(self, table, "frame"),
                 *prefixes = column_of(self, table, has_offsets ? "prefixOffset" : "prefix");
    for (size_t i = 0; i < table.length && !self->parser->has_failed; i++) {
        uint32_t position = jl_firefox_row(self->tables, &self->frames, frames[i]);
        double prefix = !has_offsets ? prefixes[i] : prefixes[i] > 0 ? (double)i - prefixes[i] : -1;
        uint32_t caller = jl_firefox_row(self->tables, stacks, prefix);
        uint32_t depth = position ? self->frame_rows.items[position - 1].inline_depth : 0;
        if (!position ||
            (depth && (!caller || depth > JL_MAX_INLINE_DEPTH ||
                       depth != jl_stack_location(profile, caller)->inline_count + 1))) {
            jl_json_fail(self->parser, "stack %zu has no frame, or one that is inlined in none", i);
            return;
        }
        struct jl_stack outer = depth ? profile->stacks.items[caller] : (struct jl_stack){caller};
        JL_PUSH(stacks, jl_profile_stack(profile, outer.caller,
                                         location_of(self, outer.location, position)));
    }
}

void jl_firefox_read_tables(struct jl_firefox_tables *tables, struct jl_json_members root)
{
    struct jl_json_parser *parser = &tables->parser;
    struct table_reader self = {tables, parser, tables->profile,
                                jl_json_split(parser, jl_json_member(root, "shared"))};
    struct jl_json_members strings =
        jl_json_split(parser, jl_json_member(self.shared, "stringArray"));
    for (size_t i = 0; i < strings.count; i++)
        JL_PUSH(&tables->strings, jl_profile_string(tables->profile, strings.values[i]));
    read_libraries(&self, jl_json_member(root, "libs"));
    read_references(&self, "sources", "filename", &tables->strings, &self.files);
    read_references(&self, "sourceLocationTable", "source", &self.files, &self.other_files);
    read_functions(&self);
    read_symbols(&self);
    read_frames(&self);
    read_stacks(&self);
    struct jl_row_map *maps[] = {&self.modules,   &self.files,   &self.other_files,
                                 &self.functions, &self.symbols, &self.frames};
    for (size_t i = 0; i < JL_COUNT_OF(maps); i++)
        free(maps[i]->items);
    free(self.symbol_codes.items);
    free(self.frame_rows.items);
    jl_map_deinit(&self.codes);
    jl_map_deinit(&self.locations);
}
