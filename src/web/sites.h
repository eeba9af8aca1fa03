/*
 * What 'jitlens view' serves. A request picks among the profile's rows and never names a file to
 * open; views/sources.h and views/annotation.h decide whether a row's file may be read.
 */
#ifndef JL_WEB_SITES_H
#define JL_WEB_SITES_H

#include "views/annotation.h"
#include "views/sources.h"
#include "web/server.h"

/* The context of both sites. */
struct jl_served {
    const struct jl_profile *profile; /* NULL for a comparison, which has only its page */
    struct jl_sources *sources;
    struct jl_disassembler *disassembler;
    struct jl_buffer document; /* the page, or the profile in the Firefox Profiler's format */
};

/* The page, and the details that it asks for. */
void jl_answer_viewer(void *context, const struct jl_request *request, struct jl_reply *reply);

/* profile.json, and the Firefox Profiler's requests for source and assembly. */
void jl_answer_firefox(void *context, const struct jl_request *request, struct jl_reply *reply);

/* The address, which the caller frees, at which a Firefox Profiler opens a server's profile. */
char *jl_firefox_url(const char *profiler, const char *base);

#endif
