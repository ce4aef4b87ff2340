/*
 * The watches over all of a recording's conditions. Each reports once that it has fired, or again
 * and again if it asks for snapshots.
 */
#ifndef NT_RECORD_WATCHES_H
#define NT_RECORD_WATCHES_H

#include "watch.h"

typedef struct nt_watches nt_watches;

typedef struct {
    unsigned actions; /* NT_ACTION_BIT() of each */
    unsigned process; /* as in nt_watch */
    nt_stop_reason stop_reason;
    bool is_in_process;   /* and not in the job as a whole, or outside it */
    uint64_t began;       /* as in nt_watch */
    uint64_t fired;       /* the uv_hrtime() of the event that met it, or else now */
    uint64_t time;        /* the condition's own, or 0 */
    const char *name;     /* as --stop-on takes it, or NULL */
    const char *what;     /* what happened in the job, for the user; NULL for a cause outside it */
    const char *standing; /* as in nt_watch */
    const char *label;    /* of the mark that it leaves, or NULL */
} nt_firing;

typedef void nt_fired_cb(void *owner, const nt_firing *firing);

nt_watches *nt_watches_new(uv_loop_t *loop, const nt_record_config *config, nt_messages *messages,
                           const nt_job_view *job, nt_fired_cb *fired, void *owner);
void nt_watches_free(nt_watches *watches);

/* May block, so it belongs to the start-up. */
int nt_watches_start(nt_watches *watches, nt_error *error);

/* Each runtime that is found, traced or not, even after the recording has stopped. */
void nt_watches_meet(nt_watches *watches, nt_runtime *runtime, const nt_identity *identity);

/* An attached process has begun to stream. */
void nt_watches_events_flow(nt_watches *watches);

void nt_watches_see(nt_watches *watches, nt_watched_process *process, const nt_trace_header *header,
                    const nt_event *event);

/* Once the files are final: ends all but the watches that can still act on a launched command. */
void nt_watches_end_recording(nt_watches *watches);

/* Says why conditions that look wrongly written never fired. */
void nt_watches_explain_silence(const nt_watches *watches);

#endif
