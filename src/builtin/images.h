/*
 * The program and its libraries, with a file for each format. One thread at a time refreshes the
 * list and looks up names; signal handlers only read it. Tables of a library that could be unloaded
 * are copies, so a handler never touches the library's own memory.
 */
#ifndef JL_BUILTIN_IMAGES_H
#define JL_BUILTIN_IMAGES_H

#include "builtin/image_format.h"

/* Brings the list up to date. Cheap if nothing has changed. */
void jl_images_refresh(struct jl_images *images, const struct jl_safe_reader *reader);

/* The symbol that holds an address as linked, or NULL. The first call reads the symbol table. */
const struct jl_image_symbol *jl_image_symbol_at(struct jl_loaded_image *image,
                                                 const struct jl_safe_reader *reader,
                                                 uint64_t address);

#endif
