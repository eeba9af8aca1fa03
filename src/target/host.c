#include "target/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_WARNINGS = 24,
    TRIES_BEFORE_SLEEP = 1000
};

/* Most holds end sooner than a sleeping thread could be woken. */
void jl_host_wait_for_lock(pthread_mutex_t *lock)
{
    for (unsigned i = 0; i < TRIES_BEFORE_SLEEP; i++)
        if (pthread_mutex_trylock(lock) == 0)
            return;
    pthread_mutex_lock(lock);
}

uint64_t jl_host_now(const struct jl_host *host)
{
    return host->playback ? jl_playback_now(host->playback) : jl_now();
}

void jl_host_warn(struct jl_host *host, const char *format, ...)
{
    char text[1024] = "there were more warnings than are shown";
    if (host->warnings.count < MAX_WARNINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    for (size_t i = 0; i < host->warnings.count; i++) {
        if (strcmp(host->warnings.items[i], text) == 0)
            return;
    }
    JL_PUSH(&host->warnings, jl_must_strdup(text));
}

void jl_host_forget_warnings(struct jl_host *host)
{
    for (size_t i = 0; i < host->warnings.count; i++)
        free(host->warnings.items[i]);
    JL_ARRAY_FREE(&host->warnings);
}

void jl_host_deinit(struct jl_host *host)
{
    jl_host_forget_warnings(host);
    JL_ARRAY_FREE(&host->roots);
    free(host->matches);
}
