#ifndef JL_SUPPORT_HEAP_H
#define JL_SUPPORT_HEAP_H

/*
 * Puts the start of the heap in huge pages, where the system allows. Look-ups range over all of it,
 * so page faults and TLB misses are otherwise an eighth of an import. Call it first, once.
 */
void jl_prefer_huge_pages(void);

#endif
