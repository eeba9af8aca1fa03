#include "target/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "support/must.h"

struct root_identity {
    uint64_t mount_namespace, device, inode;
};

struct jl_root {
    struct jl_host *host;
    struct root_identity identity;
    int directory_fd;
    int namespace_fd; /* when the last holder of a namespace goes, its mounts are taken apart */
    size_t references;
};

static bool identify_root(const char *process, struct root_identity *identity)
{
    char path[64];
    struct stat mounts, directory;
    snprintf(path, sizeof path, "/proc/%s/ns/mnt", process);
    if (stat(path, &mounts) != 0)
        return false;
    snprintf(path, sizeof path, "/proc/%s/root", process);
    if (stat(path, &directory) != 0)
        return false;
    *identity = (struct root_identity){mounts.st_ino, directory.st_dev, directory.st_ino};
    return true;
}

static bool is_own_root(const struct root_identity *identity)
{
    static struct root_identity own;
    return (own.inode || identify_root("self", &own)) && memcmp(identity, &own, sizeof own) == 0;
}

bool jl_root_of_process(struct jl_host *host, uint32_t pid, struct jl_root **root)
{
    char process[16], path[64];
    struct root_identity identity;
    snprintf(process, sizeof process, "%u", pid);
    if (!identify_root(process, &identity))
        return false;
    *root = NULL;
    if (is_own_root(&identity))
        return true;
    for (size_t i = 0; i < host->roots.count; i++) {
        if (memcmp(&host->roots.items[i]->identity, &identity, sizeof identity) == 0) {
            *root = jl_root_retain(host->roots.items[i]);
            return true;
        }
    }
    struct jl_root found = {.host = host, .identity = identity, .references = 1};
    snprintf(path, sizeof path, "/proc/%u/root", pid);
    found.directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (found.directory_fd < 0)
        return false;
    snprintf(path, sizeof path, "/proc/%u/ns/mnt", pid);
    found.namespace_fd = open(path, O_RDONLY | O_CLOEXEC);
    *root = jl_must_copy(&found, sizeof found);
    JL_PUSH(&host->roots, *root);
    return true;
}

struct jl_root *jl_root_retain(struct jl_root *root)
{
    if (root)
        root->references++;
    return root;
}

void jl_root_release(struct jl_root *root)
{
    if (!root || --root->references)
        return;
    struct jl_host *host = root->host;
    for (size_t i = 0; i < host->roots.count; i++) {
        if (host->roots.items[i] == root)
            host->roots.items[i] = host->roots.items[--host->roots.count];
    }
    close(root->directory_fd);
    if (root->namespace_fd >= 0)
        close(root->namespace_fd);
    free(root);
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
}

/* For kernels without openat2: a name at a time, through no symbolic link and no "..". */
static int resolve_without_links(int directory_fd, const char *path, int flags)
{
    char *names = jl_must_strdup(path), *rest;
    int fd = fcntl(directory_fd, F_DUPFD_CLOEXEC, 0);
    for (char *name = strtok_r(names, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        errno = EXDEV;
        int next = strcmp(name, "..") == 0 ? -1 : openat(fd, name, flags | O_NOFOLLOW);
        close_keeping_errno(fd);
        fd = next;
    }
    free(names);
    return fd;
}

/* O_PATH finds a file without opening it, so a FIFO cannot block and a device cannot act. */
static int resolve(const struct jl_root *root, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (!root)
        return open(path, flags);
    struct open_how how = {.flags = (uint64_t)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root->directory_fd, path, &how, sizeof how);
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return resolve_without_links(root->directory_fd, path, flags);
    return fd;
}

int jl_reopen(int fd, int flags)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int jl_root_open(const struct jl_root *root, const char *path, enum jl_last_link last_link,
                 struct stat *status)
{
    int flags = last_link == JL_REFUSE_LAST_LINK ? O_NOFOLLOW : 0;
    int handle = resolve(root, path, flags);
    if (handle < 0)
        return -1;
    int fd = -1;
    errno = EINVAL;
    if (fstat(handle, status) == 0 && S_ISREG(status->st_mode))
        fd = jl_reopen(handle, O_RDONLY);
    if (fd < 0 && errno == ENOENT && !root) /* an import where /proc is not mounted */
        fd = open(path, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close_keeping_errno(handle);
    return fd;
}

/* For the *at calls only. */
static int open_directory(const struct jl_root *root, const char *path)
{
    return resolve(root, path, O_DIRECTORY);
}

int jl_root_open_socket(const struct jl_root *root, const char *path)
{
    struct stat status;
    int handle = resolve(root, path, O_NOFOLLOW);
    if (handle < 0 || (fstat(handle, &status) == 0 && S_ISSOCK(status.st_mode)))
        return handle;
    close(handle);
    errno = EINVAL;
    return -1;
}

void jl_root_remove(const struct jl_root *root, const char *path, const struct stat *status)
{
    const char *name = jl_base_name(path);
    char *parent = jl_must_format("%.*s.", (int)(name - path), path);
    int directory_fd = open_directory(root, parent);
    free(parent);
    if (directory_fd < 0)
        return;
    struct stat now;
    if (fstatat(directory_fd, name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        now.st_dev == status->st_dev && now.st_ino == status->st_ino)
        unlinkat(directory_fd, name, 0);
    close(directory_fd);
}
