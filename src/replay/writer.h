/* Writes a replay file. It holds stack memory, so only its owner may read it. */
#ifndef JL_REPLAY_WRITER_H
#define JL_REPLAY_WRITER_H

#include "replay/record.h"

struct jl_replay_writer;

/* Returns NULL on failure, as when the file exists. */
struct jl_replay_writer *jl_replay_writer_create(const char *path, struct jl_error *error);
/* Frees it, and tells whether all was written. A file with no records is removed. Accepts NULL. */
bool jl_replay_writer_close(struct jl_replay_writer *writer, struct jl_error *error);

/* The time of a record that has none is now. Accepts NULL, and then writes nothing. */
void jl_replay_write(struct jl_replay_writer *writer, struct jl_replay_record record);

/* The first record, for a recording on this machine. */
void jl_replay_write_facts(struct jl_replay_writer *writer, const struct jl_source_facts *facts);

/* Between these two, handle the event that the first returns: it notes what a walk reads. */
const struct jl_event *jl_replay_begin_event(struct jl_replay_writer *writer,
                                             const struct jl_event *event);
void jl_replay_end_event(struct jl_replay_writer *writer);

#endif
