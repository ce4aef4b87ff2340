/* What the conditions remember of one traced process. All conditions of a kind share it. */
#ifndef NT_RECORD_WATCHED_PROCESS_H
#define NT_RECORD_WATCHED_PROCESS_H

#include "ntrace/nettrace/trackers.h"
#include "ntrace/os/process_usage.h"

/* Times are from uv_hrtime(), here and below. */
typedef struct {
    nt_web_request request;
    uint64_t age, age_before; /* for how long it is known to have run: now, and a look ago */
    bool was_sampled, was_inspected;
} nt_open_request;

typedef struct {
    nt_request_tracker tracker; /* of nt_open_request */
    nt_open_request ended;      /* by the latest event; else it has no name */
    uint64_t heard_until;       /* every event before this has come */
    uint64_t doubted_until;     /* until then, none is judged before it has ended */
    uint64_t inspected_at;      /* for the sake of a slow one */
    uint64_t silent_looks;      /* since the latest event */
    uint64_t lost;              /* the process's count at the last look */
    bool has_had_any;
} nt_open_requests;

typedef struct {
    uint64_t time, cpu, memory;
} nt_usage_reading;

/* For how many seconds `cpu` and `memory` must stay above their limit. */
enum {
    NT_HIGH_SECONDS = 5
};

typedef struct {
    nt_process_meter *meter;
    nt_usage_reading readings[NT_HIGH_SECONDS + 2]; /* a second apart, the newest first */
    bool is_fresh;                                  /* this look has taken the newest */
} nt_usage_history;

/* Set the first five, and zero the rest. */
typedef struct {
    unsigned number;                                      /* as in nt_trace_result */
    uv_pid_t pid;                                         /* 0 if it is out of our sight */
    bool (*seems_stream)(void *owner, uint64_t activity); /* asks about an open request */
    void (*inspect)(void *owner);                         /* asks for an inspection in its trace */
    void *owner;

    uint64_t event_time;     /* of the latest event */
    uint64_t lost;           /* events so far; up to date for a look */
    uint64_t sampler_thread; /* likewise; 0 without one */
    nt_buf types;            /* by index: whether that type is the stopping event's */
    nt_pause_tracker pauses;
    uint64_t pause; /* nanoseconds, if the latest event ended one; else 0 */
    nt_open_requests requests;
    nt_usage_history usage;
} nt_watched_process;

typedef void nt_watched_visitor(void *context, nt_watched_process *process);

/* Each file numbers its types of event afresh. */
void nt_watched_process_begin_file(nt_watched_process *process);

void nt_watched_process_free(nt_watched_process *process);

#endif
