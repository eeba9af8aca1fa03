/*
 * An ELF file in memory, behind libelf. It holds no descriptor. Pieces point into the file's bytes,
 * or into an inflated copy of a compressed section, and last until the file is destroyed.
 */
#ifndef JL_SYMBOLS_ELF_FILE_H
#define JL_SYMBOLS_ELF_FILE_H

#include <gelf.h>

#include "arch/cpu.h"
#include "base/array.h"
#include "support/file_bytes.h"
#include "support/message.h"

/* The most that one compressed section may inflate to. */
#define JL_MAX_INFLATED_SECTION (UINT64_C(4) << 30)

struct jl_elf {
    Elf *handle;
    GElf_Ehdr header;
    struct jl_file_bytes file;
    unsigned char head[1024]; /* of a mapped file as it was: headers and, as a rule, build id */
    char *path;
    struct jl_piece build_id;
    JL_ARRAY(GElf_Phdr) segments;
    JL_ARRAY(void *) inflated;
};

struct jl_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

/* Each takes over its first argument, also when it fails and returns NULL. */
struct jl_elf *jl_elf_open(int fd, const char *path, struct jl_error *error);
struct jl_elf *jl_elf_adopt(struct jl_file_bytes file, const char *path, struct jl_error *error);
/* A file of nothing but these sections, for libdw. It borrows their bytes; empty ones are left out.
 */
struct jl_elf *jl_elf_of_sections(const char *path, size_t count, const char *const names[],
                                  const struct jl_piece sections[]);
void jl_elf_destroy(struct jl_elf *elf); /* accepts NULL */

bool jl_elf_is_overwritten(const struct jl_elf *elf); /* accepts NULL */

/* Sections with no bytes in the file are passed over. Start with a zeroed section. */
bool jl_elf_next_section(const struct jl_elf *elf, struct jl_section *section);
bool jl_elf_find_section(const struct jl_elf *elf, const char *name, struct jl_section *section);

/* Inflates a compressed section in such a way that libelf, too, gives the plain bytes from then. */
bool jl_elf_section_bytes(struct jl_elf *elf, struct jl_section *section, struct jl_piece *bytes);
bool jl_elf_named_bytes(struct jl_elf *elf, const char *name, struct jl_piece *bytes);

const GElf_Phdr *jl_elf_find_segment(const struct jl_elf *elf, uint32_t type);
bool jl_elf_segment_bytes(const struct jl_elf *elf, const GElf_Phdr *segment,
                          struct jl_piece *bytes);
const GElf_Phdr *jl_elf_loaded_at(const struct jl_elf *elf, uint64_t address);

/* From an address to the end of its segment. */
bool jl_elf_bytes_from(const struct jl_elf *elf, uint64_t address, struct jl_piece *bytes);

bool jl_elf_has_dwarf(const struct jl_elf *elf);
bool jl_elf_has_symtab(const struct jl_elf *elf);

#endif
