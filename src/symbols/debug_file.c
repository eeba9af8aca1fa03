#include "symbols/debug_file.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "support/must.h"
#include "support/recent_file.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

enum {
    MAX_BUILD_ID = 64,
    MAX_MINI_DEBUG_INFO = 256 << 20,
};

struct hunt {
    const struct jl_debug_search *search;
    const char *owner; /* the path of the file that wants debug data */
    struct jl_piece build_id;
    const char *link; /* or NULL */
    uint32_t checksum;
    bool wants_package;
    struct jl_elf *found;
    bool is_over; /* a file with symbols alone is kept, but the hunt goes on for DWARF */
};

static bool matches(const struct hunt *hunt, const struct jl_elf *candidate)
{
    struct jl_section index;
    if (hunt->wants_package)
        return jl_elf_find_section(candidate, ".debug_cu_index", &index);
    if (hunt->build_id.size)
        return candidate->build_id.size == hunt->build_id.size &&
               !memcmp(candidate->build_id.bytes, hunt->build_id.bytes, hunt->build_id.size);
    return hunt->link &&
           libdeflate_crc32(0, candidate->file.bytes, candidate->file.size) == hunt->checksum;
}

static struct jl_elf *open_candidate(const struct hunt *hunt, int fd, const char *path)
{
    struct jl_error ignored;
    struct jl_file_bytes copy;
    if (!hunt->search->copies_recent_files || !jl_copy_recent_file(fd, &copy))
        return jl_elf_open(fd, path, &ignored);
    close(fd);
    return jl_elf_adopt(copy, path, &ignored);
}

static void consider(struct hunt *hunt, int fd, const char *path)
{
    struct jl_elf *candidate = fd < 0 ? NULL : open_candidate(hunt, fd, path);
    if (!candidate)
        return;
    struct jl_section strings; /* all that dwz finds to share, at times */
    bool has_dwarf = hunt->wants_package || jl_elf_has_dwarf(candidate) ||
                     jl_elf_find_section(candidate, ".debug_str", &strings);
    if (!matches(hunt, candidate) ||
        !(has_dwarf || (!hunt->found && jl_elf_has_symtab(candidate)))) {
        jl_elf_destroy(candidate);
        return;
    }
    jl_elf_destroy(hunt->found);
    hunt->found = candidate;
    hunt->is_over = has_dwarf;
}

enum place {
    HERE,
    IN_EITHER_ROOT /* the process's own first */
};

JL_PRINTF(3) static void try_path(struct hunt *hunt, enum place place, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path)
        return;
    const struct jl_debug_search *search = hunt->search;
    if (!hunt->is_over && place == IN_EITHER_ROOT && search->open_in_root && path[0] == '/')
        consider(hunt, search->open_in_root(search->context, path), path);
    if (!hunt->is_over)
        consider(hunt, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path);
}

static bool spell_build_id(const struct hunt *hunt, char digits[2 * MAX_BUILD_ID + 1])
{
    if (hunt->build_id.size < 2 || hunt->build_id.size > MAX_BUILD_ID)
        return false;
    for (size_t i = 0; i < hunt->build_id.size; i++)
        snprintf(digits + 2 * i, 3, "%02x", hunt->build_id.bytes[i]);
    return true;
}

static void try_build_id(struct hunt *hunt, enum place place, const char *directory,
                         const char *ending)
{
    char digits[2 * MAX_BUILD_ID + 1];
    if (spell_build_id(hunt, digits))
        try_path(hunt, place, "%s/.build-id/%.2s/%s%s", directory, digits, digits + 2, ending);
}

/* What any debuginfod client has fetched before. */
static void try_download_cache(struct hunt *hunt)
{
    const char *cache = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    char digits[2 * MAX_BUILD_ID + 1];
    if (!spell_build_id(hunt, digits))
        return;
    if (cache)
        try_path(hunt, HERE, "%s/%s/debuginfo", cache, digits);
    else if (caches)
        try_path(hunt, HERE, "%s/debuginfod_client/%s/debuginfo", caches, digits);
    else if (home)
        try_path(hunt, HERE, "%s/.cache/debuginfod_client/%s/debuginfo", home, digits);
}

static void try_users_directories(struct hunt *hunt)
{
    const char *name = jl_base_name(hunt->owner);
    for (size_t i = 0; i < hunt->search->directory_count; i++) {
        const char *directory = hunt->search->directories[i];
        try_build_id(hunt, HERE, directory, ".debug");
        if (hunt->link)
            try_path(hunt, HERE, "%s/%s", directory, jl_base_name(hunt->link));
        try_path(hunt, HERE, "%s/%s.debug", directory, name);
        try_path(hunt, HERE, "%s/%s", directory, name);
        try_path(hunt, HERE, "%s/%s.debug", directory, hunt->owner);
        try_path(hunt, HERE, "%s/%s", directory, hunt->owner);
        char *in_copied_root = jl_must_format("%s" SYSTEM_DIRECTORY, directory);
        try_build_id(hunt, HERE, in_copied_root, ".debug");
        free(in_copied_root);
    }
}

