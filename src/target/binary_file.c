#include "target/binary_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_VDSO_SIZE = 1 << 20
};

struct file_search {
    const struct jl_binary_options *options;
    struct jl_binary *binary;
    bool is_rebuilt;     /* another file is at the recorded path */
    struct jl_error why; /* the first reason for which a file that was there was turned down */
};

void jl_build_id_text(const struct jl_build_id *build_id, char text[JL_BUILD_ID_TEXT_SIZE])
{
    text[0] = '\0';
    for (size_t i = 0; i < build_id->size; i++)
        snprintf(text + 2 * i, 3, "%02x", build_id->bytes[i]);
}

char *jl_perf_cache_path(const char *cache, const struct jl_build_id *build_id, const char *name)
{
    char id[JL_BUILD_ID_TEXT_SIZE];
    jl_build_id_text(build_id, id);
    const char *home = getenv("HOME");
    if (build_id->size < 2 || (!cache && !home))
        return NULL;
    return jl_must_format("%s%s/.build-id/%.2s/%s/%s", cache ? cache : home, cache ? "" : "/.debug",
                          id, id + 2, name);
}

/* Old perf files do not give the length of an id, so zeros at the end do not count. */
static bool has_build_id(const struct jl_image *image, const struct jl_build_id *wanted)
{
    const unsigned char *bytes;
    size_t size = jl_image_build_id(image, &bytes);
    for (size_t i = 0; i < sizeof wanted->bytes; i++) {
        if ((i < size ? bytes[i] : 0) != (i < wanted->size ? wanted->bytes[i] : 0))
            return false;
    }
    return true;
}

static void turn_down(struct file_search *search, const char *reason)
{
    if (!search->why.text[0])
        jl_error_set(&search->why, "%s", reason);
}

static void consider_image(struct file_search *search, struct jl_image *image)
{
    struct jl_binary *binary = search->binary;
    enum jl_arch recorded = search->options->facts->arch;
    if (!image) {
        turn_down(search, "is a damaged ELF file");
    } else if (binary->build_id.size && !has_build_id(image, &binary->build_id)) {
        turn_down(search, "has changed since it was recorded (build id mismatch)");
    } else if (!binary->build_id.size && !search->options->facts->is_live &&
               recorded != JL_ARCH_UNKNOWN && jl_image_arch(image) != JL_ARCH_UNKNOWN &&
               jl_image_arch(image) != recorded) {
        turn_down(search, "is for another processor than the one recorded");
    } else {
        binary->image = image;
        binary->state = JL_BINARY_READY;
        return;
    }
    jl_image_destroy(image);
}

static int open_in_binary_root(void *context, const char *path)
{
    const struct jl_binary *binary = context;
    struct stat status;
    return jl_root_open(binary->root, path, JL_FOLLOW_LAST_LINK, &status);
}

static struct jl_debug_search debug_search_for(const struct file_search *search)
{
    bool is_live = search->options->host->is_live;
    return (struct jl_debug_search){.directories = search->options->directories,
                                    .directory_count = search->options->directory_count,
                                    .open_in_root = open_in_binary_root,
                                    .context = search->binary,
                                    /* A download would hold up the recording for seconds. */
                                    .is_offline = is_live,
                                    .copies_recent_files = is_live};
}

static void consider_file(struct file_search *search, int fd)
{
    struct jl_binary *binary = search->binary;
    char magic[SELFMAG] = "";
    if (pread(fd, magic, sizeof magic, 0) != sizeof magic ||
        memcmp(magic, ELFMAG, sizeof magic) != 0) {
        if (binary->build_id.size)
            turn_down(search, "is no longer an ELF file");
        else
            binary->state = JL_BINARY_NOT_ELF;
        close(fd);
        return;
    }
    struct jl_debug_search debug = debug_search_for(search);
    struct jl_error error;
    consider_image(search, jl_image_open(fd, binary->path, &debug, &error));
}

/* Takes over path, which may be NULL. */
static void try_own_path(struct file_search *search, char *path)
{
    struct stat status;
    int fd = path && search->binary->state == JL_BINARY_UNOPENED
                 ? jl_root_open(NULL, path, JL_FOLLOW_LAST_LINK, &status)
                 : -1;
    if (fd >= 0)
        consider_file(search, fd);
    free(path);
}

static void try_recorded_path(struct file_search *search)
{
    const struct jl_binary *binary = search->binary;
    const struct jl_source_facts *facts = search->options->facts;
    struct stat status;
    if (binary->state != JL_BINARY_UNOPENED)
        return;
    int fd = jl_root_open(binary->root, binary->path, JL_FOLLOW_LAST_LINK, &status);
    if (fd < 0) {
        if (errno == EACCES)
            turn_down(search, "may not be read");
        return;
    }
    bool is_another_file =
        facts->file_unix_time && jl_nanoseconds(status.st_mtim) > facts->file_unix_time;
    if (!binary->build_id.size && !binary->is_injected && is_another_file) {
        turn_down(search, "has changed since it was recorded");
        close(fd);
        return;
    }
    consider_file(search, fd);
    search->is_rebuilt = binary->state == JL_BINARY_UNOPENED;
}

static void try_own_vdso(struct file_search *search)
{
    const struct jl_source_facts *facts = search->options->facts;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct utsname machine;
    bool is_same_kernel = facts->is_live || (facts->kernel_release && uname(&machine) == 0 &&
                                             strcmp(facts->kernel_release, machine.release) == 0);
    if (!header || (!is_same_kernel && !search->binary->build_id.size))
        return;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    consider_image(search, jl_image_from_bytes(header, size, JL_VDSO_PATH));
}

