/* Memory for something large that will be filled, or used all over. */
#ifndef JL_SUPPORT_HUGE_PAGES_H
#define JL_SUPPORT_HUGE_PAGES_H

#include <stdlib.h>
#include <sys/mman.h>

/* As malloc, but in huge pages where the system allows, which spares faults and TLB misses. */
static inline void *jl_allocate_in_huge_pages(size_t size)
{
    enum {
        HUGE_PAGE = 2 << 20
    };
    if (size < HUGE_PAGE)
        return malloc(size);
    void *memory;
    if (posix_memalign(&memory, HUGE_PAGE, size) != 0)
        return NULL;
    (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

#endif
