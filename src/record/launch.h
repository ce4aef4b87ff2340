/* The launched command: its environment and start, and what is done to it. fate.h decides what. */
#ifndef NT_RECORD_LAUNCH_H
#define NT_RECORD_LAUNCH_H

#include "fate.h"
#include "messages.h"
#include "ntrace/os/signals.h"
#include "ntrace/record/config.h"

typedef struct nt_launch nt_launch;

typedef struct {
    /* The very last thing before the command is started, with 0, and the very first after. */
    void (*launching)(void *owner, uv_pid_t command);
    void (*exited)(void *owner, int64_t exit_code);
    nt_callback *changed;
    void *owner;
} nt_launch_callbacks;

typedef struct {
    const nt_record_config *config;
    nt_messages *messages;
    const char *session;
    const char *port;       /* the address that the command's runtimes are to call, or NULL */
    uv_file log;            /* --log, or negative; it stays the caller's */
    const char *log_stem;   /* what a detached command's log is otherwise called */
    nt_strings environment; /* further KEY=VALUE lines */
} nt_launch_options;

/* Returns NULL on failure, which is NT_E_NO_ROOM if the command might still run without us. */
nt_launch *nt_launch_start(uv_loop_t *loop, const nt_launch_options *options,
                           const nt_launch_callbacks *callbacks, nt_error *error);
void nt_launch_free(nt_launch *launch); /* NULL is allowed */

typedef struct {
    uv_pid_t pid;
    int64_t exit_code;            /* negative while it runs */
    uint64_t cpu_time;            /* in nanoseconds, with its descendants' */
    nt_stop_reason terminated_by; /* or NT_STOP_NONE */
    bool is_disturbed;            /* ntrace has signalled it to end */
    bool is_over;                 /* it has exited, with its group if that was being terminated */
    bool has_descendants;         /* it, or some process that it started, is still there */
} nt_launch_state;

/* With NULL, the state of a command that is long gone and has no exit code. */
nt_launch_state nt_launch_state_of(const nt_launch *launch);

/* The files must be final. `signal` is the one that the fate may call for. */
void nt_launch_apply(nt_launch *launch, nt_fate fate, int signal);

/* Ctrl-Z and `fg`, and the signals that are the command's business. Both allow NULL. */
void nt_launch_pass(nt_launch *launch, nt_signal_kind kind, int number);
void nt_launch_continue(nt_launch *launch);

#endif
