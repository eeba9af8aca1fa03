/* Takes a jitdump apart, record by record. What it returns points into the bytes it was given. */
#ifndef JL_FORMATS_JITDUMP_READER_H
#define JL_FORMATS_JITDUMP_READER_H

#include "base/cursor.h"
#include "formats/jitdump.h"

enum {
    JL_JITDUMP_MAX_RECORD = 1 << 30
};

enum jl_jitdump_status {
    JL_JITDUMP_READ,
    JL_JITDUMP_CUT,    /* the bytes end too soon; more may be written */
    JL_JITDUMP_DAMAGED /* nothing from here on can be read */
};

/* Sets the cursor's byte order and moves it to the first record. Damaged: this is not a jitdump. */
enum jl_jitdump_status jl_jitdump_take_header(struct jl_cursor *file,
                                              struct jl_jitdump_header *header);

/* Moves past one whole record, and gives what follows its prefix. */
enum jl_jitdump_status jl_jitdump_take_record(struct jl_cursor *file,
                                              struct jl_jitdump_prefix *prefix,
                                              struct jl_cursor *body);

/* These read a record's body, and return false if it is too short. */

/* Leaves the body at the code. A record can hold less of it than load->size, or padding after it.
 */
bool jl_jitdump_take_load(struct jl_cursor *body, struct jl_jitdump_load *load, const char **name);
bool jl_jitdump_take_move(struct jl_cursor *body, struct jl_jitdump_move *move);
bool jl_jitdump_take_lines(struct jl_cursor *body, struct jl_jitdump_lines *lines);

/* Leaves *file as it is where the entry says "the same file as before". */
bool jl_jitdump_take_line(struct jl_cursor *body, struct jl_jitdump_line *line, const char **file);

/* From the start of a line record. False if it has none; else leaves it at the inlined ranges. */
bool jl_jitdump_take_extras(struct jl_cursor *body, struct jl_jitdump_extras *extras,
                            const char **module);
bool jl_jitdump_take_inline(struct jl_cursor *body, struct jl_jitdump_inline *range,
                            const char **name, const char **call_file);

/* Finds .eh_frame whichever side of its header it is on. It can be empty. */
bool jl_jitdump_take_unwinding(struct jl_cursor *body, struct jl_jitdump_unwinding *unwinding,
                               struct jl_cursor *frames, bool *is_header_first);

#endif
