/* Reads all registers of a thread that is off its CPU, and its kernel stack, without stopping it.
 */
#ifndef JL_CAPTURE_BPF_THREAD_READER_H
#define JL_CAPTURE_BPF_THREAD_READER_H

#include "capture/event.h"

struct jl_thread_reader;

/* NULL without the privilege for BPF, or a kernel that can do it. The rest accept NULL. */
struct jl_thread_reader *jl_thread_reader_create(void);
void jl_thread_reader_destroy(struct jl_thread_reader *reader);

/* False for a thread that is on a CPU. The kernel chain lasts until the next call. */
bool jl_thread_reader_read(struct jl_thread_reader *reader, uint32_t tid,
                           struct jl_sample_event *sample);

#endif
