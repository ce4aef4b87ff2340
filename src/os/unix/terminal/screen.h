/* Copies the command's output from the pseudo-terminal to the user's terminal, never blocking. */
#ifndef NT_OS_SCREEN_H
#define NT_OS_SCREEN_H

#include "pty.h"

typedef struct nt_screen nt_screen;

/*
 * Borrows the descriptors. `arrived` is called before each piece of output is shown, and what it
 * adds is shown first. It may be NULL.
 */
nt_screen *nt_screen_new(uv_loop_t *loop, const nt_pty *pty, nt_callback *arrived, void *owner);
void nt_screen_free(nt_screen *screen); /* takes NULL */

/* Takes in all that the command has written so far, even if the user's terminal is behind. */
void nt_screen_catch_up(nt_screen *screen);
void nt_screen_stop_reading(nt_screen *screen);

/* Adds text of ntrace's own, whose lines end in a bare line feed. */
void nt_screen_add(nt_screen *screen, const char *text, size_t length);

size_t nt_screen_backlog(const nt_screen *screen); /* in bytes */
bool nt_screen_is_done(const nt_screen *screen);   /* all is shown, and no more will be read */

/* Whether the command's latest output left its line unfinished, as a prompt does. */
bool nt_screen_shows_prompt(const nt_screen *screen);

#endif
