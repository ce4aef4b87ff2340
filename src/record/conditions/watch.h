/* The watch over one condition, and what each kind of condition provides for it. */
#ifndef NT_RECORD_WATCH_H
#define NT_RECORD_WATCH_H

#include "../messages.h"
#include "../stop_reason.h"
#include "event_memory.h"
#include "ntrace/nettrace/decoder.h"
#include "ntrace/record/config.h"

typedef struct nt_watch nt_watch;

struct nt_watch {
    const nt_condition *condition;
    const nt_record_config *config;
    uv_loop_t *loop;
    nt_messages *messages;
    void (*fire)(nt_watch *watch, const char *what); /* `what` is for the user, or NULL */
    void *state;                                     /* the kind's own */
    bool has_met_event;                              /* of the right name, whatever its payload */
};

typedef enum {
    NT_TAKES_NOTHING,
    NT_TAKES_OPTIONAL_TEXT,
    NT_TAKES_TIME
} nt_condition_value;

/* One row of the table of conditions. Each function may be NULL. */
typedef struct {
    const char *name; /* as --stop-on takes it; NULL if only a flag of its own gives it */
    nt_condition_value value;
    nt_stop_reason stop_reason;

    /* For a condition in the trace. */
    void (*require_events)(const nt_condition *condition, nt_providers *providers);
    void (*see)(nt_watch *watch, nt_event_memory *memory, const nt_event *event);
    void (*explain_silence)(const nt_watch *watch); /* at the end, if it never fired */

    /* For one outside it. */
    int (*start)(nt_watch *watch, nt_error *error);
    void (*events_flow)(nt_watch *watch); /* an attached process has begun to stream */
    void (*stop)(nt_watch *watch);        /* only after a start that succeeded */
} nt_condition_type;

extern const nt_condition_type nt_stopping_event_condition, nt_exception_condition,
    nt_gc_pause_condition, nt_parent_exit_condition, nt_duration_condition, nt_stop_file_condition,
    nt_named_event_condition;

/* Keeps memory->pause up to date. Call it for each event, before any watch sees that. */
void nt_follow_gc_pause(nt_event_memory *memory, const nt_trace_header *header,
                        const nt_event *event);

#endif
