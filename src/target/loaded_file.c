#include "target/loaded_file.h"

#include "base/hash.h"
#include "capture/procfs.h"
#include "support/must.h"
#include "support/remote_memory.h"

enum {
    FINGERPRINT_BYTES = 64 << 10 /* of each segment; the first begins with the build id */
};

struct listing {
    const struct jl_mapping_event *wanted;
    JL_ARRAY(struct jl_mapping_event) parts; /* the file's mappings, without their paths */
};

static void list_part(void *context, const struct jl_listed_mapping *listed)
{
    struct listing *listing = context;
    struct jl_mapping_event part = listed->mapping;
    size_t length = jl_mapped_path_length(part.path);
    if (part.inode != listing->wanted->inode || !part.path[length] ||
        length != jl_mapped_path_length(listing->wanted->path) ||
        memcmp(part.path, listing->wanted->path, length) != 0)
        return;
    part.path = NULL;
    JL_PUSH(&listing->parts, part);
}

/* Whether a stretch of the file is mapped at an address. */
static bool is_mapped(const struct listing *listing, uint64_t address, uint64_t offset,
                      uint64_t size)
{
    uint64_t done = 0;
    for (size_t i = 0; i < listing->parts.count && done < size; i++) {
        const struct jl_mapping_event *part = &listing->parts.items[i];
        if (address + done - part->start < part->size &&
            part->start - part->offset == address - offset)
            done = part->start + part->size - address;
    }
    return done >= size;
}

static bool read_all(const struct jl_loaded_file *loaded, uint64_t address, void *out, size_t size)
{
    return jl_remote_read(loaded->tid, address, out, size) == size;
}

static bool is_constant(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (!(segment->p_flags & PF_W) || segment->p_flags & PF_X);
}

static bool read_headers(struct jl_loaded_file *loaded, uint64_t base)
{
    const Elf64_Ehdr *header = &loaded->header;
    if (!read_all(loaded, base, &loaded->header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > JL_MAX_LOADED_SEGMENTS ||
        !read_all(loaded, base + header->e_phoff, loaded->segments,
                  header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const Elf64_Phdr *first = &loaded->segments[i];
        if (first->p_type == PT_LOAD) {
            loaded->bias = base - first->p_vaddr;
            return first->p_offset == 0 && first->p_filesz >= sizeof *header && is_constant(first);
        }
    }
    return false;
}

static bool is_copied(const Elf64_Phdr *segment)
{
    return is_constant(segment) || segment->p_type == PT_DYNAMIC;
}

/* Whether the file lies as a loader puts it, and the wanted mapping is part of that. */
static bool is_loaded_whole(const struct jl_loaded_file *loaded, const struct listing *listing)
{
    const struct jl_mapping_event *wanted = listing->wanted;
    bool holds_wanted = false;
    for (size_t i = 0; i < loaded->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        uint64_t address = loaded->bias + segment->p_vaddr;
        if (!is_copied(segment))
            continue;
        if (!is_mapped(listing, address, segment->p_offset, segment->p_filesz))
            return false;
        holds_wanted |= address - segment->p_offset == wanted->start - wanted->offset;
    }
    return holds_wanted;
}

static bool take_fingerprint(struct jl_loaded_file *loaded)
{
    unsigned char *bytes = jl_must_alloc(FINGERPRINT_BYTES, 1);
    bool was_read = true;
    uint64_t hash = 0;
    for (size_t i = 0; i < loaded->header.e_phnum && was_read; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (!is_constant(segment))
            continue;
        size_t size = JL_MIN(segment->p_filesz, (uint64_t)FINGERPRINT_BYTES);
        was_read = read_all(loaded, loaded->bias + segment->p_vaddr, bytes, size);
        hash = jl_hash_pair(hash, jl_hash_bytes(bytes, size));
    }
    free(bytes);
    loaded->fingerprint = hash | 1;
    return was_read;
}

bool jl_loaded_file_find(const struct jl_event *event, struct jl_loaded_file *loaded)
{
    *loaded = (struct jl_loaded_file){.tid = event->tid ? event->tid : event->pid};
    struct listing listing = {&event->mapping};
    (void)jl_visit_mappings(event->pid, loaded->tid, list_part, &listing);
    bool is_found = false;
    /* In a small file several segments begin in the first page, so each such mapping is tried. */
    for (size_t i = 0; i < listing.parts.count && !is_found; i++) {
        const struct jl_mapping_event *part = &listing.parts.items[i];
        is_found = part->offset == 0 && part->start <= event->mapping.start &&
                   read_headers(loaded, part->start) && is_loaded_whole(loaded, &listing);
    }
    JL_ARRAY_FREE(&listing.parts);
    return is_found && take_fingerprint(loaded);
}

/* glibc adds the bias to the addresses in a dynamic section, and musl does not. */
static void undo_relocation(unsigned char *entries, size_t size, uint64_t bias)
{
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(entries + at, &entry, sizeof entry);
    }
}

/* Returns 0 if it is over the limit. */
static size_t size_of_copy(const struct jl_loaded_file *loaded, size_t limit)
{
    size_t size = 0;
    for (size_t i = 0; i < loaded->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (!is_copied(segment))
            continue;
        if (segment->p_offset > limit || segment->p_filesz > limit - segment->p_offset)
            return 0;
        size = JL_MAX(size, (size_t)(segment->p_offset + segment->p_filesz));
    }
    return size;
}

static bool copy_segments(const struct jl_loaded_file *loaded, unsigned char *bytes)
{
    for (size_t i = 0; i < loaded->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (is_copied(segment) && !read_all(loaded, loaded->bias + segment->p_vaddr,
                                            bytes + segment->p_offset, segment->p_filesz))
            return false;
        if (segment->p_type == PT_DYNAMIC)
            undo_relocation(bytes + segment->p_offset, segment->p_filesz, loaded->bias);
    }
    Elf64_Ehdr header = loaded->header;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(bytes, &header, sizeof header);
    return true;
}

bool jl_loaded_file_copy(const struct jl_event *event, const struct jl_loaded_file *loaded,
                         struct jl_mapped_file *file, struct jl_file_budget *budget)
{
    size_t size = size_of_copy(loaded, JL_MAX_COPIED_BYTES - budget->copied_bytes);
    if (!size)
        return false;
    unsigned char *bytes = jl_must_alloc(size, 1);
    struct jl_loaded_file after; /* another file may have taken its place meanwhile */
    if (!copy_segments(loaded, bytes) || !jl_loaded_file_find(event, &after) ||
        after.fingerprint != loaded->fingerprint) {
        free(bytes);
        return false;
    }
    *file = (struct jl_mapped_file){
        .fd = -1, .copy = {bytes, size}, .copied_bytes = size, .fingerprint = after.fingerprint};
    budget->copied_bytes += size;
    return true;
}
