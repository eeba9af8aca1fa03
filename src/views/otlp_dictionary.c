#include "views/otlp_dictionary.h"

#include "support/must.h"
#include "views/formats.h"
#include "views/protobuf.h"

/* The dictionary's own field numbers. */
enum table_kind {
    MAPPINGS = 1,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    TABLE_LIMIT
};

/* Field numbers of the items in the tables. */
enum {
    MAPPING_LIMIT = 2,
    MAPPING_FILE = 4,
    MAPPING_ATTRIBUTES = 5,
    LOCATION_MAPPING = 1,
    LOCATION_ADDRESS = 2,
    LOCATION_LINE = 3,
    LOCATION_ATTRIBUTES = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 1,
    FUNCTION_FILE = 3,
    FUNCTION_START_LINE = 4,
    LINK_TRACE = 1,
    LINK_SPAN = 2,
    ATTRIBUTE_KEY = 1,
    ATTRIBUTE_VALUE = 2,
    VALUE_TEXT = 1,
    VALUE_BOOL = 2,
    VALUE_NUMBER = 3,
    STACK_LOCATIONS = 1
};

enum {
    TRACE_ID_BYTES = 16,
    SPAN_ID_BYTES = 8
};

/* Its items, from position 1, lie end to end. */
struct item_table {
    struct jl_buffer bytes;
    JL_ARRAY(size_t) ends;
    struct jl_index index;
};

struct jl_otlp_dictionary {
    const struct jl_profile *profile;
    struct item_table tables[TABLE_LIMIT];
    uint64_t *module_ends;
    struct jl_map locations, stacks; /* positions, by the profile's rows */
    bool split_tiers;
};

struct jl_otlp_dictionary *jl_otlp_dictionary_create(const struct jl_profile *profile,
                                                     bool split_tiers)
{
    struct jl_otlp_dictionary *dictionary = jl_must_alloc(1, sizeof *dictionary);
    dictionary->profile = profile;
    dictionary->split_tiers = split_tiers;
    for (size_t kind = MAPPINGS; kind < TABLE_LIMIT; kind++)
        JL_PUSH(&dictionary->tables[kind].ends, 0);
    dictionary->module_ends = jl_must_alloc(profile->modules.count, sizeof(uint64_t));
    for (size_t row = 1; row < profile->locations.count; row++) {
        const struct jl_location *location = &profile->locations.items[row];
        const struct jl_code *code = &profile->codes.items[location->code];
        uint64_t *end = &dictionary->module_ends[code->module];
        *end = JL_MAX(*end, code->address + location->offset + 1);
    }
    return dictionary;
}

void jl_otlp_dictionary_destroy(struct jl_otlp_dictionary *dictionary)
{
    for (size_t kind = MAPPINGS; kind < TABLE_LIMIT; kind++) {
        jl_buffer_deinit(&dictionary->tables[kind].bytes);
        JL_ARRAY_FREE(&dictionary->tables[kind].ends);
        jl_index_deinit(&dictionary->tables[kind].index);
    }
    free(dictionary->module_ends);
    jl_map_deinit(&dictionary->locations);
    jl_map_deinit(&dictionary->stacks);
    free(dictionary);
}

static struct jl_cursor item_at(const struct item_table *table, size_t position)
{
    size_t start = table->ends.items[position - 1];
    return jl_cursor_over(table->bytes.bytes + start, table->ends.items[position] - start);
}

static uint32_t intern(struct item_table *table, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    uint64_t hash = jl_hash_bytes(bytes, size);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t position; (position = jl_index_next(&table->index, &search));) {
        struct jl_cursor item = item_at(table, position);
        if (item.size == size && memcmp(item.data, bytes, size) == 0)
            return position;
    }
    uint32_t position = (uint32_t)table->ends.count;
    jl_put_bytes(&table->bytes, bytes, size);
    JL_PUSH(&table->ends, table->bytes.size);
    JL_MUST(!table->bytes.has_failed && jl_index_add(&table->index, hash, position));
    return position;
}

