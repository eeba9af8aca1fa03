/* The files of viewer/, as embedded by cmake/command/viewer.cmake. */
#ifndef JL_WEB_ASSETS_H
#define JL_WEB_ASSETS_H

struct jl_asset {
    const char *name; /* NULL ends the list */
    const char *text;
};

extern const struct jl_asset jl_assets[];

#endif
