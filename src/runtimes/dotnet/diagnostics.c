#include "runtimes/dotnet/diagnostics.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/dotnet/version.h"
#include "support/must.h"
#include "support/remote_memory.h"

enum {
    PROCESS_COMMANDS = 4,
    ENABLE_PERF_MAP = 5,
    DISABLE_PERF_MAP = 6,
    MAP_AND_DUMP = 1, /* only the dump names precompiled code */
    ANSWER_OK = 0,
    MAX_WAIT_SECONDS = 10,
};

/* The same in both directions. A command with no argument leaves out the last member. */
struct message {
    char magic[14];
    uint16_t size;
    uint8_t command_set, command;
    uint16_t reserved;
    uint32_t argument;
};

enum {
    MAP,
    DUMP,
    IMAGE_LIST, /* up to .NET 8 */
    FILE_KINDS
};

struct open_files {
    JL_ARRAY(unsigned long) sockets; /* by inode */
    struct jit_file {
        char *path; /* NULL if it is not open */
        struct stat status;
    } written[FILE_KINDS];
};

static void free_open_files(struct open_files *files)
{
    free(files->sockets.items);
    for (size_t kind = 0; kind < FILE_KINDS; kind++)
        free(files->written[kind].path);
}

static void note_open_file(struct open_files *files, const struct jl_identity *identity,
                           int folder_fd, const char *number)
{
    static const struct {
        const char *stem, *extension;
    } names[] = {
        [MAP] = {"perf", "map"}, [DUMP] = {"jit", "dump"}, [IMAGE_LIST] = {"perfinfo", "map"}};
    char path[PATH_MAX];
    ssize_t length = readlinkat(folder_fd, number, path, sizeof path - 1);
    path[JL_MAX(length, 0)] = '\0';
    if (jl_starts_with(path, "socket:["))
        JL_PUSH(&files->sockets, strtoul(strchr(path, '[') + 1, NULL, 10));
    for (size_t kind = 0; kind < FILE_KINDS; kind++) {
        struct jit_file *file = &files->written[kind];
        char name[32];
        snprintf(name, sizeof name, "%s-%u.%s", names[kind].stem, identity->own_pid,
                 names[kind].extension);
        /* .NET 8 never closes a dump, so a deleted one is that of an earlier recording. */
        if (jl_starts_with(jl_base_name(path), name) && !file->path &&
            fstatat(folder_fd, number, &file->status, 0) == 0 &&
            (kind != DUMP || file->status.st_nlink))
            file->path = jl_must_strdup(path);
    }
}

static struct open_files list_open_files(const struct jl_identity *identity)
{
    struct open_files files = {0};
    char path[40];
    snprintf(path, sizeof path, "/proc/%u/fd", identity->pid);
    DIR *folder = opendir(path);
    if (!folder)
        return files;
    for (const struct dirent *entry; (entry = readdir(folder));)
        note_open_file(&files, identity, dirfd(folder), entry->d_name);
    closedir(folder);
    return files;
}

/* Its name depends on the process's TMPDIR and clock, so the kernel is asked. The caller frees it.
 */
static char *find_socket(const struct jl_identity *identity, const struct open_files *files)
{
    enum {
        FIELDS_BEFORE_INODE = 6
    };
    char path[40], *line = NULL, *found = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%u/net/unix", identity->pid);
    FILE *list = fopen(path, "re");
    if (!list)
        return NULL;
    while (!found && getline(&line, &capacity, list) > 0) {
        char *rest = line;
        for (int i = 0; i < FIELDS_BEFORE_INODE; i++) {
            rest += strcspn(rest, " ");
            rest += strspn(rest, " ");
        }
        unsigned long inode = strtoul(rest, &rest, 10);
        rest[strcspn(rest, "\n")] = '\0';
        if (!jl_starts_with(rest, " /") ||
            !jl_starts_with(jl_base_name(rest), "dotnet-diagnostic-"))
            continue;
        for (size_t i = 0; i < files->sockets.count && !found; i++)
            found = files->sockets.items[i] == inode ? jl_must_strdup(rest + 1) : NULL;
    }
    free(line);
    fclose(list);
    return found;
}

/* The target chooses what is at the path, so nothing is sent unless it is itself listening there.
 */
