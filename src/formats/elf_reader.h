/* Reads sections of 64-bit ELF in the host's byte order, for the library, which lacks libelf. */
#ifndef JL_FORMATS_ELF_READER_H
#define JL_FORMATS_ELF_READER_H

#include "base/memory.h"
#include "formats/elf.h"

struct jl_elf_reader {
    struct jl_memory file; /* its addresses are offsets in the file */
    struct jl_elf_header header;
};

enum jl_elf_verdict {
    JL_ELF_READABLE,
    JL_ELF_HAS_NO_HEADER,
    JL_ELF_IS_FOREIGN, /* 32-bit, or in another byte order */
    JL_ELF_LACKS_SECTIONS
};

/* Fill in file first. */
enum jl_elf_verdict jl_elf_read_header(struct jl_elf_reader *elf);

/* By number, or the first of a type or name. False if there is none. */
bool jl_elf_read_section(const struct jl_elf_reader *elf, size_t number,
                         struct jl_elf_section *section);
bool jl_elf_read_section_of_type(const struct jl_elf_reader *elf, enum jl_elf_section_type type,
                                 struct jl_elf_section *section);
bool jl_elf_read_section_named(const struct jl_elf_reader *elf, const char *name,
                               struct jl_elf_section *section);

/* Looks through notes, which are in the host's byte order unless swap is set. */
bool jl_build_id_in_notes(struct jl_piece notes, bool swap, struct jl_piece *build_id);

#endif
