/*
 * What checking a map or a dump finds. An error makes perf or samply go wrong; a warning may, or
 * costs detail. Findings are printed as they come, but only the first few of each kind.
 */
#ifndef JL_CHECK_FINDINGS_H
#define JL_CHECK_FINDINGS_H

#include <stdio.h>

#include "base/array.h"
#include "base/cursor.h"
#include "support/message.h"

struct jl_findings {
    const char *path;
    FILE *out;
    bool shows_all;     /* however many of a kind there are */
    bool lists_records; /* sound ones too */
    uint64_t offset;    /* of what is being checked */
    uint64_t line;      /* its line, in a map */
    uint64_t errors, warnings;
    JL_ARRAY(struct jl_finding_kind) kinds;
};

/* Each format is a kind of finding. */
void jl_found_error(struct jl_findings *findings, const char *format, ...) JL_PRINTF(2);
void jl_found_warning(struct jl_findings *findings, const char *format, ...) JL_PRINTF(2);
void jl_found_record(struct jl_findings *findings, const char *format, ...) JL_PRINTF(2);

/* Says what the file holds and how much was wrong, and frees the findings. */
void jl_findings_conclude(struct jl_findings *findings, const char *format, ...) JL_PRINTF(2);

/* Reads the pid from a name such as "jit-PID.dump". False if the name is not exactly so. */
bool jl_pid_in_file_name(const char *path, const char *prefix, const char *suffix, uint64_t *pid);

bool jl_is_utf8(const char *text, size_t length);

static inline const char *jl_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
