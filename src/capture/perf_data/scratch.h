/* Files with no name, for what must be kept but does not fit in memory. */
#ifndef JL_CAPTURE_PERF_DATA_SCRATCH_H
#define JL_CAPTURE_PERF_DATA_SCRATCH_H

#include <stddef.h>
#include <stdint.h>

#include "support/message.h"

/* In TMPDIR, or else /var/tmp, which unlike /tmp is rarely in memory. Returns -1 on failure. */
int jl_scratch_open(struct jl_error *error);
bool jl_scratch_write(int fd, const void *bytes, size_t size, uint64_t offset,
                      struct jl_error *error);
bool jl_scratch_read(int fd, void *bytes, size_t size, uint64_t offset, struct jl_error *error);

#endif