static void try_link(struct hunt *hunt)
{
    int length = (int)(jl_base_name(hunt->owner) - hunt->owner); /* of its directory */
    if (hunt->link[0] == '/') {
        try_path(hunt, IN_EITHER_ROOT, "%s", hunt->link);
        return;
    }
    try_path(hunt, IN_EITHER_ROOT, "%.*s%s", length, hunt->owner, hunt->link);
    try_path(hunt, IN_EITHER_ROOT, "%.*s.debug/%s", length, hunt->owner, hunt->link);
    try_path(hunt, IN_EITHER_ROOT, SYSTEM_DIRECTORY "%.*s%s", length, hunt->owner, hunt->link);
}

static struct jl_elf *run_hunt(struct hunt *hunt)
{
    try_users_directories(hunt);
    try_build_id(hunt, IN_EITHER_ROOT, SYSTEM_DIRECTORY, ".debug");
    if (hunt->link)
        try_link(hunt);
    try_download_cache(hunt);
    if (!hunt->is_over && hunt->build_id.size && !hunt->search->is_offline)
        consider(hunt, jl_download_debug_file(hunt->build_id, hunt->owner), hunt->owner);
    return hunt->found;
}

/* Both kinds of link begin with a file name. Leaves the cursor after it. */
static const char *read_link(struct jl_elf *elf, const char *section, struct jl_cursor *rest)
{
    struct jl_piece bytes;
    const char *name;
    if (!jl_elf_named_bytes(elf, section, &bytes))
        return NULL;
    *rest = jl_cursor_over(bytes.bytes, bytes.size);
    return jl_take_string(rest, &name) ? name : NULL;
}

struct jl_elf *jl_find_debug_file(struct jl_elf *binary, const struct jl_debug_search *search)
{
    struct jl_cursor rest;
    struct hunt hunt = {search, binary->path, binary->build_id,
                        read_link(binary, ".gnu_debuglink", &rest)};
    if (hunt.link &&
        !(jl_cursor_skip(&rest, -rest.position & 3) && jl_take_u32(&rest, &hunt.checksum)))
        hunt.link = NULL;
    return hunt.link || hunt.build_id.size ? run_hunt(&hunt) : NULL;
}

struct jl_elf *jl_find_shared_debug_file(struct jl_elf *debug, const struct jl_debug_search *search)
{
    struct jl_cursor rest;
    struct hunt hunt = {search, debug->path, .link = read_link(debug, ".gnu_debugaltlink", &rest)};
    if (!hunt.link || !jl_cursor_left(&rest))
        return NULL;
    hunt.build_id =
        (struct jl_piece){.size = jl_cursor_left(&rest), .bytes = jl_cursor_here(&rest)};
    return run_hunt(&hunt);
}

struct jl_elf *jl_find_dwarf_package(const struct jl_elf *binary, const struct jl_elf *debug,
                                     const struct jl_debug_search *search)
{
    struct jl_section addresses;
    if (!jl_elf_find_section(debug, ".debug_addr", &addresses))
        return NULL;
    struct hunt hunt = {search, binary->path, .wants_package = true};
    for (size_t i = 0; i < search->directory_count; i++) {
        try_path(&hunt, HERE, "%s/%s.dwp", search->directories[i], jl_base_name(binary->path));
        try_path(&hunt, HERE, "%s/%s.dwp", search->directories[i], binary->path);
    }
    try_path(&hunt, IN_EITHER_ROOT, "%s.dwp", binary->path);
    if (debug != binary)
        try_path(&hunt, IN_EITHER_ROOT, "%s.dwp", debug->path);
    try_path(&hunt, IN_EITHER_ROOT, SYSTEM_DIRECTORY "%s.dwp", binary->path);
    return hunt.found;
}

struct jl_elf *jl_open_mini_debug_info(struct jl_elf *binary)
{
    struct jl_piece packed;
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!jl_elf_named_bytes(binary, ".gnu_debugdata", &packed) ||
        lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed.bytes;
    stream.avail_in = packed.size;
    JL_ARRAY(unsigned char) plain = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && plain.count < MAX_MINI_DEBUG_INFO &&
           JL_ARRAY_RESERVE(&plain, packed.size)) {
        stream.next_out = plain.items + plain.count;
        stream.avail_out = plain.capacity - plain.count;
        result = lzma_code(&stream, LZMA_FINISH);
        plain.count = stream.total_out;
    }
    lzma_end(&stream);
    if (result != LZMA_STREAM_END) {
        JL_ARRAY_FREE(&plain);
        return NULL;
    }
    struct jl_error ignored;
    return jl_elf_adopt((struct jl_file_bytes){plain.items, plain.count}, binary->path, &ignored);
}