static bool connect_to(int fd, const struct jl_identity *identity, const char *path,
                       struct jl_error *error)
{
    struct timeval patience = {.tv_sec = MAX_WAIT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    int handle = jl_root_open_socket(identity->root, path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    bool is_connected =
        handle >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    if (!is_connected)
        jl_error_set(error, "%s: %s", path,
                     errno == EINVAL ? "it is not a socket" : strerror(errno));
    if (handle >= 0)
        close(handle);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return is_connected && ((getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                             (uint32_t)peer.pid == identity->pid) ||
                            JL_FAIL(error, "%s belongs to another process", path));
}

enum answer {
    DONE,
    REFUSED,
    UNANSWERED /* it may yet be done */
};

static enum answer exchange(int fd, uint8_t command, struct jl_error *error)
{
    struct message message = {
        .magic = "DOTNET_IPC_V1",
        .size = command == ENABLE_PERF_MAP ? sizeof message : offsetof(struct message, argument),
        .command_set = PROCESS_COMMANDS,
        .command = command,
        .argument = MAP_AND_DUMP};
    if (send(fd, &message, message.size, MSG_NOSIGNAL) != message.size ||
        recv(fd, &message, sizeof message, MSG_WAITALL) != sizeof message) {
        jl_error_set(error, "its diagnostics socket did not answer");
        return UNANSWERED;
    }
    if (message.command == ANSWER_OK && message.argument == 0)
        return DONE;
    jl_error_set(error, "it refused with error 0x%08x (this needs .NET 8 or later)",
                 message.argument);
    return REFUSED;
}

static enum answer ask(const struct jl_identity *identity, const struct open_files *files,
                       uint8_t command, struct jl_error *error)
{
    char *path = find_socket(identity, files);
    if (!path) {
        jl_error_set(error, "it has no diagnostics socket (is DOTNET_EnableDiagnostics 0?)");
        return REFUSED;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    enum answer answer =
        connect_to(fd, identity, path, error) ? exchange(fd, command, error) : REFUSED;
    if (fd >= 0)
        close(fd);
    free(path);
    return answer;
}

#define CANNOT_ASK "cannot ask .NET in process %u to name its code: "

/* Yama can forbid that to the process's own user, whom the socket still serves. */
static bool may_read_memory(const struct jl_identity *identity)
{
    int fd = jl_remote_open(identity->pid, identity->pid);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static bool may_turn_on(const struct jl_identity *identity)
{
    struct open_files files = list_open_files(identity);
    bool is_on_already = files.written[MAP].path || files.written[DUMP].path;
    free_open_files(&files);
    if (is_on_already)
        return false;
    struct jl_dotnet_version version = jl_dotnet_version_of_process(identity);
    if (jl_dotnet_is_readable(version) && may_read_memory(identity))
        return false;
    if (!version.major)
        jl_warn(CANNOT_ASK "its version cannot be read, and some can deadlock", identity->pid);
    else if (jl_dotnet_can_deadlock(version))
        jl_warn(CANNOT_ASK JL_DOTNET_DEADLOCK_FORMAT, identity->pid, version.major, version.minor,
                version.patch);
    return version.major && !jl_dotnet_can_deadlock(version);
}

static bool turn_on(const struct jl_identity *identity)
{
    struct open_files files = list_open_files(identity);
    struct jl_error error;
    enum answer answer = ask(identity, &files, ENABLE_PERF_MAP, &error);
    if (answer != DONE)
        jl_warn(CANNOT_ASK "%s", identity->pid, error.text);
    free_open_files(&files);
    return answer != REFUSED;
}

static void turn_off(const struct jl_identity *identity)
{
    struct open_files files = list_open_files(identity);
    struct jl_error error;
    /* A process that has ended has no sockets. */
    if (files.sockets.count && ask(identity, &files, DISABLE_PERF_MAP, &error) != DONE)
        jl_warn(".NET in process %u may go on writing its perf map and jitdump: %s", identity->pid,
                error.text);
    for (size_t kind = 0; kind < FILE_KINDS; kind++) {
        if (files.written[kind].path)
            jl_root_remove(identity->root, files.written[kind].path, &files.written[kind].status);
    }
    free_open_files(&files);
}

const struct jl_live_switch jl_dotnet_live_switch = {may_turn_on, turn_on, turn_off};
