/*
 * The recorder: the process that owns the runtimes, the files and the launched command. The other
 * files of src/record/ are its parts. They change their own fields and call nt_recorder_wake(),
 * and the recorder then decides, from the loop, what follows from the new state.
 */
#ifndef NT_RECORD_RECORDER_H
#define NT_RECORD_RECORDER_H

#include "ntrace/control/channel.h"
#include "ntrace/ipc/port.h"
#include "ntrace/os/event.h"
#include "ntrace/os/helper.h"
#include "ntrace/os/signals.h"
#include "ntrace/record/capture.h"

/* Runs a session to its end, and on until no descendant could need resuming. Takes `helper`. */
void nt_recorder_run(const nt_record_config *config, nt_helper *helper, uv_file front);

typedef enum {
    NT_PHASE_RECORDING,
    NT_PHASE_STOPPING,
    NT_PHASE_FINAL, /* the files are; the command may be running */
    NT_PHASE_ENDED  /* the exit code is known; only resuming is left */
} nt_phase;

struct nt_recorder {
    uv_loop_t loop;
    const nt_record_config *config;
    nt_phase phase;
    nt_stop_reason reason;
    nt_timer *review;
    nt_error failure; /* why no session could be started */
    /* uv_hrtime(); 0 until events flow, the port listens or the command runs. */
    uint64_t started_at;

    char *registry;
    cJSON *entry;
    struct nt_service *service;
    struct nt_attach *attach;
    struct nt_intake *intake;
    struct nt_launch *launch;
    nt_channel *tunnel; /* to the helper that holds the way to a phone open */
    bool tunnel_ready;
    nt_list captures;
    nt_namer namer;
    uv_file log;

    nt_signals *signals;
    nt_timer *duration, *delay;
    nt_stop_file *stop_file;
    nt_event_watch *named_event;
    nt_stop_reason event_fired;
    bool met_stopping_event; /* whatever its payload */
    int signal;              /* the last that asked for a stop */
    uint64_t signal_at;
    unsigned signal_marks;
    bool front_killed, overdue; /* what else has happened since the first trigger */

    uint64_t last_call;
    uv_timer_t overstay;

    char *summary_path;
    cJSON *traces, *warnings;
    cJSON *stamps; /* by path: how each file was left, to tell it from a later session's */
    bool write_failed;
    bool *heard;                       /* for each provider, whether it has sent an event */
    uint64_t bytes, events;            /* bytes written; events in the files that are final */
    size_t processes, missed, deleted; /* processes traced and not; files that --keep-on deleted */
};

void nt_recorder_wake(void *recorder);

/* The one way to stop. Only the first reason counts. */
void nt_recorder_stop(nt_recorder *recorder, nt_stop_reason reason);

/* A signal to the front, or to the recorder itself, which is `owner`. */
void nt_recorder_signal(void *owner, nt_signal_kind kind, int number);

size_t nt_recorder_mark(nt_recorder *recorder, const char *label); /* in how many traces */
void nt_recorder_started(nt_recorder *recorder);

/* A process goes untraced. That fails an attach, and is otherwise a warning. */
void nt_recorder_missed(nt_recorder *recorder, const nt_error *error);

/* notes.c: what the user is told while the session runs. */
void nt_note(nt_recorder *recorder, const char *format, ...) NT_PRINTF(2, 3);
void nt_warning(nt_recorder *recorder, const char *format, ...) NT_PRINTF(2, 3);
cJSON *nt_status_new(const nt_recorder *recorder); /* the caller deletes it */

#endif
