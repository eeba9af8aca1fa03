#include "capture/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/clock.h"

enum {
    CANNOT_RUN = 126,
    NOT_FOUND = 127,
    KILLED_BY_SIGNAL = 128
};

static ssize_t read_patiently(int descriptor, void *out, size_t size)
{
    return TEMP_FAILURE_RETRY(read(descriptor, out, size));
}

static _Noreturn void run_child(const struct jl_target *target, int channel)
{
    /* Under Yama the tracer, which is our sibling, needs leave to attach. */
    (void)prctl(PR_SET_PTRACER, getppid());
    char stays_traceable;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1 ||
        read_patiently(channel, &stays_traceable, 1) != 1)
        _exit(CANNOT_RUN);
    if (!stays_traceable)
        (void)prctl(PR_SET_PTRACER, 0);
    if (target->environment)
        environ = (char **)target->environment;
    execvp(target->arguments[0], target->arguments);
    int cause = errno;
    (void)send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

bool jl_launch_hold(struct jl_launch *launch, struct jl_target *target, struct jl_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return JL_FAIL(error, "cannot start %s: %s", target->arguments[0], strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        run_child(target, ends[1]);
    }
    int cause = errno;
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return JL_FAIL(error, "cannot start %s: %s", target->arguments[0], strerror(cause));
    }
    /* If whoever started us ignores SIGCHLD, the kernel would discard the exit status. */
    (void)signal(SIGCHLD, SIG_DFL);
    char ready;
    (void)read_patiently(ends[0], &ready, 1);
    target->pid = child;
    *launch = (struct jl_launch){target, ends[0]};
    return true;
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * JL_SECOND + (uint64_t)time.tv_usec * 1000;
}

static bool reap(struct jl_target *target, int options)
{
    int status;
    struct rusage usage;
    if (target->has_ended || TEMP_FAILURE_RETRY(wait4(target->pid, &status, options, &usage)) <= 0)
        return target->has_ended;
    target->exit_status =
        WIFSIGNALED(status) ? KILLED_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    target->system_time = nanoseconds_of(usage.ru_stime);
    target->cpu_time = nanoseconds_of(usage.ru_utime) + target->system_time;
    return target->has_ended = true;
}

void jl_launch_release(struct jl_launch *launch, bool stays_traceable)
{
    (void)send(launch->channel, &(char){(char)stays_traceable}, 1, MSG_NOSIGNAL);
}

void jl_launch_abandon(struct jl_launch *launch)
{
    close(launch->channel);
    kill(launch->target->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(launch->target->pid, NULL, 0));
    launch->target->pid = 0;
}

bool jl_launch_confirm(struct jl_launch *launch, struct jl_error *error)
{
    int cause;
    bool has_failed = read_patiently(launch->channel, &cause, sizeof cause) == sizeof cause;
    close(launch->channel);
    if (!has_failed)
        return true;
    reap(launch->target, 0);
    const char *name = launch->target->arguments[0];
    if (cause == ENOENT && !strchr(name, '/'))
        return JL_FAIL(error, "%s: command not found", name);
    return JL_FAIL(error, "cannot run %s: %s", name, strerror(cause));
}

bool jl_target_command_has_ended(struct jl_target *target)
{
    return reap(target, WNOHANG);
}
