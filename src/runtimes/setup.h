/*
 * The switches that make runtimes name their code, added to a command before it is launched. The
 * user's own settings always stand. It remembers what it changed, so that the files which those
 * changes caused can be told from all others.
 */
#ifndef JL_RUNTIMES_SETUP_H
#define JL_RUNTIMES_SETUP_H

#include "runtimes/runtime.h"

/* Borrows the table of runtimes. Sets of runtimes have a bit for each position in that table. */
struct jl_setup *jl_setup_create(const struct jl_runtime *const *runtimes, char *const *arguments,
                                 char *const *environment);
void jl_setup_destroy(struct jl_setup *setup); /* removes its folder; accepts NULL */

char *const *jl_setup_arguments(const struct jl_setup *setup);
char *const *jl_setup_environment(const struct jl_setup *setup);

/* Says in one line what was switched on, and why anything was left out. */
void jl_setup_announce(const struct jl_setup *setup);

/*
 * The runtimes whose switches a live process has from us and did not also ask for itself.
 * Returns false, leaving the set alone, if the process is gone or still inside exec.
 */
bool jl_setup_runtimes_caused_in(const struct jl_setup *setup, uint32_t pid, uint32_t *runtimes);
uint32_t jl_setup_runtimes_caused_in_command(const struct jl_setup *setup);

bool jl_setup_folder_holds(const struct jl_setup *setup, const char *path);

/* The rest is for a runtime's switch_on. */

const char *jl_setup_get(const struct jl_setup *setup, const char *variable);
void jl_setup_set(struct jl_setup *setup, const char *variable, const char *value);
void jl_setup_append(struct jl_setup *setup, const char *variable, const char *separator,
                     const char *value);

/* Sets a variable unless the user has, or has set its other name, which may be NULL. */
bool jl_setup_default(struct jl_setup *setup, const char *variable, const char *other_name,
                      const char *value);

void jl_setup_explain_omission(struct jl_setup *setup, const char *reason);

/* A folder that lasts as long as the recording, or NULL if none can be made. */
const char *jl_setup_folder(struct jl_setup *setup);

/* The program that a word would run as a command, or NULL. The caller frees it. */
char *jl_setup_find_on_path(const struct jl_setup *setup, const char *name);

/*
 * The program of one of these names that the command will most likely run: one of its words, or
 * else the one on PATH. NULL if there is none. The caller frees it.
 */
char *jl_setup_find_program(const struct jl_setup *setup, const char *const *names,
                            bool *is_the_command);

#endif
