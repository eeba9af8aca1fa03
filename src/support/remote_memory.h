/* Reads another process's memory, through any of its threads that has not exited. */
#ifndef JL_SUPPORT_REMOTE_MEMORY_H
#define JL_SUPPORT_REMOTE_MEMORY_H

#include <stdint.h>
#include <sys/uio.h>

/* Returns how many bytes could be read before the first that could not. */
size_t jl_remote_read(uint32_t tid, uint64_t address, void *out, size_t size);
/* The same for several ranges in one call. Gives 0 where that call is not to be had. */
size_t jl_remote_read_ranges(uint32_t tid, const struct iovec *remote, const struct iovec *local,
                             size_t count);

/*
 * A descriptor that stays tied to the address space, whatever becomes of the ids. Returns -1 and
 * sets errno on failure.
 */
int jl_remote_open(uint32_t pid, uint32_t tid);
/* Returns -1 for an address that is not mapped, and 0 once the address space is gone. */
ssize_t jl_remote_pread(int descriptor, uint64_t address, void *out, size_t size);

#endif
