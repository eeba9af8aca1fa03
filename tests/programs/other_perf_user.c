/*
 * other_perf_user: has a perf event of its own, as a program with a built-in profiler does. For
 * each line of input it maps its own file, and prints whether the kernel's record of that is
 * intact.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .exclude_kernel = 1,
                                   .mmap = 1,
                                   .mmap2 = 1};
    size_t page = (size_t)getpagesize();
    int event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    int file = open("/proc/self/exe", O_RDONLY);
    struct perf_event_mmap_page *ring =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED || file < 0)
        return 1;
    puts("ready");
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        const struct perf_event_header *record = (void *)((char *)ring + page + ring->data_head);
        if (mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
            return 1;
        puts(record->type == PERF_RECORD_MMAP2 && record->misc == PERF_RECORD_MISC_USER
                 ? "intact"
                 : "garbled");
    }
    return 0;
}