static void try_mapped_vdso(struct file_search *search, struct jl_address_space *space,
                            const struct jl_mapping *mapping)
{
    size_t size = JL_MIN(mapping->end - mapping->start, (uint64_t)MAX_VDSO_SIZE);
    void *bytes = jl_must_alloc(size, 1);
    if (jl_live_memory_read(&space->memory, mapping->start, bytes, size))
        consider_image(search, jl_image_from_bytes(bytes, size, JL_VDSO_PATH));
    free(bytes);
}

/* For a file that could not be held, as descriptors were short. */
static int open_again(const struct jl_binary *binary, const struct jl_identity *mapper,
                      const struct jl_mapping *mapping)
{
    struct jl_file_request request = {mapper,       binary->path,  mapping->start,
                                      mapping->end, binary->inode, binary->file.seen_at};
    struct jl_mapped_file file;
    return jl_mapped_file_open(&request, &file) == JL_FILE_FOUND ? file.fd : -1;
}

static void try_live_file(struct file_search *search, const struct jl_identity *mapper,
                          const struct jl_mapping *mapping)
{
    struct jl_binary *binary = search->binary;
    struct jl_mapped_file *file = &binary->file;
    if (file->copy.bytes) {
        struct jl_debug_search debug = debug_search_for(search);
        struct jl_error error;
        consider_image(search, jl_image_adopt(file->copy, binary->path, &debug, &error));
        file->copy = (struct jl_file_bytes){0};
        if (file->fingerprint)
            jl_host_warn(search->options->host,
                         "%.*s was deleted and is read from memory, which has only the names that "
                         "it exports",
                         (int)jl_mapped_path_length(binary->path), binary->path);
    } else if (binary->finding == JL_FILE_FORBIDDEN) {
        turn_down(search, "may not be read");
    } else if (binary->finding == JL_FILE_CHANGED ||
               jl_mapped_file_is_overwritten(file, binary->root, binary->path)) {
        turn_down(search, "changed before it could be read");
    } else if (binary->finding == JL_FILE_FOUND) {
        int fd = file->fd >= 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0)
                               : open_again(binary, mapper, mapping);
        if (fd >= 0)
            consider_file(search, fd);
    }
}

bool jl_is_plain_memory(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage",
                                           "/SYSV",  "//toolong", "//enomem"};
    for (size_t i = 0; i < JL_COUNT_OF(prefixes); i++) {
        if (jl_starts_with(path, prefixes[i]))
            return true;
    }
    return path[0] != '/' && strcmp(path, JL_VDSO_PATH) != 0;
}

/* JITs keep their code in memfds and in files that they have unlinked; upgrades unlink libraries.
 */
bool jl_may_hold_generated_code(const char *path)
{
    return jl_is_plain_memory(path) || jl_starts_with(path, "/memfd:") ||
           (jl_ends_with(path, " (deleted)") && !strstr(jl_base_name(path), ".so"));
}

static void try_all_places(struct file_search *search, struct jl_address_space *space,
                           const struct jl_mapping *mapping)
{
    const struct jl_binary_options *options = search->options;
    const struct jl_host *host = options->host;
    const struct jl_binary *binary = search->binary;
    bool is_vdso = strcmp(binary->path, JL_VDSO_PATH) == 0;
    const char *name = jl_base_name(binary->path), *cached_name = is_vdso ? "vdso" : "elf";
    for (size_t i = 0; i < options->directory_count; i++) {
        try_own_path(search, jl_must_format("%s/%s", options->directories[i], binary->path));
        try_own_path(search, jl_must_format("%s/%s", options->directories[i], name));
        try_own_path(search,
                     jl_perf_cache_path(options->directories[i], &binary->build_id, cached_name));
    }
    for (size_t i = 0; binary->is_injected && i < host->jit_directory_count; i++)
        try_own_path(search, jl_must_format("%s/%s", host->jit_directories[i], name));

    /* A replay takes its vDSO along, for whichever kernel it is played on. */
    if (is_vdso && binary->state == JL_BINARY_UNOPENED && (host->replay_writer || host->playback))
        try_mapped_vdso(search, space, mapping);
    if (binary->state != JL_BINARY_UNOPENED)
        return;
    if (is_vdso && mapping->start > UINT32_MAX)
        try_own_vdso(search);
    else if (is_vdso)
        try_mapped_vdso(search, space, mapping);
    else if (host->is_live)
        try_live_file(search, jl_space_identity(space), mapping);
    else
        try_recorded_path(search);
    if (!host->is_live)
        try_own_path(search, jl_perf_cache_path(NULL, &binary->build_id, cached_name));
}

void jl_binary_open_file(const struct jl_binary_options *options, struct jl_address_space *space,
                         const struct jl_mapping *mapping)
{
    struct jl_binary *binary = mapping->binary;
    struct file_search search = {options, binary};
    try_all_places(&search, space, mapping);
    if (binary->state == JL_BINARY_READY && search.is_rebuilt)
        jl_host_warn(options->host, "%s %s; a copy of the recorded build is used", binary->path,
                     search.why.text);
    if (binary->state != JL_BINARY_UNOPENED)
        return;
    if (!binary->build_id.size && jl_may_hold_generated_code(binary->path)) {
        binary->state = JL_BINARY_NOT_ELF;
        return;
    }
    binary->state = JL_BINARY_MISSING;
    jl_host_warn(options->host, "%s %s, so %s frames have no names%s", binary->path,
                 search.why.text[0] ? search.why.text : "is missing",
                 space->mappings.pending.count ? "some of its" : "its",
                 options->host->is_live
                     ? (geteuid() ? "; root can read it while the process runs" : "")
                     : "; name a folder that holds the recorded one with --symbol-dir");
}
