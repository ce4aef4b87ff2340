/* Signals and console events, sorted by what they mean to ntrace. */
#ifndef NT_OS_SIGNALS_H
#define NT_OS_SIGNALS_H

#include <uv.h>

#include "ntrace/base/text.h"

typedef enum {
    NT_SIGNAL_STOP,  /* Ctrl-C and the like; SIGHUP unless it was inherited as ignored */
    NT_SIGNAL_PAUSE, /* Ctrl-Z */
    NT_SIGNAL_PASS,  /* no concern of ours, but perhaps of the command's */
    NT_SIGNAL_MARK
} nt_signal_kind;

typedef struct nt_signals nt_signals;
typedef void nt_signal_cb(void *owner, nt_signal_kind kind, int number);

/* `mark` is the signal that means NT_SIGNAL_MARK, or 0. As PID 1 this also reaps orphans. */
nt_signals *nt_signals_watch(uv_loop_t *loop, int mark, nt_signal_cb *callback, void *owner);

/* Both stop watching. After the first the signals are ignored, for a process that is leaving. */
void nt_signals_free(nt_signals *signals);
void nt_signals_give_back(nt_signals *signals);

/* Does what Ctrl-Z would have done, here or to the whole group. Returns after `fg` or `bg`. */
void nt_pause_self(bool with_group);
int nt_pause_signal(void);              /* the number of NT_SIGNAL_PAUSE */
void nt_continue_group(uv_pid_t group); /* undoes a pause */

/*
 * The number for `USR2`, `SIGRTMIN+3` or `40`. UV_EINVAL if there is no such signal, UV_EBUSY if
 * it cannot serve for marks, UV_ENOTSUP on a platform without signals.
 */
int nt_signal_for_marks(const char *text);

/* "SIGINT" or "Ctrl-Break", say. The caller frees it. */
char *nt_signal_name(int number);

#endif
