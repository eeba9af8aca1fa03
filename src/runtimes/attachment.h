/* The switches that were thrown in a running process, so that they can be put back. */
#ifndef JL_RUNTIMES_ATTACHMENT_H
#define JL_RUNTIMES_ATTACHMENT_H

#include <stdint.h>

/* Asks the process's runtimes to name their code, and says so. NULL if that changed nothing. */
struct jl_attachment *jl_attachment_create(uint32_t pid);

/* Both accept NULL. */
uint32_t jl_attachment_runtimes_caused_in(const struct jl_attachment *attachment, uint32_t pid);
void jl_attachment_destroy(struct jl_attachment *attachment);

#endif
