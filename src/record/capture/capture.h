/* The tracing of one process: its session, the stream that merges its sources, and its files. */
#ifndef NT_RECORD_CAPTURE_H
#define NT_RECORD_CAPTURE_H

#include "../conditions/watched_process.h"
#include "../files/file_series.h"
#include "job_facts.h"
#include "ntrace/native/sampler.h"
#include "ntrace/nettrace/event.h"

typedef struct nt_capture nt_capture;

/* None of these may free the capture. */
typedef struct {
    nt_callback *changed; /* it may have ended, or have written its marks */
    nt_callback *flowing; /* the first bytes have come */
    void (*announced)(void *owner, const nt_identity *identity, const char *path);
    void (*wrote)(void *owner, size_t bytes);
    /* NULL if nothing watches the events. */
    void (*event)(void *owner, nt_watched_process *process, const nt_trace_header *header,
                  const nt_event *event);
    void (*finished_file)(void *owner, nt_trace_result result); /* passes on its ownership */
    void (*made_snapshot)(void *owner, const char *path);
    void (*missed)(void *owner, const nt_error *error); /* some of it goes unrecorded */
    nt_callback *out_of_disk;                           /* for good */
    bool (*make_room)(void *owner, uint64_t bytes);     /* as nt_outcome_make_room() */
    bool (*may_inspect)(void *owner);
    bool (*owes_last_look)(void *owner, uv_pid_t pid); /* as nt_patrol_owes_last_look() */
    void *owner;
} nt_capture_callbacks;

/* What the captures of a recording share. It must outlive them. */
typedef struct {
    nt_series_context series;
    nt_job_facts_context job;
    nt_work_queue inspecting, listing_heaps, naming;
    nt_sampler *cpu_sampler; /* made by the first capture that needs it */
} nt_capture_context;

/*
 * Takes ownership of `identity` and `names`. However it fares, it resumes a runtime that waits for
 * this recorder.
 */
nt_capture *nt_capture_start(nt_capture_context *context, nt_runtime *runtime, nt_identity identity,
                             nt_process_names names, const nt_capture_callbacks *callbacks);
void nt_capture_free(nt_capture *capture); /* once it has ended */

void nt_capture_stop(nt_capture *capture);
void nt_capture_give_up(nt_capture *capture); /* seals what there is, without waiting */
bool nt_capture_has_ended(const nt_capture *capture);
bool nt_capture_is_paused(const nt_capture *capture); /* until the disk has room again */

/* `time` is from uv_hrtime(). False if it is too early or too late for a mark. */
bool nt_capture_mark(nt_capture *capture, const char *label, uint64_t time);
bool nt_capture_has_unwritten_marks(const nt_capture *capture);

bool nt_capture_is_inspecting(const nt_capture *capture); /* for a snapshot */

/* Copies an inspection that was taken elsewhere. False if its trace cannot take that now. */
bool nt_capture_keep_inspection(nt_capture *capture, uint64_t time, const nt_buf *json);

bool nt_capture_can_snapshot(const nt_capture *capture);

/* Takes ownership of `snapshot`, and gives it the reach and the cause of `request`. */
void nt_capture_snapshot(nt_capture *capture, nt_snapshot *snapshot,
                         const nt_snapshot_request *request);

/* Asks for a round of thread samples now, if they are sparse. */
void nt_capture_sample_now(nt_capture *capture);
void nt_capture_take_heap(nt_capture *capture); /* under --with heap */

/* NULL unless its events are flowing. */
nt_watched_process *nt_capture_watched(nt_capture *capture);

typedef struct {
    uint64_t events; /* in all its files; this never falls */
    uint64_t rundown_events;
    const char *live_path; /* borrowed; NULL if no file is being written */
    nt_tally live_tally;
} nt_capture_progress;

nt_capture_progress nt_capture_progress_of(const nt_capture *capture);
nt_runtime *nt_capture_runtime(const nt_capture *capture);
const nt_identity *nt_capture_identity(const nt_capture *capture);
const nt_process_names *nt_capture_names(const nt_capture *capture);
bool nt_capture_made_a_file(const nt_capture *capture);
bool nt_capture_has_heard(const nt_capture *capture, const char *provider);

#endif
