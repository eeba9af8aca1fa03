/* A hint to the CPU's caches. */
#ifndef JL_BASE_PREFETCH_H
#define JL_BASE_PREFETCH_H

/* For bytes that will be read soon and never again, and so should not push tables out. */
static inline void jl_prefetch_once(const void *address)
{
#ifdef __GNUC__
    __builtin_prefetch(address, 0, 0);
#else
    (void)address;
#endif
}

#endif
