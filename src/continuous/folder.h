/* Finding the files that a continuous recording has left in a folder. */
#ifndef JL_CONTINUOUS_FOLDER_H
#define JL_CONTINUOUS_FOLDER_H

#include <stddef.h>
#include <stdint.h>

struct jl_file_list {
    struct jl_listed_file {
        char *path;
        uint64_t size;
    } * items;
    size_t count, capacity;
};

/* The regular files whose paths are prefix and then a match of a shell pattern, sorted. */
struct jl_file_list jl_list_files(const char *prefix, const char *pattern);
void jl_file_list_deinit(struct jl_file_list *files);

#endif
