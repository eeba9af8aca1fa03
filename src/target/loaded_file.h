/*
 * What a process's memory holds of a library that was deleted before we could open it: the code,
 * unwind tables, build id and exported names. Its other symbols and its lines are not loaded.
 */
#ifndef JL_TARGET_LOADED_FILE_H
#define JL_TARGET_LOADED_FILE_H

#include <elf.h>

#include "capture/event.h"
#include "target/mapped_file.h"

enum {
    JL_MAX_LOADED_SEGMENTS = 32
};

struct jl_loaded_file {
    uint32_t tid;
    uint64_t bias;
    Elf64_Ehdr header;
    Elf64_Phdr segments[JL_MAX_LOADED_SEGMENTS];
    uint64_t fingerprint; /* tells apart files that had the same inode; never 0 */
};

/* Finds the deleted file that is now where a mapping event says, with that path and inode. */
bool jl_loaded_file_find(const struct jl_event *event, struct jl_loaded_file *loaded);

/* Makes an ELF file of it, as file's copy. Of writable data it takes only the dynamic section. */
bool jl_loaded_file_copy(const struct jl_event *event, const struct jl_loaded_file *loaded,
                         struct jl_mapped_file *file, struct jl_file_budget *budget);

#endif
