#include "agent/dump_file.h"

#ifndef JITLENS_NO_JITDUMP

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/array.h"
#include "base/os.h"

enum {
    MAX_DUMP_DIRECTORIES = 8
};

/*
 * A marker outlives its agent: a profiler that attaches later needs it, and each new mapping makes
 * one that is already watching read the file over again.
 */
static struct dump_marker {
    void *address;
    pid_t pid;
    dev_t device;
    ino_t inode;
} dump_markers[8];
static size_t dump_markers_made;

static void drop_dump_marker(struct dump_marker *marker)
{
    if (marker->address)
        munmap(marker->address, sizeof(struct jl_jitdump_header));
    *marker = (struct dump_marker){0};
}

void jl_dump_file_drop_inherited_markers(void)
{
    for (size_t i = 0; i < JL_COUNT_OF(dump_markers); i++) {
        if (dump_markers[i].pid != getpid())
            drop_dump_marker(&dump_markers[i]);
    }
}

static enum jitlens_status map_dump_marker(const struct jl_file *file)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return jl_refuse_for_errno("examine", file->path);
    for (size_t i = 0; i < JL_COUNT_OF(dump_markers); i++) {
        const struct dump_marker *marker = &dump_markers[i];
        if (marker->address && marker->device == status.st_dev && marker->inode == status.st_ino)
            return JITLENS_OK;
    }
    void *address = mmap(NULL, sizeof(struct jl_jitdump_header), PROT_READ | PROT_EXEC, MAP_PRIVATE,
                         file->descriptor, 0);
    if (address == MAP_FAILED && (errno == EPERM || errno == EACCES))
        return jl_refuse(JITLENS_SYSTEM_ERROR,
                         "cannot map %.200s as executable, which is how profilers find it: set "
                         "JITLENS_DIR to a directory that is not mounted noexec",
                         file->path);
    if (address == MAP_FAILED)
        return jl_refuse_for_errno("map", file->path);
    struct dump_marker *oldest = &dump_markers[dump_markers_made++ % JL_COUNT_OF(dump_markers)];
    drop_dump_marker(oldest);
    *oldest = (struct dump_marker){address, getpid(), status.st_dev, status.st_ino};
    return JITLENS_OK;
}

uint64_t jl_dump_file_time(const struct jl_dump_file *dump)
{
#if JL_HOST_HAS_TSC
    if (dump->header.flags & JL_JITDUMP_FLAG_TSC)
        return jl_host_read_tsc();
#endif
    (void)dump;
    return jl_os_dump_time();
}

static void make_dump_header(struct jl_dump_file *dump)
{
    struct jl_process_start start;
    uint64_t identity = jl_os_process_start(&start) ? start.identity : 0;
    dump->header = (struct jl_jitdump_header){
        .magic = JL_JITDUMP_MAGIC,
        .version = JL_JITDUMP_VERSION,
        .size = sizeof dump->header,
        .elf_machine = JL_ELF_HOST_MACHINE,
        .padding = (uint32_t)(identity ^ identity >> 32 ^ JL_JITDUMP_EXTRAS_MAGIC),
        .pid = (uint32_t)getpid(),
        .flags = dump->wants_tsc ? JL_JITDUMP_FLAG_TSC : 0,
    };
    dump->header.time = jl_dump_file_time(dump);
}

/* Takes the file's header if it is this library's, and this process's. */
static bool adopt_dump_header(struct jl_dump_file *dump)
{
    struct jl_jitdump_header found;
    if (!jl_file_read(dump->file.descriptor, 0, &found, sizeof found) ||
        memcmp(&found, &dump->header, offsetof(struct jl_jitdump_header, time)) != 0)
        return false;
    dump->header = found;
    return true;
}

/* An empty file is another copy's for a moment, or a buffering engine's for a long time. */
static bool join_dump(struct jl_dump_file *dump)
{
    for (int pauses = 0; !jl_file_size(&dump->file) && pauses < JL_FILE_MAX_PAUSES; pauses++)
        jl_file_pause();
    return adopt_dump_header(dump);
}

static enum jitlens_status make_private_directory(const char *path)
{
    struct stat status;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return jl_refuse_for_errno("make the directory", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return jl_refuse(JITLENS_UNSAFE_FILE, "will not write in %.280s: it is not our directory",
                         path);
    return JITLENS_OK;
}

static const char *dump_directory(const struct jl_dump_file *dump)
{
    return dump->directory ? dump->directory : "/tmp";
}

/* perf wants exactly this name, so beside another engine only the directory can differ. */
static enum jitlens_status choose_dump_path(struct jl_dump_file *dump, unsigned attempt)
{
    const char *directory = dump_directory(dump);
    char folder[48] = "", name[32], *path = dump->file.path;
    if (attempt)
        snprintf(folder, sizeof folder, "/jitlens-%ld-%u", (long)getpid(), attempt);
    snprintf(name, sizeof name, "/jit-%ld.dump", (long)getpid());
    size_t longest = jl_os.longest_dump_path ? jl_os.longest_dump_path : sizeof dump->file.path - 1;
    if (strlen(directory) + strlen(folder) + strlen(name) > longest)
        return jl_refuse(JITLENS_INVALID, "the jitdump's path would be over %zu bytes, in %.280s",
                         longest, directory);

    char *end = stpcpy(stpcpy(path, directory), folder);
    enum jitlens_status status = attempt ? make_private_directory(path) : JITLENS_OK;
    stpcpy(end, name);
    return status;
}

static enum jitlens_status begin_dump(struct jl_dump_file *dump, bool is_new)
{
    enum jitlens_status status = JITLENS_OK;
    struct jl_jitdump_header header = dump->header;
    if (is_new)
        status = jl_file_append(&dump->file, &header, sizeof header);
    if (!status && jl_os.dump_discovery == JL_DUMP_BY_MAPPING)
        status = map_dump_marker(&dump->file);
    if (status && is_new)
        unlink(dump->file.path);
    if (status)
        jl_file_close(&dump->file);
    else
        dump->size = jl_file_size(&dump->file);
    return status;
}

static enum jitlens_status open_dump_in_directory(struct jl_dump_file *dump, bool *is_new)
{
    make_dump_header(dump);
    for (unsigned attempt = 0; attempt < MAX_DUMP_DIRECTORIES; attempt++) {
        enum jitlens_status status = choose_dump_path(dump, attempt);
        if (!status)
            status = jl_file_open(&dump->file, is_new);
        if (status)
            return status;
        if (*is_new || join_dump(dump))
            return begin_dump(dump, *is_new);
        jl_file_close(&dump->file);
    }
    return jl_refuse(JITLENS_BUSY, "others have taken every name for a jitdump in %.280s",
                     dump_directory(dump));
}

enum jitlens_status jl_dump_file_open(struct jl_dump_file *dump, bool *is_new)
{
    jl_dump_file_drop_inherited_markers();
    enum jitlens_status status = open_dump_in_directory(dump, is_new);
    if (!status || !dump->may_fall_back || !dump->directory)
        return status;
    free(dump->directory);
    dump->directory = NULL;
    return open_dump_in_directory(dump, is_new);
}

/* Most engines open their dump by truncating whatever has its name. */
enum jitlens_status jl_dump_file_reclaim(struct jl_dump_file *dump)
{
    bool is_new;
    if (dump->file.descriptor >= 0 && adopt_dump_header(dump))
        return JITLENS_OK;
    jl_file_close(&dump->file);
    return jl_dump_file_open(dump, &is_new);
}

#endif
