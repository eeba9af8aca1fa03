#include "builtin/saving.h"

#if JL_HAS_PROFILER

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/file.h"
#include "profile/export.h"

/* Returns an errno value, or 0. The sink is too large for a small thread's stack. */
static int export_own_profile(const struct jitlens_profiler *profiler, enum jitlens_format format,
                              jl_sink_writer *take, void *context, int descriptor)
{
    const struct jl_profile *profile = profiler->recorder.profile;
    struct jl_export_options options = {.by_weight = profiler->has_hand_samples};
    struct jl_sink *sink = malloc(sizeof *sink);
    if (!sink)
        return ENOMEM;
    if (take)
        jl_sink_init(sink, take, context);
    else
        jl_sink_init_fd(sink, descriptor);
    (format == JITLENS_FORMAT_FOLDED ? jl_export_folded : jl_export_firefox)(profile, &options,
                                                                             sink);
    /* The format has nowhere else to say so. */
    if (format == JITLENS_FORMAT_FOLDED && profile->facts.lost)
        jl_sink_format(sink, "jitlens;[lost samples] %" PRIu64 "\n", profile->facts.lost);
    jl_sink_flush(sink);
    int error = sink->error;
    free(sink);
    return error;
}

static enum jitlens_status status_of_export(int error, const char *name)
{
    errno = error;
    if (error == ENOMEM)
        return jl_refuse_for_memory();
    return error ? jl_refuse_for_errno("write", name) : JITLENS_OK;
}

int jl_profile_file_open(const char *path)
{
    int descriptor;
    do
        descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    while (descriptor < 0 && errno == EINTR);
    return jl_move_above_standard_streams(descriptor);
}

/* A closed pipe, or a limit on file sizes, raises a signal that would end the host. */
static int export_with_signals_held(const struct jitlens_profiler *profiler,
                                    enum jitlens_format format, int descriptor)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
#ifdef F_SETNOSIGPIPE
    fcntl(descriptor, F_SETNOSIGPIPE, 1);
#endif
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    int error = export_own_profile(profiler, format, NULL, NULL, descriptor);
    int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
    if ((error == EPIPE || error == EFBIG) && sigpending(&signals) == 0 &&
        sigismember(&signals, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigwait(&signals, &raised);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

enum jitlens_status jl_profile_file_write(const struct jitlens_profiler *profiler,
                                          enum jitlens_format format, int descriptor,
                                          const char *name)
{
    struct stat status;
    bool is_plain = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    int error = is_plain && ftruncate(descriptor, 0) != 0
                    ? errno
                    : export_with_signals_held(profiler, format, descriptor);
    if (close(descriptor) != 0 && !error && errno != EINTR)
        error = errno;
    return status_of_export(error, name);
}

static enum jitlens_status stop_for_writing(struct jitlens_profiler *profiler,
                                            enum jitlens_format format, bool has_destination)
{
    if (format != JITLENS_FORMAT_FIREFOX && format != JITLENS_FORMAT_FOLDED)
        return jl_refuse(JITLENS_UNSUPPORTED, "this version of libjitlens has no format %d",
                         (int)format);
    if (!has_destination)
        return jl_refuse(JITLENS_INVALID, "the profile's path or callback is NULL");
    return jitlens_profiler_stop(profiler);
}

enum jitlens_status jitlens_profiler_save(struct jitlens_profiler *profiler,
                                          enum jitlens_format format, const char *path)
{
    enum jitlens_status status = stop_for_writing(profiler, format, path != NULL);
    if (status)
        return status;
    struct jl_host_state host = jl_host_state_save();
    int descriptor = jl_profile_file_open(path);
    status = descriptor < 0 ? jl_refuse_for_errno("open", path)
                            : jl_profile_file_write(profiler, format, descriptor, path);
    jl_host_state_restore(host);
    return status;
}

enum jitlens_status
jitlens_profiler_write(struct jitlens_profiler *profiler, enum jitlens_format format,
                       int (*take)(void *context, const void *bytes, size_t size), void *context)
{
    enum jitlens_status status = stop_for_writing(profiler, format, take != NULL);
    if (status)
        return status;
    struct jl_host_state host = jl_host_state_save();
    status = status_of_export(export_own_profile(profiler, format, take, context, -1),
                              "the profile through its callback");
    jl_host_state_restore(host);
    return status;
}

#endif
