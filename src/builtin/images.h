/*
 * The program and its libraries, with a file for each format. One thread at a time refreshes the
 * list and looks up names; signal handlers only read it. Tables of a library that could be unloaded
 * are copies, so a handler never touches the library's own memory.
 */
#ifndef JL_BUILTIN_IMAGES_H
#define JL_BUILTIN_IMAGES_H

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

/* Brings the list up to date. Cheap if nothing has changed. */
void jl_images_refresh(struct jl_images *images, const struct jl_safe_reader *reader);

/* Safe in a signal handler. Whether the image is still what is loaded at its address. */
bool jl_image_is_loaded(const struct jl_loaded_image *image, const struct jl_safe_reader *reader);

/* The symbol that holds an address as linked, or NULL. The first call reads the symbol table. */
const struct jl_image_symbol *jl_image_symbol_at(struct jl_loaded_image *image,
                                                 const struct jl_safe_reader *reader,
                                                 uint64_t address);

/* The caller frees it. NULL if it cannot be read. */
char *jl_image_symbol_name(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                           const struct jl_image_symbol *symbol);

/* Frees a list of retired regions, whether images or registered functions. */
void jl_free_retired(struct jl_region *first);

/* For the formats' files. They fill in a zeroed image's range, bias and mark, and offer it. */
bool jl_images_list_loaded(struct jl_images *images, const struct jl_safe_reader *reader);
void jl_image_read_symbols(struct jl_loaded_image *image, const struct jl_safe_reader *reader);

/* Whether an image like this is listed already; if so, it stays. */
bool jl_images_keep(struct jl_images *images, const struct jl_loaded_image *seen);

/* Lists a copy, which takes over what the image owns. A NULL path means that memory ran out. */
void jl_images_add(struct jl_images *images, const struct jl_loaded_image *image);

#endif
