/*
 * Preloaded into the recorder, this stops it when it begins to catch SIGTERM. By then it has
 * attached, and has not yet taken any event.
 */
#include <dlfcn.h>
#include <signal.h>

int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    int (*real)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    int result = real(number, action, before);
    if (number == SIGTERM && action && action->sa_flags & SA_SIGINFO)
        (void)raise(SIGSTOP);
    return result;
}
