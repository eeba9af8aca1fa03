#include "continuous/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/text.h"
#include "support/must.h"

static int compare_paths(const void *left, const void *right)
{
    const struct jl_listed_file *a = left, *b = right;
    return strcmp(a->path, b->path);
}

struct jl_file_list jl_list_files(const char *prefix, const char *pattern)
{
    struct jl_file_list files = {0};
    const char *start = jl_base_name(prefix);
    char *folder_path = jl_must_format("%.*s.", (int)(start - prefix), prefix);
    DIR *folder = opendir(folder_path);
    free(folder_path);
    if (!folder)
        return files;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!jl_starts_with(entry->d_name, start))
            continue;
        const char *rest = entry->d_name + strlen(start);
        struct stat status;
        if (fnmatch(pattern, rest, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            JL_PUSH(&files, (struct jl_listed_file){jl_must_format("%s%s", prefix, rest),
                                                    (uint64_t)status.st_size});
    }
    closedir(folder);
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, compare_paths);
    return files;
}

void jl_file_list_deinit(struct jl_file_list *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    JL_ARRAY_FREE(files);
}