/* Frees the item. */
static uint32_t add_item(struct jl_otlp_dictionary *dictionary, enum table_kind kind,
                         struct jl_buffer *item)
{
    JL_MUST(!item->has_failed);
    uint32_t position = intern(&dictionary->tables[kind], item->bytes, item->size);
    jl_buffer_deinit(item);
    return position;
}

uint32_t jl_otlp_string(struct jl_otlp_dictionary *dictionary, const char *text)
{
    return intern(&dictionary->tables[STRINGS], text, strlen(text));
}

static uint32_t add_string_row(struct jl_otlp_dictionary *dictionary, uint32_t string)
{
    return jl_otlp_string(dictionary, jl_profile_text(dictionary->profile, string));
}

void jl_otlp_put_value(struct jl_buffer *message, unsigned field, struct jl_otlp_value value)
{
    struct jl_buffer any = {0};
    if (value.text)
        jl_protobuf_text(&any, VALUE_TEXT, value.text);
    else
        jl_protobuf_present_number(&any, value.is_bool ? VALUE_BOOL : VALUE_NUMBER, value.number);
    jl_protobuf_nest(message, field, &any);
    jl_buffer_deinit(&any);
}

uint32_t jl_otlp_attribute(struct jl_otlp_dictionary *dictionary, const char *key,
                           struct jl_otlp_value value)
{
    struct jl_buffer item = {0};
    jl_protobuf_number(&item, ATTRIBUTE_KEY, jl_otlp_string(dictionary, key));
    jl_otlp_put_value(&item, ATTRIBUTE_VALUE, value);
    return add_item(dictionary, ATTRIBUTES, &item);
}

/* Addresses in a binary are as linked, so its mapping starts at 0. */
static uint32_t add_mapping(struct jl_otlp_dictionary *dictionary, uint32_t row)
{
    if (!row)
        return 0;
    const struct jl_module *module = &dictionary->profile->modules.items[row];
    struct jl_buffer item = {0}, attributes = {0};
    jl_protobuf_number(&item, MAPPING_LIMIT, dictionary->module_ends[row]);
    jl_protobuf_number(&item, MAPPING_FILE, add_string_row(dictionary, module->path));
    if (module->build_id) {
        struct jl_otlp_value id = {jl_profile_text(dictionary->profile, module->build_id)};
        jl_put_uleb(&attributes,
                    jl_otlp_attribute(dictionary, "process.executable.build_id.gnu", id));
        jl_protobuf_nest(&item, MAPPING_ATTRIBUTES, &attributes);
    }
    jl_buffer_deinit(&attributes);
    return add_item(dictionary, MAPPINGS, &item);
}

static uint32_t add_function(struct jl_otlp_dictionary *dictionary, struct jl_call call)
{
    const struct jl_function *function = &dictionary->profile->functions.items[call.function];
    char *name = jl_frame_name(dictionary->profile, call, dictionary->split_tiers);
    struct jl_buffer item = {0};
    jl_protobuf_number(&item, FUNCTION_NAME, jl_otlp_string(dictionary, name));
    jl_protobuf_number(&item, FUNCTION_FILE,
                       add_string_row(dictionary, function->file ? function->file : call.file));
    jl_protobuf_number(&item, FUNCTION_START_LINE, function->line);
    free(name);
    return add_item(dictionary, FUNCTIONS, &item);
}

