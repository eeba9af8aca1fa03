/* The client library is loaded on first use: it brings in curl and TLS, which slow every start. */
#include "symbols/debug_file.h"

#ifdef JL_HAVE_DEBUGINFOD

#include <elfutils/debuginfod.h>

#include "base/text.h"
#include "support/plugin.h"

static struct {
    bool is_loaded;
    debuginfod_client *client;
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_set_progressfn) *set_progress;
    __typeof__(debuginfod_find_debuginfo) *find;
    const char *wanted_for;
} debuginfod;

static int show_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    (void)total;
    jl_progress("downloading debug data for %s: %ld MB", jl_base_name(debuginfod.wanted_for),
                done / 1000000);
    return 0;
}

static void load_client(void)
{
    debuginfod.is_loaded = true;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (library && jl_load_function(library, "debuginfod_begin", &debuginfod.begin) &&
        jl_load_function(library, "debuginfod_set_progressfn", &debuginfod.set_progress) &&
        jl_load_function(library, "debuginfod_find_debuginfo", &debuginfod.find))
        debuginfod.client = debuginfod.begin();
    if (debuginfod.client)
        debuginfod.set_progress(debuginfod.client, show_progress);
    else
        jl_warn("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 could not be loaded");
}

int jl_download_debug_file(struct jl_piece build_id, const char *wanted_for)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return -1;
    if (!debuginfod.is_loaded)
        load_client();
    if (!debuginfod.client)
        return -1;
    debuginfod.wanted_for = wanted_for;
    int fd = debuginfod.find(debuginfod.client, build_id.bytes, (int)build_id.size, NULL);
    jl_progress_clear();
    return JL_MAX(fd, -1);
}

#else

int jl_download_debug_file(struct jl_piece build_id, const char *wanted_for)
{
    (void)build_id;
    (void)wanted_for;
    return -1;
}

#endif
