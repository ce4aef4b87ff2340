/* The triggers that live in the recorder. Each watches one thing, and calls nt_recorder_stop(). */
#ifndef NT_RECORD_TRIGGERS_H
#define NT_RECORD_TRIGGERS_H

#include "ntrace/nettrace/decoder.h"
#include "ntrace/os/timer.h"
#include "ntrace/record/config.h"

typedef struct nt_recorder nt_recorder;

/* Each reason, its `stop_reason`, whether it ends a launched command, and how to say it. */
#define NT_STOP_REASONS(X)                                                   \
    X(NT_STOP_SIGNAL, "signal", false, "a signal")                           \
    X(NT_STOP_KILLED, "killed", true, "ntrace was killed")                   \
    X(NT_STOP_NEWLINE, "newline", true, "a newline")                         \
    X(NT_STOP_DURATION, "duration", true, "the duration is over")            \
    X(NT_STOP_STOPPING_EVENT, "trace-event", true, "the stopping event")     \
    X(NT_STOP_EXCEPTION, "trace-event", false, "an exception")               \
    X(NT_STOP_GC_PAUSE, "trace-event", false, "a long GC pause")             \
    X(NT_STOP_FILE, "stop-file", false, "the stop file")                     \
    X(NT_STOP_NAMED_EVENT, "named-event", false, "the named event")          \
    X(NT_STOP_COMMAND, "command", false, "`ntrace stop`")                    \
    X(NT_STOP_MAX_SIZE, "max-size", false, "the size limit is reached")      \
    X(NT_STOP_DISK, "disk", false, "the disk is nearly full, or has failed") \
    X(NT_STOP_EXIT, "exit", false, "the target has ended")

typedef enum {
    NT_STOP_NONE,
#define NT_STOP_REASON(name, key, terminates, words) name,
    NT_STOP_REASONS(NT_STOP_REASON)
#undef NT_STOP_REASON
} nt_stop_reason;

typedef struct {
    const char *key;
    bool terminates;
    const char *words;
} nt_reason_info;

nt_reason_info nt_reason_info_of(nt_stop_reason reason);

/* Starts --duration, or starts it again once an attached process is streaming. */
void nt_duration_start(nt_recorder *recorder);

typedef struct nt_stop_file nt_stop_file;

nt_stop_file *nt_stop_file_watch(nt_recorder *recorder, const char *path);
void nt_stop_file_free(nt_stop_file *watch); /* takes NULL */

/* What the event triggers remember of one process. Starts as {0}. */
typedef struct {
    nt_buf types; /* by index: what is known of each type of event */
    uint64_t pause_thread, pause_start;
    nt_buf text;
} nt_event_state;

/* Turns on the events that the triggers need, and adds a warning for one that cannot fire. */
void nt_event_triggers_prepare(const nt_event_triggers *triggers, nt_providers *providers);

/* Whether anything in this recording needs to see each event. */
bool nt_events_are_watched(const nt_record_config *config);

void nt_event_triggers_see(nt_recorder *recorder, nt_event_state *state,
                           const nt_trace_header *header, const nt_event *event);
void nt_event_state_free(nt_event_state *state);

#endif
