/*
 * The terminal of standard output, taken over for a full-screen view. Whichever standard streams
 * were terminals are held back meanwhile, also for a command that is launched. If we are killed, a
 * companion process gives the terminal back.
 */
#ifndef JL_LIVE_SCREEN_H
#define JL_LIVE_SCREEN_H

#include <stddef.h>

#include "support/message.h"

/* Any other key is its character. */
enum jl_key {
    JL_KEY_NONE,
    JL_KEY_ENTER = '\n',
    JL_KEY_ESCAPE = '\033',
    JL_KEY_UP = 256,
    JL_KEY_DOWN,
    JL_KEY_LEFT,
    JL_KEY_RIGHT,
    JL_KEY_PAGE_UP,
    JL_KEY_PAGE_DOWN,
    JL_KEY_HOME,
    JL_KEY_END,
    JL_KEY_REDRAW, /* the size has changed, or the screen was another's for a while */
};

struct jl_screen_size {
    size_t width, height;
};

struct jl_screen;

bool jl_screen_is_possible(void);

struct jl_screen *jl_screen_open(struct jl_error *error); /* NULL on failure */
void jl_screen_close(struct jl_screen *screen);           /* accepts NULL */

/* It does not wait. Call it often: it also serves Ctrl-Z, and bounds what is held back. */
int jl_screen_next_key(struct jl_screen *screen);

struct jl_screen_size jl_screen_size(const struct jl_screen *screen);
const char *jl_screen_last_message(struct jl_screen *screen); /* of those held back; clean text */

/* Replaces all that is shown by these lines. */
void jl_screen_draw(struct jl_screen *screen, const char *lines);

#endif
