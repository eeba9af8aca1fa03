#include "continuous/periods.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "continuous/folder.h"
#include "store/store.h"
#include "support/must.h"

#define EXTENSION ".jitlens"
#define DIGITS "[0-9][0-9]"
#define STAMP_PATTERN "-" DIGITS DIGITS DIGITS DIGITS "T" DIGITS DIGITS DIGITS "Z" EXTENSION

char *jl_period_stem(const char *output)
{
    struct stat status;
    bool has_slash = jl_ends_with(output, "/");
    if (has_slash || (stat(output, &status) == 0 && S_ISDIR(status.st_mode)))
        return jl_must_format("%s%sprofile", output, has_slash ? "" : "/");
    char *stem = jl_must_strdup(output);
    if (jl_ends_with(stem, EXTENSION))
        stem[strlen(stem) - strlen(EXTENSION)] = '\0';
    return stem;
}

char *jl_period_path(const char *stem, time_t start)
{
    for (;; start++) {
        char stamp[32];
        struct tm calendar;
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&start, &calendar));
        char *path = jl_must_format("%s-%s" EXTENSION, stem, stamp);
        struct stat status;
        if (lstat(path, &status) != 0)
            return path;
        free(path);
    }
}

void jl_periods_trim(const char *stem, size_t keep, const char *newest)
{
    struct jl_file_list files = jl_list_files(stem, STAMP_PATTERN);
    for (size_t i = 0, left = files.count; i < files.count && left > keep; i++) {
        if (strcmp(files.items[i].path, newest) == 0)
            continue;
        jl_store_remove(files.items[i].path);
        left--;
    }
    jl_file_list_deinit(&files);
}
