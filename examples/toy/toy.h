/*
 * Toy: a small JIT for x86-64 and AArch64, with two tiers and no frame pointer. A function takes a
 * number, x, changes it line by line, and returns it:
 *
 *     function spin       # a comment
 *         repeat 1000
 *             multiply 31
 *             add 7
 *         end
 *         call other      # x = other(x): an earlier function, or one of the host's
 *     end
 *
 * Baseline code keeps x on the stack. Optimised code keeps it in the frame pointer's register, and
 * inlines the functions that call nothing.
 *
 * Any thread may run the code, also while one other thread loads or optimises.
 */
#ifndef TOY_H
#define TOY_H

#include <jitlens.h>

struct toy;
typedef uint64_t toy_entry(uint64_t x);

/* Borrows the agent. NULL: no memory. */
struct toy *toy_create(struct jitlens_agent *agent);

/* Unregisters and frees all the code. Accepts NULL. */
void toy_destroy(struct toy *toy);

/* These return false on failure, and toy_error() says why. */
bool toy_add_host_function(struct toy *toy, const char *name, toy_entry *entry);
bool toy_load(struct toy *toy, const char *file, const char *source); /* compiles to baseline */
bool toy_optimise(struct toy *toy, const char *name);                 /* NULL: every function */
const char *toy_error(const struct toy *toy);

/* The latest code of a function, or NULL. */
toy_entry *toy_find(struct toy *toy, const char *name);

#endif
