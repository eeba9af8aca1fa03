/* Where separate debug files are looked for. An image copies this, and borrows what it points to.
 */
#ifndef JL_SYMBOLS_DEBUG_SEARCH_H
#define JL_SYMBOLS_DEBUG_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

struct jl_debug_search {
    const char *const *directories; /* the user's own, tried first */
    size_t directory_count;
    /* Opens an absolute path as the image's process sees it; -1 if it cannot. May be NULL. */
    int (*open_in_root)(void *context, const char *path);
    void *context;
    bool is_offline;          /* do not ask the servers in DEBUGINFOD_URLS */
    bool copies_recent_files; /* since they may be written over while the image lasts */
};

#endif
