/* The parts of a loaded ELF image that the loader leaves on disk. */
#ifndef JL_BUILTIN_ELF_DISK_H
#define JL_BUILTIN_ELF_DISK_H

#include "builtin/image_format.h"

/* Where a section is as linked, and its size. */
bool jl_elf_disk_section(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                         const char *name, uint64_t *address, size_t *size);

#endif
