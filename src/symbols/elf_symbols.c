#include "symbols/elf_symbols.h"

#include <limits.h>

#include "base/cursor.h"
#include "base/text.h"
#include "support/must.h"
#include "symbols/demangle.h"

static bool open_section(struct jl_elf *elf, uint32_t type, struct jl_elf_symbols *symbols)
{
    for (struct jl_section table = {0}, names; jl_elf_next_section(elf, &table);) {
        if (table.header.sh_type != type)
            continue;
        symbols->entries = elf_getdata(table.handle, NULL);
        names.handle = elf_getscn(elf->handle, table.header.sh_link);
        return gelf_getshdr(names.handle, &names.header) &&
               jl_elf_section_bytes(elf, &names, &symbols->names);
    }
    return false;
}

uint64_t jl_elf_dynamic_value(const struct jl_elf *elf, int64_t tag)
{
    const GElf_Phdr *segment = jl_elf_find_segment(elf, PT_DYNAMIC);
    Elf_Data *entries = segment ? elf_getdata_rawchunk(elf->handle, (int64_t)segment->p_offset,
                                                       segment->p_filesz, ELF_T_DYN)
                                : NULL;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

static bool dynamic_bytes(const struct jl_elf *elf, int64_t tag, struct jl_piece *bytes)
{
    uint64_t address = jl_elf_dynamic_value(elf, tag);
    return address && jl_elf_bytes_from(elf, address, bytes);
}

struct gnu_hash {
    uint32_t bucket_count, first_hashed;
    struct jl_cursor buckets, chains;
};

static bool open_gnu_hash(const struct jl_elf *elf, struct gnu_hash *hash)
{
    struct jl_piece bytes;
    uint32_t filter_words;
    if (!dynamic_bytes(elf, DT_GNU_HASH, &bytes))
        return false;
    hash->chains = jl_cursor_over(bytes.bytes, bytes.size);
    size_t word_size = gelf_fsize(elf->handle, ELF_T_ADDR, 1, EV_CURRENT);
    return jl_take_u32(&hash->chains, &hash->bucket_count) && hash->bucket_count &&
           jl_take_u32(&hash->chains, &hash->first_hashed) &&
           jl_take_u32(&hash->chains, &filter_words) &&
           jl_cursor_skip(&hash->chains, sizeof(uint32_t) + filter_words * word_size) &&
           jl_take_part(&hash->chains, hash->bucket_count * sizeof(uint32_t), &hash->buckets);
}

/* One past the last symbol of the chain that starts with a given one. */
static size_t end_of_chain(struct gnu_hash hash, uint32_t first)
{
    size_t last = first;
    if (first < hash.first_hashed ||
        !jl_cursor_skip(&hash.chains, (first - hash.first_hashed) * sizeof(uint32_t)))
        return 0;
    for (uint32_t word; jl_take_u32(&hash.chains, &word) && !(word & 1);)
        last++;
    return last + 1;
}

/* The last symbol ends the chain of the highest bucket. */
static size_t count_by_gnu_hash(struct gnu_hash hash)
{
    uint32_t highest = 0;
    for (uint32_t first; jl_take_u32(&hash.buckets, &first);)
        highest = JL_MAX(highest, first);
    return end_of_chain(hash, highest);
}

/* Only the hash tables tell how many there are. */
static size_t count_dynamic_symbols(const struct jl_elf *elf)
{
    struct gnu_hash gnu;
    if (open_gnu_hash(elf, &gnu))
        return count_by_gnu_hash(gnu);
    struct jl_piece hash;
    uint32_t counts[2] = {0}; /* of buckets and of symbols */
    if (dynamic_bytes(elf, DT_HASH, &hash) && hash.size >= sizeof counts)
        memcpy(counts, hash.bytes, sizeof counts);
    return counts[1];
}

static bool open_dynamic_segment(struct jl_elf *elf, struct jl_elf_symbols *symbols)
{
    struct jl_piece table;
    if (!dynamic_bytes(elf, DT_SYMTAB, &table) || !dynamic_bytes(elf, DT_STRTAB, &symbols->names))
        return false;
    size_t size = gelf_fsize(elf->handle, ELF_T_SYM, count_dynamic_symbols(elf), EV_CURRENT);
    symbols->entries =
        elf_getdata_rawchunk(elf->handle, table.bytes - elf->file.bytes, size, ELF_T_SYM);
    return true;
}

bool jl_elf_symbols_open(struct jl_elf *elf, uint32_t type, struct jl_elf_symbols *symbols)
{
    *symbols = (struct jl_elf_symbols){.elf = elf, .is_dynamic = type == SHT_DYNSYM};
    if (!elf || !(open_section(elf, type, symbols) ||
                  (symbols->is_dynamic && open_dynamic_segment(elf, symbols))))
        return false;
    while (symbols->names.size && symbols->names.bytes[symbols->names.size - 1])
        symbols->names.size--;
    return symbols->entries;
}

const char *jl_elf_symbol(const struct jl_elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index > INT_MAX || !gelf_getsym(symbols->entries, (int)index, symbol))
        return NULL;
    return symbol->st_name && symbol->st_name < symbols->names.size
               ? (const char *)symbols->names.bytes + symbol->st_name
               : "";
}

struct candidates {
    size_t first, end;
    size_t least_name; /* as an offset in the names */
};

