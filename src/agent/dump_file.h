/*
 * This process's jitdump in one directory. The header's padding holds a tag for the process, by
 * which the copies of this library know their shared file from another engine's.
 */
#ifndef JL_AGENT_DUMP_FILE_H
#define JL_AGENT_DUMP_FILE_H

#include "agent/file.h"
#include "formats/jitdump.h"

struct jl_dump_file {
    char *directory;    /* absolute; NULL: /tmp */
    bool may_fall_back; /* to /tmp, for good, when the directory fails */
    bool wants_tsc;
    struct jl_jitdump_header header; /* as in the file, whose clock is the one that counts */
    uint64_t size;                   /* when we last looked or wrote */
    struct jl_file file;
};

/* Makes or joins the file, and shows it to profilers. *is_new: it has only its header. */
enum jitlens_status jl_dump_file_open(struct jl_dump_file *dump, bool *is_new);

/* Opens the file if it is closed, or another if a different engine has taken this one. */
enum jitlens_status jl_dump_file_reclaim(struct jl_dump_file *dump);

/* Call before writing: brings size up to date, and makes sure that the file is still ours. */
JL_AROUND_SYSTEM_CALL enum jitlens_status jl_dump_file_prepare(struct jl_dump_file *dump)
{
    uint64_t expected = dump->size;
    dump->size = jl_file_size(&dump->file);
    return dump->size && dump->size == expected ? JITLENS_OK : jl_dump_file_reclaim(dump);
}

uint64_t jl_dump_file_time(const struct jl_dump_file *dump);

/* In a forked child: stops showing the parent's files. */
void jl_dump_file_drop_inherited_markers(void);

#endif
