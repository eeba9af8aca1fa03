/* What is done in one way for ELF and in another for Mach-O. */
#ifndef JL_BUILTIN_IMAGE_FORMAT_H
#define JL_BUILTIN_IMAGE_FORMAT_H

#include "builtin/image_list.h"

/* Offers each loaded image to the list. False if nothing has changed. */
bool jl_images_list_loaded(struct jl_images *images, const struct jl_safe_reader *reader);

void jl_image_read_symbols(struct jl_loaded_image *image, const struct jl_safe_reader *reader);

/* The caller frees it. NULL if it cannot be read. */
char *jl_image_symbol_name(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                           const struct jl_image_symbol *symbol);

#endif
