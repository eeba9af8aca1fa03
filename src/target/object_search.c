#include "target/object_search.h"

#include "support/clock.h"
#include "support/must.h"
#include "symbols/wasmtime_sections.h"
#include "target/wasm_search.h"

/* ptrace sees only lists of mappings, in which other memory of the same size looks the same. */
#define PROBE_LIFE JL_SECOND
/* It keeps scans that find nothing to a few percent of a CPU. */
#define PAUSE_FOR_EACH_PAGE (JL_MILLISECOND / 20)

enum {
    MAX_HELD_BYTES = 1 << 30, /* for one process */
    MAX_PROBES_KEPT = 4096,
    MAX_LISTS = 16,
    MAX_SCANNED_PAGES = 1 << 15,
    SCANNED_BEFORE_MAPPING = 256 << 10,
};

static bool read_process(void *memory, uint64_t address, void *out, size_t size)
{
    return jl_live_memory_read(memory, address, out, size);
}

void jl_object_search_note_mapping(struct jl_address_space *space, const struct jl_event *event)
{
    struct jl_object_search *search = &space->generated->search;
    const struct jl_mapping_event *mapping = &event->mapping;
    jl_placed_objects_note_mapping(
        &space->generated->objects,
        (struct jl_range){mapping->start, mapping->start + mapping->size}, event->time);
    jl_map_remove(&search->next_probes, mapping->start);
    search->has_searched_binaries &= jl_is_plain_memory(mapping->path);
    search->listed_batch = 0;
    if (!event->is_existing)
        search->last_mapping_time = event->time;
}

/* Its image lies whole in memory, and only the code in it is executable. */
static struct jl_placed_object *try_wasmtime_image(const struct jl_object_look *look,
                                                   uint64_t image, uint64_t address)
{
    struct jl_placed_object found = {.checked_batch = look->batch};
    const struct jl_object_outline *outline = &found.outline;
    uint64_t identity;
    if (!jl_memory_word(look->process, image, &identity) ||
        ((unsigned char *)&identity)[EI_OSABI] != JL_ELFOSABI_WASMTIME)
        return NULL;
    if (jl_object_outline_read(&found.outline, look->process, image, 0) && outline->is_wasmtime &&
        outline->code.count == 1 && jl_range_holds(outline->code.items[0], address))
        return jl_placed_objects_add(look->objects, found, look->sample_time, look->now);
    jl_object_outline_deinit(&found.outline);
    return NULL;
}

/* Nothing tells of unmapping, so a module can lie in what still seems to be an older mapping. */
static struct jl_placed_object *scan_for_wasmtime_image(struct jl_object_search *search,
                                                        const struct jl_object_look *look,
                                                        const struct jl_mapping *mapping,
                                                        uint64_t address)
{
    struct jl_placed_object *placed = NULL;
    uint64_t page = address - address % JL_CODE_PAGE_SIZE, count = 0;
    if (look->now < search->next_scan)
        return NULL;
    for (; !placed && page && page + SCANNED_BEFORE_MAPPING > mapping->start &&
           count < MAX_SCANNED_PAGES;
         count++) {
        page -= JL_CODE_PAGE_SIZE;
        placed = try_wasmtime_image(look, page, address);
    }
    search->next_scan = placed ? 0 : look->now + count * PAUSE_FOR_EACH_PAGE;
    return placed;
}

/* The code begins on the image's second page. */
static struct jl_placed_object *find_wasmtime_image(struct jl_object_search *search,
                                                    const struct jl_object_look *look,
                                                    const struct jl_mapping *mapping,
                                                    uint64_t address)
{
    static const uint32_t page_sizes[] = {4 << 10, 16 << 10, 64 << 10};
    struct jl_placed_object *placed = NULL;
    if (look->sample_time >= jl_map_get(&search->next_probes, mapping->start)) {
        for (size_t i = 0; !placed && i < JL_COUNT_OF(page_sizes); i++)
            placed = try_wasmtime_image(look, mapping->start - page_sizes[i], address);
        if (search->next_probes.count == MAX_PROBES_KEPT)
            jl_map_deinit(&search->next_probes);
        if (!placed)
            JL_MUST(
                jl_map_put(&search->next_probes, mapping->start, look->sample_time + PROBE_LIFE));
    }
    search->has_found_wasmtime |= placed != NULL;
    return placed || !search->has_found_wasmtime
               ? placed
               : scan_for_wasmtime_image(search, look, mapping, address);
}

