/* The list of loaded images, which the file for each format fills. */
#ifndef JL_BUILTIN_IMAGE_LIST_H
#define JL_BUILTIN_IMAGE_LIST_H

#include "builtin/regions.h"
#include "builtin/system.h"

/* Addresses are as linked. */
struct jl_image_symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* an offset among the image's names */
    uint32_t rank; /* among symbols at one address, the lowest is used */
};

struct jl_loaded_image {
    struct jl_region region;
    char *path;
    uintptr_t bias;    /* what is added to an address as linked */
    bool is_program;   /* and not a library */
    bool is_permanent; /* it cannot be unloaded */
    /* Bytes that tell it from another image that is loaded at the same place later. */
    struct jl_image_mark {
        uintptr_t address;
        size_t size;
        bool is_build_id;
        unsigned char bytes[32];
    } mark;
    void *table_copy, *table_index;
    uint64_t name_hash; /* two files that differ only in their symbols can share a build id */
    unsigned listing;   /* the latest in which it was seen */

    struct jl_image_origin {
        uintptr_t header;     /* if its symbols are read from memory */
        uint64_t mark_offset; /* in its file */
        uint64_t layout_hash; /* of its program headers */
    } origin;
    bool has_read_symbols;
    JL_ARRAY(struct jl_image_symbol) symbols; /* by address */
    char *names;
    uintptr_t names_address; /* where they are not copied */
};

/* Empty when zeroed. */
struct jl_images {
    struct jl_regions regions;
    unsigned listing;
    uint64_t changes; /* loads and unloads, as the loader counts them */
    bool lacks_memory;
};

/* Whether an image like this is listed already; if so, it stays. */
bool jl_images_keep(struct jl_images *images, const struct jl_loaded_image *seen);

/* Lists a copy, which takes over what the image owns. A NULL path means that memory ran out. */
void jl_images_add(struct jl_images *images, const struct jl_loaded_image *image);

/* Safe in a signal handler. Whether the image is still what is loaded at its address. */
bool jl_image_is_loaded(const struct jl_loaded_image *image, const struct jl_safe_reader *reader);

/* Frees a list of retired regions, whether images or registered functions. */
void jl_free_retired(struct jl_region *first);

#endif
