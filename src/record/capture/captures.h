/* All the captures of a recording, and what they share: the output names and the queues of work. */
#ifndef NT_RECORD_CAPTURES_H
#define NT_RECORD_CAPTURES_H

#include "../outcome.h"
#include "roster.h"

typedef struct nt_captures nt_captures;

/* Each capture calls `callbacks`. The rest is borrowed. `crash_stem` is as in job_facts.h. */
nt_captures *nt_captures_new(uv_loop_t *loop, const nt_outcome *outcome, nt_output_names *names,
                             nt_census *census, const char *crash_stem,
                             const nt_capture_callbacks *callbacks);
void nt_captures_free(nt_captures *captures); /* once its loop has ended */

/* Begins to trace a runtime, or else resumes it. Takes ownership of `identity`. */
void nt_captures_add(nt_captures *captures, nt_runtime *runtime, nt_identity identity);

/* Resumes a runtime, and traces it only if asked to later. Takes ownership of `identity`. */
void nt_captures_spare(nt_captures *captures, nt_runtime *runtime, nt_identity identity);

void nt_captures_visit_spared(nt_captures *captures, nt_spared_visitor *visit, void *context);
char *nt_captures_stem_of_spared(nt_captures *captures, const nt_identity *identity); /* to free */

/* Frees those that have ended, and returns how many. Never call it from one of the callbacks. */
size_t nt_captures_sweep(nt_captures *captures);
size_t nt_captures_count(const nt_captures *captures);
const nt_capture *nt_captures_at(const nt_captures *captures, size_t index);

/* As in nt_job_view. */
void nt_captures_visit(nt_captures *captures, nt_watched_visitor *visit, void *context);
void nt_captures_sample_now(nt_captures *captures, unsigned process);
void nt_captures_take_heap(nt_captures *captures, unsigned process); /* under --with heap */

/*
 * Has the stop first trace those that nt_roster_visit() shows, unless they have an inspection, for
 * one round of samples or a few seconds. Their traces get the mark `label`, unless that is NULL.
 */
void nt_captures_want_stacks(nt_captures *captures, const char *label);
void nt_captures_stop(nt_captures *captures);
void nt_captures_give_up(nt_captures *captures);

/* After a stop, as nt_roster_close(). It waits for the captures to end. */
bool nt_captures_close(nt_captures *captures, nt_stand_ins stand_ins);

bool nt_captures_are_inspecting(const nt_captures *captures); /* for a snapshot */

/* Copies an inspection for the trace of that process. `time` is from uv_hrtime(). */
void nt_captures_keep_inspection(nt_captures *captures, uv_pid_t pid, uint64_t time,
                                 const nt_buf *json);

size_t nt_captures_mark(nt_captures *captures, const char *label); /* in how many traces */
bool nt_captures_have_unwritten_marks(const nt_captures *captures);

/* Copies `request`. Always calls back, once and later. It is a demand, as for --on-demand. */
void nt_captures_snapshot(nt_captures *captures, const nt_snapshot_request *request,
                          nt_snapshots_cb *done, void *owner);

typedef struct {
    uint64_t events; /* so far, in all files; this never falls */
    uint64_t rundown_events;
    nt_trace_results live; /* the caller frees these */
} nt_captures_progress;

nt_captures_progress nt_captures_progress_of(const nt_captures *captures);

/* Whether a capture that has ended had an event of config->providers.items[provider]. */
bool nt_captures_have_heard(const nt_captures *captures, size_t provider);

#endif
