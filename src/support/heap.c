#include "support/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    HUGE_HEAP = 32 << 20,
    USUAL_GROWTH = 128 << 10
};

void jl_prefer_huge_pages(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, HUGE_HEAP / 2);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP);
    uintptr_t start = ((uintptr_t)sbrk(0) + HUGE_PAGE - 1) & ~(uintptr_t)(HUGE_PAGE - 1);
    mallopt(M_TOP_PAD, HUGE_HEAP);
    void *volatile grown = malloc(HUGE_PAGE); /* volatile, or the call is optimised away */
    free(grown);
    mallopt(M_TOP_PAD, USUAL_GROWTH);
    uintptr_t end = (uintptr_t)sbrk(0);
    if (end > start)
        madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
}