/* A profile does not say which runtime a generated frame is of, so that has a tier and no type. */
static void list_attributes(struct jl_otlp_dictionary *dictionary,
                            const struct jl_location *location, struct jl_buffer *list)
{
    enum jl_tier tier = (enum jl_tier)dictionary->profile->codes.items[location->code].tier;
    bool has_type = tier == JL_TIER_NATIVE || tier == JL_TIER_KERNEL;
    jl_put_uleb(list,
                jl_otlp_attribute(dictionary, has_type ? "profile.frame.type" : "jitlens.tier",
                                  (struct jl_otlp_value){jl_tier_name(tier)}));
    if (location->is_approximate)
        jl_put_uleb(list, jl_otlp_attribute(dictionary, "jitlens.approximate",
                                            (struct jl_otlp_value){.number = 1, .is_bool = true}));
}

static uint32_t add_location(struct jl_otlp_dictionary *dictionary, uint32_t row)
{
    uint32_t position = (uint32_t)jl_map_get(&dictionary->locations, row);
    if (position)
        return position;
    const struct jl_profile *profile = dictionary->profile;
    const struct jl_location *location = &profile->locations.items[row];
    const struct jl_code *code = &profile->codes.items[location->code];
    struct jl_buffer item = {0}, part = {0};
    jl_protobuf_number(&item, LOCATION_MAPPING, add_mapping(dictionary, code->module));
    jl_protobuf_number(&item, LOCATION_ADDRESS, code->address + location->offset);
    for (uint32_t level = location->inline_count + 1; level-- > 0;) {
        struct jl_call call = jl_call_at(profile, location, level);
        jl_protobuf_number(&part, LINE_FUNCTION, add_function(dictionary, call));
        jl_protobuf_number(&part, LINE_NUMBER, call.line);
        jl_protobuf_nest(&item, LOCATION_LINE, &part);
    }
    list_attributes(dictionary, location, &part);
    jl_protobuf_nest(&item, LOCATION_ATTRIBUTES, &part);
    jl_buffer_deinit(&part);
    position = add_item(dictionary, LOCATIONS, &item);
    JL_MUST(jl_map_put(&dictionary->locations, row, position));
    return position;
}

uint32_t jl_otlp_stack(struct jl_otlp_dictionary *dictionary, uint32_t stack)
{
    uint32_t position = (uint32_t)jl_map_get(&dictionary->stacks, stack);
    if (position || !stack)
        return position;
    const struct jl_stack *stacks = dictionary->profile->stacks.items;
    struct jl_buffer item = {0}, locations = {0};
    for (uint32_t at = stack; at; at = stacks[at].caller)
        jl_put_uleb(&locations, add_location(dictionary, stacks[at].location));
    jl_protobuf_nest(&item, STACK_LOCATIONS, &locations);
    jl_buffer_deinit(&locations);
    position = add_item(dictionary, STACKS, &item);
    JL_MUST(jl_map_put(&dictionary->stacks, stack, position));
    return position;
}

/* Some decoders want ids of full length even in the link that stands for none. */
static void put_first_item(struct jl_buffer *tables, enum table_kind kind)
{
    static const unsigned char zeros[TRACE_ID_BYTES];
    struct jl_buffer item = {0};
    if (kind == LINKS) {
        jl_protobuf_bytes(&item, LINK_TRACE, zeros, TRACE_ID_BYTES);
        jl_protobuf_bytes(&item, LINK_SPAN, zeros, SPAN_ID_BYTES);
    }
    jl_protobuf_nest(tables, kind, &item);
    jl_buffer_deinit(&item);
}

void jl_otlp_put_dictionary(struct jl_buffer *message, unsigned field,
                            const struct jl_otlp_dictionary *dictionary)
{
    struct jl_buffer tables = {0};
    for (enum table_kind kind = MAPPINGS; kind < TABLE_LIMIT; kind++) {
        const struct item_table *table = &dictionary->tables[kind];
        put_first_item(&tables, kind);
        for (size_t position = 1; position < table->ends.count; position++) {
            struct jl_cursor item = item_at(table, position);
            jl_protobuf_bytes(&tables, kind, item.data, item.size);
        }
    }
    jl_protobuf_nest(message, field, &tables);
    jl_buffer_deinit(&tables);
}
