/* Answers the one question that the OS layer asks: when did this process start? */
#include <stddef.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    CTL_KERN = 1,
    KERN_PROC,
    KERN_PROC2,
    KERN_PROC_PID
};

struct kinfo_proc {
    struct {
        struct timeval p_starttime;
    } kp_proc;
    struct timeval ki_start;
    long p_ustart_sec, p_ustart_usec;
};
#define kinfo_proc2 kinfo_proc

static inline int sysctl(const int *name, unsigned length, void *out, const size_t *size,
                         const void *new_value, size_t new_size)
{
    static struct timeval start;
    if (!start.tv_sec)
        start.tv_sec = time(NULL) - 60;
    if (length != (name[1] == KERN_PROC2 ? 6 : 4) || name[3] != getpid() ||
        *size != sizeof(struct kinfo_proc) || new_value || new_size)
        return -1;
    *(struct kinfo_proc *)out = (struct kinfo_proc){{start}, start, start.tv_sec, 0};
    return 0;
}
