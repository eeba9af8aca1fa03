/* How the library fails: with a status, and a line for jitlens_error(). */
#ifndef JL_AGENT_STATUS_H
#define JL_AGENT_STATUS_H

#include "jitlens.h"

void jl_set_error_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each sets the line and gives the status, for "return jl_refuse(...);". */
#define jl_refuse(status, ...) (jl_set_error_text(__VA_ARGS__), (status))
#define jl_refuse_for_memory() jl_refuse(JITLENS_NO_MEMORY, "out of memory")

/* "cannot ACTION PATH: what errno says" */
void jl_set_error_from_errno(const char *action, const char *path);
#define jl_refuse_for_errno(action, path) \
    (jl_set_error_from_errno(action, path), JITLENS_SYSTEM_ERROR)

/*
 * Copies a struct that begins with its size into ours, as the header's rule for growth says.
 * first_size is the size that the struct had when it was first released.
 */
enum jitlens_status jl_take_sized(void *ours, size_t our_size, size_t first_size,
                                  const void *theirs, const char *type_name);

#define JL_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#endif
