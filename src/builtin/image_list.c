#include "builtin/image_list.h"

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

#endif
