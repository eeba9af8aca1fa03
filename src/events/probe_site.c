#include "events/probe_site.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "symbols/elf_symbols.h"

enum {
    VERSION_IS_HIDDEN = 0x8000
};

static Elf_Data *find_versions(const struct jl_elf *elf)
{
    struct jl_section section = {0};
    while (jl_elf_next_section(elf, &section))
        if (section.header.sh_type == SHT_GNU_versym)
            return elf_getdata(section.handle, NULL);
    return NULL;
}

/* Of several versions, programs that are linked today call the one that is not hidden. */
static bool find_symbol(struct jl_elf *elf, uint32_t table, const char *name, GElf_Sym *found)
{
    struct jl_elf_symbols symbols;
    if (!jl_elf_symbols_open(elf, table, &symbols))
        return false;
    Elf_Data *versions = table == SHT_DYNSYM ? find_versions(elf) : NULL;
    const char *spelling;
    for (size_t i = 1; (spelling = jl_elf_symbol(&symbols, i, found)); i++) {
        GElf_Versym version = 0;
        if (found->st_shndx == SHN_UNDEF || strcmp(spelling, name) != 0)
            continue;
        if (!versions || !gelf_getversym(versions, (int)i, &version) ||
            !(version & VERSION_IS_HIDDEN))
            return true;
    }
    return false;
}

static bool find_site(struct jl_elf *elf, const char *function, uint64_t *offset,
                      struct jl_error *error)
{
    GElf_Sym symbol;
    if (!find_symbol(elf, SHT_DYNSYM, function, &symbol) &&
        !find_symbol(elf, SHT_SYMTAB, function, &symbol))
        return JL_FAIL(error, "%s defines no symbol %s (give the linker's name, as `nm` shows it)",
                       elf->path, function);
    if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
        return JL_FAIL(error,
                       "%s in %s only chooses a version for the CPU, and is not called itself",
                       function, elf->path);
    const GElf_Phdr *segment = jl_elf_loaded_at(elf, symbol.st_value);
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !segment || !(segment->p_flags & PF_X))
        return JL_FAIL(error, "%s in %s is not a function", function, elf->path);
    *offset = symbol.st_value - segment->p_vaddr + segment->p_offset;
    return true;
}

bool jl_find_probe_site(const char *path, const char *function, uint64_t *offset,
                        struct jl_error *error)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return JL_FAIL(error, "%s: %s", path, strerror(errno));
    struct jl_elf *elf = jl_elf_open(file, path, error);
    bool is_found = elf && find_site(elf, function, offset, error);
    jl_elf_destroy(elf);
    return is_found;
}
