/* The switches that were thrown in running processes, so that they can be put back. */
#ifndef JL_RUNTIMES_ATTACHMENT_H
#define JL_RUNTIMES_ATTACHMENT_H

#include <stdint.h>
#include <sys/types.h>

/*
 * Asks the runtimes in these processes and their descendants to name their code, and says so. NULL
 * if that changed nothing.
 */
struct jl_attachment *jl_attachment_create(const pid_t *pids, size_t count);

/* Both accept NULL. */
uint32_t jl_attachment_runtimes_caused_in(const struct jl_attachment *attachment, uint32_t pid);
void jl_attachment_destroy(struct jl_attachment *attachment);

#endif