/* Every program is asked for each runtime's symbols, and a large one has 100,000 to go through. */
static struct candidates candidates_for(const struct jl_elf_symbols *symbols, const char *name)
{
    struct gnu_hash hash;
    if (symbols->is_dynamic && symbols->elf->header.e_ident[EI_DATA] == ELFDATA2LSB &&
        open_gnu_hash(symbols->elf, &hash)) {
        uint32_t sum = 5381, first = 0;
        for (const char *at = name; *at; at++)
            sum = sum * 33 + (unsigned char)*at;
        (void)(jl_cursor_skip(&hash.buckets, sum % hash.bucket_count * sizeof first) &&
               jl_take_u32(&hash.buckets, &first));
        return (struct candidates){first, first ? end_of_chain(hash, first) : 0};
    }
    const unsigned char *text =
        symbols->names.size ? memmem(symbols->names.bytes, symbols->names.size, name, strlen(name))
                            : NULL;
    return text ? (struct candidates){1, SIZE_MAX, (size_t)(text - symbols->names.bytes)}
                : (struct candidates){0};
}

bool jl_elf_symbols_find(const struct jl_elf_symbols *symbols, const char *name,
                         struct jl_symbol *symbol)
{
    size_t length = strlen(name);
    struct candidates among = candidates_for(symbols, name);
    GElf_Sym entry;
    const char *found;
    for (size_t i = among.first; i < among.end && (found = jl_elf_symbol(symbols, i, &entry));
         i++) {
        if (entry.st_name >= among.least_name && !strncmp(found, name, length) &&
            (!found[length] || found[length] == '@') && entry.st_shndx != SHN_UNDEF &&
            GELF_ST_TYPE(entry.st_info) != STT_FILE) {
            *symbol = (struct jl_symbol){entry.st_value, entry.st_size, found};
            return true;
        }
    }
    return false;
}

/* Gives 0 unless the symbol lies in a section of code. */
static uint64_t end_of_code_section(const struct jl_elf *elf, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf->handle, symbol->st_shndx), &header) ||
        !(header.sh_flags & SHF_EXECINSTR) || symbol->st_value - header.sh_addr >= header.sh_size)
        return 0;
    return header.sh_addr + header.sh_size;
}

/* Hand-written assembly often gives its functions no type. Arm's "$x" marks are not names. */
static bool is_code_label(const struct jl_elf_symbols *symbols, const GElf_Sym *symbol,
                          const char *name)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE &&
           end_of_code_section(symbols->elf, symbol) && name[0] != '$' && name[0] != '.';
}

void jl_elf_symbols_add_functions(const struct jl_elf_symbols *symbols,
                                  struct jl_symbol_table *sized, struct jl_symbol_table *unsized)
{
    GElf_Sym symbol;
    const char *name;
    /* Pages that stay untouched cost nothing, and growing would touch each twice. */
    size_t most = symbols->entries->d_size / sizeof(Elf64_Sym);
    JL_MUST(JL_ARRAY_RESERVE(&sized->entries, most) && JL_ARRAY_RESERVE(&sized->ranges.all, most));
    for (size_t i = 1; (name = jl_elf_symbol(symbols, i, &symbol)); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (GELF_ST_BIND(symbol.st_info) == STB_GLOBAL)
            sized->languages |= jl_language_of_symbol(name);
        if (symbol.st_shndx == SHN_UNDEF || !symbol.st_name ||
            !(is_function || is_code_label(symbols, &symbol, name)))
            continue;
        unsigned traits = (is_function ? JL_SYMBOL_FUNCTION : 0) |
                          (GELF_ST_BIND(symbol.st_info) != STB_LOCAL ? JL_SYMBOL_EXPORTED : 0);
        if (symbol.st_size)
            jl_symbol_table_add(sized, name, symbol.st_value, symbol.st_value + symbol.st_size,
                                traits);
        else
            jl_symbol_table_add(unsized, name, symbol.st_value,
                                end_of_code_section(symbols->elf, &symbol), traits);
    }
}

static uint64_t next_start(const struct jl_ranges *ranges, uint64_t address)
{
    size_t rank = jl_ranges_rank(ranges, address);
    return rank < ranges->all.count ? ranges->all.items[rank].start : UINT64_MAX;
}

/* In a stripped file, the FDEs are all that is left of the functions that follow. */
static uint64_t end_by_fde(const struct jl_cfi *cfi, uint64_t address)
{
    if (!cfi->cpu || !jl_cfi_header_count(cfi))
        return UINT64_MAX;
    size_t rank = jl_cfi_header_rank(cfi, address);
    struct jl_fde fde;
    if (rank && jl_cfi_header_fde(cfi, rank - 1, &fde) && address < fde.end)
        return fde.end;
    return rank < jl_cfi_header_count(cfi) && jl_cfi_header_fde(cfi, rank, &fde) ? fde.start
                                                                                 : UINT64_MAX;
}

void jl_settle_symbols(struct jl_symbol_table *sized, struct jl_symbol_table *unsized,
                       const struct jl_cfi *cfi)
{
    unsized->languages = sized->languages;
    jl_ranges_sort(&sized->ranges);
    jl_ranges_sort(&unsized->ranges);
    for (size_t i = 0; i < unsized->ranges.all.count; i++) {
        struct jl_item_range *range = &unsized->ranges.all.items[i];
        const struct jl_item_range *around = jl_ranges_find(&sized->ranges, range->start);
        const uint64_t limits[] = {
            around ? range->start : UINT64_MAX, /* then it is a label inside a function */
            next_start(&sized->ranges, range->start),
            next_start(&unsized->ranges, range->start),
            end_by_fde(cfi, range->start),
        };
        for (size_t j = 0; j < JL_COUNT_OF(limits); j++)
            range->end = JL_MIN(range->end, limits[j]);
    }
    jl_ranges_sort(&unsized->ranges);
}
