#include "support/recent_file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_AGE_SECONDS = 24 * 60 * 60,
    MAX_COPY_SIZE = 16 << 20,
};

bool jl_copy_recent_file(int fd, struct jl_file_bytes *copy)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_COPY_SIZE ||
        status.st_mtime < time(NULL) - MAX_AGE_SECONDS)
        return false;
    size_t size = (size_t)status.st_size;
    unsigned char *bytes = malloc(size + 1);
    if (!bytes || pread(fd, bytes, size, 0) != status.st_size) {
        free(bytes);
        return false;
    }
    *copy = (struct jl_file_bytes){bytes, size};
    return true;
}
