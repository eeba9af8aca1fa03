/*
 * What would have been written to the terminal while a full-screen view has it: our own messages,
 * and a launched command's output. It goes to a file with no name, on which no writer ever waits.
 */
#ifndef JL_LIVE_HELD_OUTPUT_H
#define JL_LIVE_HELD_OUTPUT_H

#include <stddef.h>

/* Returns its descriptor, or -1 with errno set. */
int jl_held_output_create(void);

/* Frees the room of all but the last few megabytes. */
void jl_held_output_trim(int held);

/* As clean text. */
void jl_held_output_last_line(int held, char *line, size_t capacity);

/* Writes out what is kept, and says how much was not. */
void jl_held_output_release(int held, int terminal);

#endif
