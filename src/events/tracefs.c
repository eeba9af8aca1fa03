#include "events/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/cleaner.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_FORMAT_BYTES = 4096,
    MAX_REMOVAL_TRIES = 200,
    REMOVAL_PAUSE_MICROSECONDS = 10000
};

/* Such a mount is in no folder, and goes with its descriptor. */
static int mount_privately(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), root = -1;
    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    close(context);
    return root;
}

/* Sets errno on failure. */
static int open_in_tracefs(const char *path, int flags)
{
    int root = access("/sys/kernel/tracing/events", F_OK) == 0
                   ? open("/sys/kernel/tracing", O_PATH | O_CLOEXEC)
                   : mount_privately();
    if (root < 0)
        return -1;
    int file = openat(root, path, flags | O_CLOEXEC), cause = errno;
    close(root);
    errno = cause;
    return file;
}

static bool explain(struct jl_error *error, const char *what, int cause)
{
    if (cause == EACCES || cause == EPERM)
        return JL_FAIL(error, "%s needs root, for the kernel's tracefs", what);
    return JL_FAIL(error, "%s: tracefs: %s", what, strerror(cause));
}

/* The name is "GROUP/NAME". Sets errno on failure. */
static bool read_format(const char *name, struct jl_sampled_event *event)
{
    char *path = jl_must_format("events/%s/format", name), text[MAX_FORMAT_BYTES] = "";
    int file = open_in_tracefs(path, O_RDONLY);
    free(path);
    if (file < 0)
        return false;
    (void)!read(file, text, sizeof text - 1);
    close(file);
    const char *id = strstr(text, "\nID: ");
    bool is_probe = strstr(text, " __probe_ip;") || strstr(text, " __probe_func;");
    event->trigger = is_probe ? JL_TRIGGER_PROBE : JL_TRIGGER_TRACEPOINT;
    event->type = PERF_TYPE_TRACEPOINT;
    event->config = id ? strtoull(id + strlen("\nID: "), NULL, 10) : 0;
    event->needs_kernel = true;
    errno = EINVAL;
    return id;
}

bool jl_find_tracepoint(const char *name, struct jl_sampled_event *event, struct jl_error *error)
{
    char *path = jl_must_strdup(name);
    path[strcspn(path, ":")] = '/';
    bool is_found = read_format(path, event);
    int cause = errno;
    free(path);
    if (!is_found && (cause == ENOENT || cause == ENOTDIR))
        return JL_FAIL(error, "this kernel has no tracepoint %s ('jitlens record -e list')", name);
    return is_found || explain(error, name, cause);
}

/* Returns an errno, or 0. Without O_APPEND, opening could remove everyone's probes. */
static int edit_uprobes(const char *line)
{
    int file = open_in_tracefs("uprobe_events", O_WRONLY | O_APPEND);
    if (file < 0)
        return errno;
    int cause = write(file, line, strlen(line)) < 0 ? errno : 0;
    close(file);
    return cause;
}

/* The kernel may still be closing the perf events of a recorder that was killed. */
static void remove_probe(const void *probe)
{
    char *line = jl_must_format("-:%s\n", ((const struct jl_uprobe *)probe)->name);
    for (int tries = 0; edit_uprobes(line) == EBUSY && tries < MAX_REMOVAL_TRIES; tries++)
        usleep(REMOVAL_PAUSE_MICROSECONDS);
    free(line);
}

bool jl_uprobe_add(struct jl_uprobe *probe, const char *path, uint64_t offset,
                   struct jl_sampled_event *event, struct jl_error *error)
{
    /* The kernel splits the line at spaces, which a descriptor's path has none of. */
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return JL_FAIL(error, "%s: %s", path, strerror(errno));
    snprintf(probe->name, sizeof probe->name, "jitlens/p%d_%" PRIx64, (int)getpid(), jl_now());
    jl_cleanup_set(probe, remove_probe, probe, sizeof *probe);
    char *line = jl_must_format("p:%s /proc/self/fd/%d:%#" PRIx64 "\n", probe->name, file, offset);
    int cause = edit_uprobes(line);
    free(line);
    close(file);
    if (!cause && read_format(probe->name, event))
        return true;
    explain(error, "a uprobe", cause ? cause : errno);
    jl_uprobe_remove(probe);
    return false;
}

void jl_uprobe_remove(struct jl_uprobe *probe)
{
    if (!probe->name[0])
        return;
    remove_probe(probe);
    jl_cleanup_cancel(probe);
    probe->name[0] = '\0';
}

void jl_print_tracepoints(FILE *file)
{
    int list = open_in_tracefs("available_events", O_RDONLY);
    if (list < 0)
        return;
    char bytes[BUFSIZ];
    for (ssize_t size; (size = read(list, bytes, sizeof bytes)) > 0;)
        fwrite(bytes, 1, (size_t)size, file);
    close(list);
}
