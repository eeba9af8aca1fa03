#include "builtin/images.h"

#include "base/rank.h"

#if JL_HAS_PROFILER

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
