/* The URLs in and of source maps. The caller frees each result. */
#ifndef JL_SOURCE_MAPS_URLS_H
#define JL_SOURCE_MAPS_URLS_H

#include <stdbool.h>

bool jl_url_is_data(const char *url);

/* What a "data:" URL holds, up to any NUL in it; or NULL if it is malformed. */
char *jl_url_data(const char *url);

/*
 * The path that a URL means in a file at the path `base`. One with a host, or with another scheme
 * than "file:", is given back as it is.
 */
char *jl_url_resolve(const char *base, const char *url);

/* Whether that gave a path from the root. */
bool jl_is_absolute_path(const char *text);

#endif
