#include "capture/perf_data/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "support/must.h"

static const char *scratch_directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
}

static bool scratch_failed(struct jl_error *error)
{
    return JL_FAIL(error, "%s: cannot keep a scratch file there: %s; set TMPDIR to another place",
                   scratch_directory(), strerror(errno));
}

int jl_scratch_open(struct jl_error *error)
{
    char *path = jl_must_format("%s/jitlens-XXXXXX", scratch_directory());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        scratch_failed(error);
    else
        unlink(path);
    free(path);
    return fd;
}

bool jl_scratch_write(int fd, const void *bytes, size_t size, uint64_t offset,
                      struct jl_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return scratch_failed(error);
        done += (size_t)count;
    }
    return true;
}

bool jl_scratch_read(int fd, void *bytes, size_t size, uint64_t offset, struct jl_error *error)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size || scratch_failed(error);
}
