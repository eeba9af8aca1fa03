#include "support/companion.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHANNEL = STDERR_FILENO + 1
};

static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}

static void detach(const char *name, int channel, const int streams[2])
{
    (void)setsid();
    (void)prctl(PR_SET_NAME, name); /* so that killall jitlens leaves it to finish */
    (void)!chdir("/");
    for (int fd = STDIN_FILENO; streams && fd <= STDOUT_FILENO; fd++)
        (void)dup2(streams[fd], fd);
    (void)dup2(channel, CHANNEL);
    close_from(CHANNEL + 1);
    for (int fd = streams ? STDERR_FILENO : STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        close(fd);
        (void)open("/dev/null", O_RDWR);
    }
}

bool jl_companion_start(struct jl_companion *companion, const char *name,
                        void (*run)(int channel, const void *context), const void *context)
{
    return jl_companion_start_with(companion, name, NULL, run, context);
}

bool jl_companion_start_with(struct jl_companion *companion, const char *name, const int streams[2],
                             void (*run)(int channel, const void *context), const void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    pid_t pid = fork();
    if (pid == 0) {
        detach(name, ends[1], streams);
        run(CHANNEL, context);
        _exit(0);
    }
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *companion = (struct jl_companion){pid, ends[0]};
    errno = cause;
    return pid > 0;
}

void jl_companion_join(struct jl_companion *companion)
{
    (void)shutdown(companion->channel, SHUT_RDWR); /* a child may still hold a copy */
    close(companion->channel);
    (void)TEMP_FAILURE_RETRY(waitpid(companion->pid, NULL, 0));
    *companion = (struct jl_companion){.channel = -1};
}
