#include "builtin/images.h"

#include "base/rank.h"

#if JL_HAS_PROFILER

bool jl_images_keep(struct jl_images *images, const struct jl_loaded_image *seen)
{
    struct jl_loaded_image *known =
        (struct jl_loaded_image *)jl_regions_find(&images->regions, seen->region.start);
    if (!known || known->bias != seen->bias || known->region.end != seen->region.end ||
        known->name_hash != seen->name_hash || known->mark.address != seen->mark.address ||
        memcmp(known->mark.bytes, seen->mark.bytes, sizeof seen->mark.bytes) != 0)
        return false;
    known->listing = images->listing;
    return true;
}

static void free_image_parts(const struct jl_loaded_image *image)
{
    free(image->path);
    free(image->table_copy);
    free(image->table_index);
    free(image->symbols.items);
    free(image->names);
}

void jl_images_add(struct jl_images *images, const struct jl_loaded_image *image)
{
    struct jl_loaded_image *copy = image->path ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        images->lacks_memory = true;
        free_image_parts(image);
        return;
    }
    memcpy(copy, image, sizeof *copy);
    copy->listing = images->listing;
    jl_regions_insert(&images->regions, &copy->region);
}

void jl_images_refresh(struct jl_images *images, const struct jl_safe_reader *reader)
{
    images->listing++;
    if (!jl_images_list_loaded(images, reader))
        return;
    for (struct jl_region *region = images->regions.head.next[0]; region;
         region = region->next[0]) {
        if (((struct jl_loaded_image *)region)->listing != images->listing)
            jl_regions_retire(&images->regions, region->start, region->end);
    }
}

void jl_free_retired(struct jl_region *first)
{
    for (struct jl_region *region = first, *next; region; region = next) {
        next = region->next_retired;
        if (!region->registered)
            free_image_parts((struct jl_loaded_image *)region);
        free(region->registered);
        jl_map_deinit(&region->locations);
        jl_map_deinit(&region->codes);
        free(region);
    }
}

bool jl_image_is_loaded(const struct jl_loaded_image *image, const struct jl_safe_reader *reader)
{
    unsigned char bytes[sizeof image->mark.bytes];
    return image->is_permanent ||
           (jl_safe_reader_read(reader, image->mark.address, bytes, image->mark.size) &&
            memcmp(bytes, image->mark.bytes, image->mark.size) == 0);
}

/* The best of those at one address comes last, which is the one that a search finds. */
static int compare_image_symbols(const void *left, const void *right)
{
    const struct jl_image_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->name < b->name) - (a->name > b->name);
}

/* Mach-O gives no sizes: a symbol with none reaches to the next. */
static void sort_image_symbols(struct jl_loaded_image *image)
{
    struct jl_image_symbol *symbols = image->symbols.items;
    uint64_t end = image->region.end - image->bias;
    if (image->symbols.count)
        qsort(symbols, image->symbols.count, sizeof *symbols, compare_image_symbols);
    for (size_t i = image->symbols.count; i-- > 0; end = symbols[i].address) {
        if (!symbols[i].size && end > symbols[i].address)
            symbols[i].size = (uint32_t)JL_MIN(end - symbols[i].address, UINT32_MAX);
    }
}

const struct jl_image_symbol *jl_image_symbol_at(struct jl_loaded_image *image,
                                                 const struct jl_safe_reader *reader,
                                                 uint64_t address)
{
    if (!image->has_read_symbols) {
        image->has_read_symbols = true;
        jl_image_read_symbols(image, reader);
        sort_image_symbols(image);
    }
    size_t low = JL_RANK(image->symbols.items, image->symbols.count, address, address);
    const struct jl_image_symbol *symbol = low ? &image->symbols.items[low - 1] : NULL;
    return symbol && symbol->name && address - symbol->address < symbol->size ? symbol : NULL;
}

#if JL_SAMPLES == JL_SAMPLES_NOWHERE

bool jl_images_list_loaded(struct jl_images *images, const struct jl_safe_reader *reader)
{
    (void)images, (void)reader;
    return false;
}

void jl_image_read_symbols(struct jl_loaded_image *image, const struct jl_safe_reader *reader)
{
    (void)image, (void)reader;
}

char *jl_image_symbol_name(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                           const struct jl_image_symbol *symbol)
{
    (void)image, (void)reader, (void)symbol;
    return NULL;
}

#endif
#endif
