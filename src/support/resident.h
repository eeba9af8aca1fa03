/* Keeps a long recording's resident memory small. */
#ifndef JL_SUPPORT_RESIDENT_H
#define JL_SUPPORT_RESIDENT_H

#include <malloc.h>

#include "support/file_bytes.h"

/* Otherwise every page of every binary that was ever looked at would stay resident. */
static inline void jl_give_back_memory(void)
{
    jl_file_bytes_release_pages();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

#endif
