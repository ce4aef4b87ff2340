/* The watch over one condition, and what each kind of condition provides for it. */
#ifndef NT_RECORD_WATCH_H
#define NT_RECORD_WATCH_H

#include "../job/census.h"
#include "../job/patrol.h"
#include "../messages.h"
#include "../stop_reason.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/runtime.h"
#include "ntrace/nettrace/decoder.h"
#include "ntrace/record/config.h"
#include "watched_process.h"

#define NT_LOOK_PERIOD (100 * NT_MILLISECOND)

/* What a watch may ask about the job as a whole. */
typedef struct {
    nt_census *census;
    nt_patrol *patrol;
    nt_work_queue *chores;
    /* Shows `visit` each process whose events are flowing. */
    void (*visit_processes)(void *owner, nt_watched_visitor *visit, void *context);
    /* Asks for a round of thread samples of one, if they are sparse. */
    void (*sample_now)(void *owner, unsigned process);
    /* While not, no watch fires for the sake of one. `process` is as in nt_watch. */
    bool (*wants_snapshot)(void *owner, unsigned process);
    void *owner;
} nt_job_view;

typedef struct nt_watch nt_watch;

struct nt_watch {
    const nt_condition *condition;
    const nt_record_config *config;
    uv_loop_t *loop;
    nt_messages *messages;
    const nt_job_view *job;
    void (*fire)(nt_watch *watch, const char *what); /* `what` is for the user, or NULL */
    void *state;                                     /* the kind's own */
    unsigned process; /* that it is about, numbered as in nt_trace_result; 0 for the whole job */
    uint64_t began;   /* the uv_hrtime() at which what it fires for began; 0 if unknown */
    const char *standing; /* where the job stood when it fired, for the verdict; or NULL */
    bool has_met_event;   /* it has had something to judge, whether or not that fired it */
};

typedef enum {
    NT_TAKES_NOTHING,
    NT_TAKES_OPTIONAL_TEXT,
    NT_TAKES_TIME,
    NT_TAKES_PERCENT,
    NT_TAKES_SIZE
} nt_condition_value;

/* One row of the table of conditions. Each function may be NULL. */
typedef struct {
    const char *name; /* as --stop-on takes it; NULL if only a flag of its own gives it */
    nt_condition_value value;
    uint64_t least_time;
    bool marks_its_time; /* its mark is NAME=TIME, for readers to go by, and not NAME: WHAT */
    nt_stop_reason stop_reason; /* NT_STOP_NONE if it cannot stop a recording */

    void (*require_events)(const nt_condition *condition, nt_providers *providers);

    /*
     * For a condition in a traced process: `see` gets each event, and `look` comes ten times a
     * second. Before any watch has its turn, `follow` and `update` keep what all share up to date.
     */
    void (*follow)(nt_watched_process *process, const nt_trace_header *header,
                   const nt_event *event);
    void (*see)(nt_watch *watch, nt_watched_process *process, const nt_event *event);
    void (*update)(nt_watched_process *process);
    void (*look)(nt_watch *watch, nt_watched_process *process);
    void (*explain_silence)(const nt_watch *watch); /* at the end, if it never fired */

    /* For one outside it. */
    int (*start)(nt_watch *watch, nt_error *error);
    void (*meet)(nt_watch *watch, nt_runtime *runtime, const nt_identity *identity);
    void (*events_flow)(nt_watch *watch); /* an attached process has begun to stream */
    void (*stop)(nt_watch *watch);        /* only after a start that succeeded */
} nt_condition_type;

extern const nt_condition_type nt_stopping_event_condition, nt_exception_condition,
    nt_gc_pause_condition, nt_request_condition, nt_cpu_condition, nt_memory_condition,
    nt_hang_condition, nt_parent_exit_condition, nt_duration_condition, nt_stop_file_condition,
    nt_named_event_condition, nt_ready_condition;

#endif
