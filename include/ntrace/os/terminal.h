/*
 * A terminal of its own for the launched command, so that Ctrl-C reaches ntrace first.
 *
 *     user's terminal <-> relay (in the front) <-> pseudo-terminal <-> command
 *                                                        └ host
 *
 * The host is a small process that plays the part of a shell: it leads the pseudo-terminal's
 * session and is the command's parent. It also keeps the pseudo-terminal open, so the front, the
 * recorder and the guard can all die without hanging up the command.
 *
 * Windows relays nothing, and holds Ctrl-C back in other ways, which win/terminal.c lists.
 */
#ifndef NT_OS_TERMINAL_H
#define NT_OS_TERMINAL_H

#include "ntrace/os/helper.h"
#include "ntrace/os/timer.h"

typedef struct nt_relay nt_relay;

typedef struct {
    bool redirects_output; /* the command's stdout and stderr go to a log */

    /*
     * Enter was pressed on stdin, while the command left the terminal editing and echoing lines.
     * Returns true to keep the key from the command.
     */
    bool (*enter)(void *owner, bool is_empty_line);
    nt_callback *paused;  /* the command has stopped, as after Ctrl-Z */
    nt_callback *claimed; /* nt_relay_is_plain() has become false; no output has followed yet */
    void *owner;
} nt_relay_options;

/*
 * Makes the pseudo-terminal and starts to relay it. `relay` is NULL if this process has no
 * terminal. Returns 0 or a libuv error.
 */
int nt_relay_open(uv_loop_t *loop, const nt_relay_options *options, nt_relay **relay);

/* Is nt_helper_start(), for the helper whose nt_job_start() is to use it. `relay` may be NULL. */
uv_file nt_relay_start_helper(nt_relay *relay, const char *command, const nt_strings *arguments);

bool nt_relay_has_stream(const nt_relay *relay, uv_file standard); /* 0, 1 or 2; takes NULL */

/* False while a program, such as an editor or a pager, has the screen and the keys to itself. */
bool nt_relay_is_plain(const nt_relay *relay); /* takes NULL */

/*
 * Shows `text` without ever blocking. A whole line comes after all that the command has written so
 * far. If this process is killed before the next call, the host writes the short string `undo`.
 */
void nt_relay_show(nt_relay *relay, const char *text, size_t length, const char *undo);

/* Presses Ctrl-Z for the command. False if there is none to pause. Takes NULL. */
bool nt_relay_ask_to_pause(nt_relay *relay);

/* Puts the user's terminal back as it was, until the loop next runs. Takes NULL. */
void nt_relay_let_go(nt_relay *relay);

/* Stops relaying, after the output so far. `keeps_mode` leaves the terminal as the command did. */
void nt_relay_end(nt_relay *relay, bool keeps_mode); /* takes NULL */

size_t nt_relay_backlog(const nt_relay *relay); /* bytes not yet shown; takes NULL */
void nt_relay_free(nt_relay *relay);            /* takes NULL */

/* The host's main function. Takes ownership of `helper`. False if `terminal` describes none. */
bool nt_terminal_host(const char *terminal, const nt_strings *command, nt_helper *helper,
                      uv_file recorder);

#endif
