#include "target/wasm_search.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/proc_files.h"

enum {
    MAX_ARGUMENTS = 64,
    MAX_FOLDER_ENTRIES = 4096, /* in all */
    MAX_FILES = 128,
};

struct module_search {
    struct jl_jit_object *object;
    const struct jl_identity *process;
    uint64_t latest_write; /* in Unix time */
    JL_ARRAY(char *) folders;
    unsigned entry_count, file_count;
    struct jl_file_bytes match;
    bool is_ambiguous; /* another build has the same code, and perhaps other lines */
};

static bool fits(const struct module_search *search, const struct jl_file_bytes *bytes)
{
    struct jl_wasm_file file;
    bool is_match = jl_wasm_file_parse(&file, bytes->bytes, bytes->size) &&
                    jl_jit_object_is_compiled_from(search->object, &file);
    jl_wasm_file_deinit(&file);
    return is_match;
}

static void consider_bytes(struct module_search *search, struct jl_file_bytes bytes, bool is_newer)
{
    struct jl_file_bytes *match = &search->match;
    bool is_match = fits(search, &bytes);
    search->is_ambiguous |= is_match && is_newer;
    if (is_match && !match->bytes) {
        *match = bytes;
        return;
    }
    search->is_ambiguous |= is_match && (match->size != bytes.size ||
                                         memcmp(match->bytes, bytes.bytes, bytes.size) != 0);
    jl_file_bytes_deinit(&bytes);
}

/* Returns whether there is such a file. */
static bool try_file(struct module_search *search, const char *path)
{
    struct stat status;
    struct jl_file_bytes bytes;
    char magic[sizeof JL_WASM_MAGIC - 1];
    int fd = search->file_count++ < MAX_FILES
                 ? jl_root_open(search->process->root, path, JL_FOLLOW_LAST_LINK, &status)
                 : -1;
    if (fd < 0)
        return false;
    /* Files of /proc have no size, and reading some of them has effects. */
    if (status.st_size > 0 && pread(fd, magic, sizeof magic, 0) == sizeof magic &&
        !memcmp(magic, JL_WASM_MAGIC, sizeof magic) && !jl_file_bytes_load(fd, &bytes))
        consider_bytes(search, bytes, jl_nanoseconds(status.st_mtim) > search->latest_write);
    close(fd);
    return true;
}

static void add_folder(struct module_search *search, const char *path, size_t length)
{
    for (size_t i = 0; i < search->folders.count; i++)
        if (strlen(search->folders.items[i]) == length &&
            !memcmp(search->folders.items[i], path, length))
            return;
    JL_PUSH(&search->folders, jl_must_format("%.*s", (int)length, path));
}

static void try_arguments(struct module_search *search, const char *working_folder)
{
    size_t size = 0;
    char *arguments = jl_read_proc_file(search->process->pid, "cmdline", &size);
    for (size_t at = 0, count = 0; arguments && at < size && count < MAX_ARGUMENTS;
         at += strlen(arguments + at) + 1, count++) {
        const char *equals = strchr(arguments + at, '=');
        const char *name = equals ? equals + 1 : arguments + at;
        char *path =
            name[0] == '/' ? jl_must_strdup(name) : jl_must_format("%s/%s", working_folder, name);
        if (try_file(search, path))
            add_folder(search, path, (size_t)(jl_base_name(path) - 1 - path));
        free(path);
    }
    free(arguments);
}

/* The listing only suggests names. Each file is then opened within the process's root. */
static void try_folder(struct module_search *search, const char *folder)
{
    char *listed = jl_must_format("/proc/%u/root%s", search->process->pid, folder);
    DIR *entries = opendir(listed);
    free(listed);
    if (!entries)
        return;
    for (const struct dirent *entry;
         search->entry_count++ < MAX_FOLDER_ENTRIES && (entry = readdir(entries));) {
        if (!jl_ends_with(entry->d_name, ".wasm"))
            continue;
        char *path = jl_must_format("%s/%s", folder, entry->d_name);
        try_file(search, path);
        free(path);
    }
    closedir(entries);
}

static void search_files(struct module_search *search)
{
    char working_folder[PATH_MAX], *link = jl_must_format("/proc/%u/cwd", search->process->pid);
    ssize_t length = readlink(link, working_folder, sizeof working_folder - 1);
    free(link);
    if (length <= 0)
        return;
    working_folder[length] = '\0';
    add_folder(search, working_folder, (size_t)length);
    try_arguments(search, working_folder);
    bool is_named = search->match.bytes != NULL;
    for (size_t i = 0; i < search->folders.count; i++) {
        if (!is_named)
            try_folder(search, search->folders.items[i]);
        free(search->folders.items[i]);
    }
    JL_ARRAY_FREE(&search->folders);
}

size_t jl_add_module_file(struct jl_jit_object *object, const struct jl_identity *process,
                          const struct jl_host *host, uint64_t loaded_by)
{
    struct module_search search = {object, process,
                                   loaded_by + host->unix_time_offset + host->unix_time_slack};
    struct jl_wasm_file file = {0};
    size_t size = 0;
    search_files(&search);
    if (!search.match.bytes)
        return 0;
    if (!search.is_ambiguous && jl_wasm_file_parse(&file, search.match.bytes, search.match.size))
        size = jl_jit_object_add_module(object, &file);
    jl_wasm_file_deinit(&file);
    jl_file_bytes_deinit(&search.match);
    return size;
}
