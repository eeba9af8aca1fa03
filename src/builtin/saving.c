#include "builtin/saving.h"

#if JL_HAS_PROFILER

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/file.h"
#include "profile/export.h"

/* Returns an errno value, or 0. The sink is too large for a small thread's stack. */
static int export_own_profile(const struct jitlens_profiler *profiler, enum jitlens_format format,
                              jl_sink_writer *take, void *context)
{
    struct jl_export_options options = {0};
    const struct jl_profile *profile = jl_profiler_result(profiler, &options.by_weight);
    struct jl_sink *sink = malloc(sizeof *sink);
    if (!sink)
        return ENOMEM;
    jl_sink_init(sink, take, context);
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

struct profile_file {
    int descriptor;
    bool is_plain;
    uint64_t size;
};

static int write_to_profile_file(void *context, const void *bytes, size_t size)
{
    struct profile_file *file = context;
    uint64_t limit;
    file->size += size;
    if (file->is_plain && jl_file_size_limit(&limit) && file->size > limit)
        return EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t written =
            jl_write_quietly(file->descriptor, (const char *)bytes + done, size - done);
        if (written <= 0)
            return written ? errno : EIO;
        done += (size_t)written;
    }
    return 0;
}

enum jitlens_status jl_profile_file_write(const struct jitlens_profiler *profiler,
                                          enum jitlens_format format, int descriptor,
                                          const char *name)
{
    struct stat status;
    struct profile_file file = {descriptor,
                                fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)};
#ifdef F_SETNOSIGPIPE
    fcntl(descriptor, F_SETNOSIGPIPE, 1); /* on these systems it would go to the process */
#endif
    int error = file.is_plain && ftruncate(descriptor, 0) != 0
                    ? errno
                    : export_own_profile(profiler, format, write_to_profile_file, &file);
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
    status = status_of_export(export_own_profile(profiler, format, take, context),
                              "the profile through its callback");
    jl_host_state_restore(host);
    return status;
}

#endif
