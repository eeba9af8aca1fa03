#include "capture/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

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
    char go;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1 || read_patiently(channel, &go, 1) != 1)
        _exit(CANNOT_RUN);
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

static void reap(struct jl_target *target)
{
    int status;
    if (!target->has_ended && TEMP_FAILURE_RETRY(waitpid(target->pid, &status, 0)) > 0 &&
        !WIFSTOPPED(status))
        jl_target_note_end(target, status);
}

void jl_launch_release(struct jl_launch *launch)
{
    (void)send(launch->channel, "", 1, MSG_NOSIGNAL);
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
    reap(launch->target);
    const char *name = launch->target->arguments[0];
    if (cause == ENOENT && !strchr(name, '/'))
        return JL_FAIL(error, "%s: command not found", name);
    return JL_FAIL(error, "cannot run %s: %s", name, strerror(cause));
}

void jl_target_note_end(struct jl_target *target, int status)
{
    target->has_ended = true;
    target->exit_status =
        WIFSIGNALED(status) ? KILLED_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

bool jl_target_command_has_ended(struct jl_target *target)
{
    int status;
    if (!target->has_ended && waitpid(target->pid, &status, WNOHANG) > 0)
        jl_target_note_end(target, status);
    return target->has_ended;
}