static void add_list(struct jl_object_search *search, uint64_t descriptor)
{
    for (size_t i = 0; i < search->lists.count; i++)
        if (search->lists.items[i].descriptor == descriptor)
            return;
    if (search->lists.count < MAX_LISTS)
        JL_PUSH(&search->lists, (struct jl_gdb_list){descriptor});
}

/* Each binary can have a list of its own. Opening one that is missing would warn of it. */
static void find_lists(struct jl_address_space *space)
{
    struct jl_object_search *search = &space->generated->search;
    search->has_searched_binaries = true;
    for (size_t i = 0; i < space->mappings.sorted.count; i++) {
        const struct jl_mapping *mapping = &space->mappings.sorted.items[i];
        const struct jl_binary *binary = mapping->binary;
        uint64_t key = binary ? jl_hash_pair(binary->id, mapping->start) : 0;
        if (!binary || jl_map_get(&search->searched_binaries, key) ||
            (space->host->is_live && !binary->image && binary->finding != JL_FILE_FOUND))
            continue;
        JL_MUST(jl_map_put(&search->searched_binaries, key, true));
        struct jl_place place = jl_space_locate(space, mapping->start);
        struct jl_symbol symbol;
        if (place.kind == JL_PLACE_BINARY && jl_image_defines(binary->image, JL_GDB_DESCRIPTOR) &&
            jl_image_find_symbol(binary->image, JL_GDB_DESCRIPTOR, &symbol))
            add_list(search, symbol.start + mapping->start - place.linked);
    }
}

static void read_lists(const struct jl_space_view *view, const struct jl_object_look *look)
{
    struct jl_object_search *search = &view->space->generated->search;
    if (search->listed_batch == look->batch && look->sample_time <= search->listed_at)
        return;
    search->listed_batch = look->batch;
    search->listed_at = look->now;
    if (!search->has_searched_binaries)
        find_lists(view->space);
    for (size_t i = 0; i < search->lists.count; i++)
        jl_gdb_list_read(&search->lists.items[i], look);
}

static void load_object(struct jl_address_space *space, const struct jl_object_look *look,
                        struct jl_placed_object *placed)
{
    struct jl_generated *generated = space->generated;
    size_t allowed = MAX_HELD_BYTES - JL_MIN(look->objects->held_bytes, (size_t)MAX_HELD_BYTES);
    size_t left = allowed;
    struct jl_elf *elf = jl_object_copy(&placed->outline, look->process, &left);
    placed->is_tried = true;
    if (!elf)
        return;
    placed->object = jl_jit_object_create(elf);
    placed->held_bytes = allowed - left;
    if (space->host->is_live && jl_jit_object_needs_module(placed->object))
        placed->held_bytes += jl_add_module_file(
            placed->object, &generated->identity, space->host,
            JL_MAX(generated->identity.start_time, generated->search.last_mapping_time));
    look->objects->held_bytes += placed->held_bytes;
}

/* Asking the clock for each frame would cost more than all the rest. */
static bool is_settled(const struct jl_space_view *view, const struct jl_placed_object *placed)
{
    return placed && placed->is_tried && placed->checked_batch == view->space->host->batch &&
           view->time <= placed->last_seen;
}

static bool is_named_by_file(const struct jl_space_view *view, uint64_t address)
{
    const struct jl_generated_code *code = jl_view_generated(view, address).code;
    return code && !code->object;
}

void jl_seek_object(const struct jl_space_view *view, const struct jl_place *place,
                    uint64_t address)
{
    struct jl_address_space *space = view->space;
    struct jl_placed_objects *objects = &space->generated->objects;
    struct jl_object_search *search = &space->generated->search;
    if (place->kind != JL_PLACE_GENERATED || !space->host->is_changing)
        return;
    struct jl_placed_object *placed = jl_placed_object_at(objects, address);
    if (is_settled(view, placed))
        return;
    bool is_named = is_named_by_file(view, address);
    if (is_named && !search->has_found_wasmtime &&
        view->time < jl_map_get(&search->next_probes, place->mapping->start))
        return;

    struct jl_memory process = {.read = read_process, .context = &space->memory};
    struct jl_object_look look = {objects, &process, view->time,
                                  view->is_stopped ? view->time
                                                   : JL_MAX(view->time, jl_host_now(space->host)),
                                  space->host->batch};
    if (!placed || !jl_check_object(&look, placed))
        placed = find_wasmtime_image(search, &look, place->mapping, address);
    if (!placed && !is_named) {
        read_lists(view, &look);
        placed = jl_placed_object_at(objects, address);
    }
    if (placed && !placed->is_tried)
        load_object(space, &look, placed);
}
