#include "support/file_bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/must.h"

enum {
    MAX_READ = 64 * 1024
};

/* Files are loaded, read and freed by one thread, so a fault never finds this half changed. */
static JL_ARRAY(struct jl_file_bytes) mapped_files;
static struct sigaction earlier_action;
static uintptr_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t address = (uintptr_t)info->si_addr;
    for (size_t i = 0; i < mapped_files.count; i++) {
        const struct jl_file_bytes *file = &mapped_files.items[i];
        if (address - (uintptr_t)file->bytes < file->size &&
            mmap((void *)(address & -page_size), page_size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void guard(const struct jl_file_bytes *file)
{
    if (!mapped_files.count) {
        page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
        struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
    }
    JL_PUSH(&mapped_files, *file);
}

static void stop_guarding(const struct jl_file_bytes *file)
{
    for (size_t i = 0; i < mapped_files.count; i++)
        if (mapped_files.items[i].bytes == file->bytes)
            mapped_files.items[i] = mapped_files.items[--mapped_files.count];
    if (!mapped_files.count) {
        sigaction(SIGBUS, &earlier_action, NULL);
        JL_ARRAY_FREE(&mapped_files);
    }
}

const char *jl_file_bytes_load(int fd, struct jl_file_bytes *file)
{
    struct stat status;
    if (fstat(fd, &status))
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    size_t size = (size_t)status.st_size;
    if (size > MAX_READ) {
        void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
        if (bytes == MAP_FAILED)
            return strerror(errno);
        *file = (struct jl_file_bytes){bytes, size, .is_mapped = true};
        guard(file);
        return NULL;
    }
    unsigned char *bytes = jl_must_alloc(size + 1, 1);
    ssize_t got = pread(fd, bytes, size, 0);
    if (got < 0) {
        const char *cause = strerror(errno);
        free(bytes);
        return cause;
    }
    *file = (struct jl_file_bytes){bytes, (size_t)got};
    return NULL;
}

void jl_file_bytes_deinit(struct jl_file_bytes *file)
{
    if (file->is_mapped) {
        stop_guarding(file);
        munmap(file->bytes, file->size);
    } else {
        free(file->bytes);
    }
    *file = (struct jl_file_bytes){0};
}

/* A page that was written is a private copy, which the page map shows as not the file's. */
static void release_pages_of(const struct jl_file_bytes *file, int page_map)
{
    const uint64_t is_in_use = UINT64_C(3) << 62, is_the_files = UINT64_C(1) << 61;
    size_t count = (file->size + page_size - 1) / page_size;
    uint64_t *pages = jl_must_alloc(count, sizeof *pages);
    off_t offset = (off_t)((uintptr_t)file->bytes / page_size * sizeof *pages);
    bool is_read =
        pread(page_map, pages, count * sizeof *pages, offset) == (ssize_t)(count * sizeof *pages);
    for (size_t first = 0, end; is_read && first < count; first = end + 1) {
        for (end = first; end < count && (!(pages[end] & is_in_use) || pages[end] & is_the_files);)
            end++;
        madvise(file->bytes + first * page_size, (end - first) * page_size, MADV_DONTNEED);
    }
    free(pages);
}

void jl_file_bytes_release_pages(void)
{
    int page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (page_map < 0)
        return;
    for (size_t i = 0; i < mapped_files.count; i++)
        release_pages_of(&mapped_files.items[i], page_map);
    close(page_map);
}
