#include "capture.h"

#include <inttypes.h>

#include "ending.h"
#include "heaps.h"
#include "inspections.h"
#include "marks.h"
#include "names.h"
#include "ntrace/base/units.h"
#include "samplers.h"
#include "scrubber.h"
#include "streams.h"

/* See may_rest(). */
#define REST (2 * NT_MILLISECOND)
#define MOST_LAG (250 * NT_MILLISECOND)
#define AMPLE_BUFFER_MB 128

struct nt_capture {
    const nt_record_config *config;
    nt_messages *messages;
    nt_capture_callbacks callbacks;
    nt_identity identity;
    nt_process_names names;
    nt_runtime *runtime;
    nt_timer *review, *resume_deadline;
    nt_file_series *files;
    nt_job_facts *job_facts; /* NULL for a process that is out of our sight */
    nt_names *code_names;    /* NULL too if none are to be saved */
    nt_sampler **cpu_sampler;
    nt_work_queue *inspecting, *listing_heaps;

    /* These are NULL until the first file is open. */
    nt_eventpipe_session *session;
    nt_trace_stream *stream;
    nt_marks *marks;
    nt_samplers *samplers;       /* NULL too if nothing is sampled */
    nt_streams *streams;         /* and unless requests are recorded */
    nt_inspections *inspections; /* and unless the process is local */
    nt_heaps *heaps;             /* and until the first is wanted */
    nt_scrubber scrubber;

    nt_watched_process watched;
    char *ending_reason;   /* NULL until the session has closed */
    uint64_t marked_up_to; /* the live file's size after its last mark */
    bool is_resumed, is_announced, wants_stop, has_marks, out_of_room, made_a_file;
};

static void wake(void *owner)
{
    nt_timer_start(((nt_capture *)owner)->review, 0);
}

static const nt_spool *live_spool(const nt_capture *capture)
{
    return nt_file_series_live(capture->files)->spool;
}

static bool is_open(const nt_capture *capture)
{
    return capture->session && capture->session->state != NT_STATE_CLOSED;
}

static void resume(void *owner)
{
    nt_capture *capture = owner;

    nt_timer_stop(capture->resume_deadline);
    if (!capture->is_resumed && !capture->config->no_resume)
        nt_runtime_resume(capture->runtime);
    capture->is_resumed = true;
}

/* From the trace stream. */

static void on_output(void *owner, const void *bytes, size_t length)
{
    nt_capture *capture = owner;

    /* A backlog that would fill the disk is dropped, to leave room for the names. */
    if (nt_spool_room(live_spool(capture)) == NT_ROOM_NONE &&
        !nt_trace_stream_session_tally(capture->stream)->rundown_begun) {
        if (nt_config_rotates(capture->config))
            nt_file_series_pause(capture->files);
        else
            capture->out_of_room = true;
    }
    if (capture->out_of_room || nt_capture_is_paused(capture))
        return;
    nt_file_series_write(capture->files, bytes, length);
    if (capture->has_marks)
        capture->marked_up_to = nt_spool_status_of(live_spool(capture))->accepted;
    capture->callbacks.wrote(capture->callbacks.owner, length);
}

static void on_event(void *owner, const nt_event *event)
{
    nt_capture *capture = owner;

    capture->watched.event_time = nt_trace_stream_time(capture->stream, event->timestamp);
    capture->callbacks.event(capture->callbacks.owner, &capture->watched,
                             &nt_trace_stream_session_tally(capture->stream)->header, event);
}

static bool admit(void *owner, nt_event *event)
{
    nt_capture *capture = owner;

    return (!capture->config->samples_threads || nt_samplers_admit(capture->samplers, event)) &&
           (!capture->streams ||
            nt_scrubber_admit(&capture->scrubber, event, nt_streams_see(capture->streams, event)));
}

static void on_address(void *owner, uint64_t address)
{
    nt_names_want(((nt_capture *)owner)->code_names, address);
}

static bool seems_stream(void *owner, uint64_t activity)
{
    nt_capture *capture = owner;

    return capture->streams && nt_streams_include(capture->streams, activity);
}

/* From the session. */

static bool is_streaming(void *owner)
{
    const nt_capture *capture = owner;

    return capture->session->state == NT_STATE_STREAMING &&
           !nt_trace_stream_session_tally(capture->stream)->rundown_begun &&
           !nt_trace_stream_fault(capture->stream);
}

/*
 * A runtime writes each block in several pieces, and waking for every one costs more than copying
 * them. So the socket is left to fill, for as long as that keeps up and nobody waits for the end.
 * One that fills at once, as on macOS and Windows, would only hold the runtime up.
 */
static bool may_rest(nt_capture *capture)
{
    const nt_eventpipe_session *session = capture->session;

    return capture->is_announced && is_streaming(capture) && session->is_roomy &&
           session->drained && capture->config->spec.buffer_mb >= AMPLE_BUFFER_MB &&
           !nt_trace_stream_lags(capture->stream, MOST_LAG);
}

static void on_bytes(void *owner)
{
    nt_capture *capture = owner;
    bool rests;

    if (!nt_trace_file_is_used(nt_file_series_live(capture->files)))
        capture->callbacks.flowing(capture->callbacks.owner);
    nt_trace_stream_advance(capture->stream);
    rests = may_rest(capture);
    nt_eventpipe_session_throttle(capture->session,
                                  rests || nt_file_series_is_full(capture->files));
    if (rests && !nt_timer_is_running(capture->review))
        nt_timer_start(capture->review, REST);
    if (!capture->is_announced || nt_trace_stream_fault(capture->stream))
        wake(capture);
}

static void on_perf_map_reply(void *messages, const nt_reply *reply)
{
    if (!reply->ok && !reply->unanswered)
        nt_warning(messages, "--perf-map: a running process can start one only on .NET 8 or later, "
                             "and not on Windows");
}

/* From the file series. */

/*
 * An exiting runtime ends its sessions in order, each at its next flush. With the user's first, the
 * rundown runs during the wait for the names session.
 */
static void on_opened(void *owner)
{
    nt_capture *capture = owner;
    const nt_record_config *config = capture->config;
    bool has_been_running = capture->is_resumed || !nt_config_suspends(config) ||
                            nt_config_spares(config, capture->identity.is_sdk);
    nt_scrubber scrubber = nt_scrubber_for(&config->providers);
    nt_eventpipe_session_options session = {
        config->spec, config->connect_timeout, config->stop_timeout, on_bytes, wake, capture};
    nt_trace_stream_options stream = {
        .write = on_output,
        .event = capture->callbacks.event ? on_event : NULL,
        .admit = config->samples_threads || scrubber.has_notes ? admit : NULL,
        .address = on_address,
        .owner = capture,
        .rewrites =
            nt_config_rotates(config) || nt_samplers_need_rewriting(config) || scrubber.has_notes,
        .sample_interval = config->sample_interval,
        .secrets = &capture->identity.secrets,
    };
    nt_samplers_options samplers = {
        capture->runtime,        &capture->identity,   config,
        capture->messages,       capture->cpu_sampler, capture->callbacks.missed,
        capture->callbacks.owner};

    samplers.reads_stacks = nt_samplers_choose(config, &capture->identity, &session.spec);
    capture->session = nt_eventpipe_session_open(capture->runtime, &session);
    capture->stream = nt_trace_stream_new(capture->session, &stream);
    capture->marks = nt_marks_new(capture->stream);
    nt_names_join(capture->code_names, capture->stream);
    if (capture->identity.is_local)
        capture->inspections = nt_inspections_new(capture->stream, capture->inspecting,
                                                  &capture->identity, wake, capture);
    capture->scrubber = scrubber;
    if (scrubber.has_notes)
        capture->streams = nt_streams_new(capture->stream, nt_runtime_loop(capture->runtime),
                                          capture->identity.is_local);
    capture->samplers = nt_samplers_start(capture->stream, &samplers);
    if (capture->job_facts)
        nt_job_facts_join(capture->job_facts, capture->stream, capture->samplers ? NULL : config);
    nt_file_series_follow_names(capture->files, has_been_running);
    resume(capture);
    if (config->perf_map && !config->command)
        nt_runtime_ask(capture->runtime, &(nt_ask){NT_ASK_PERF_MAP}, on_perf_map_reply,
                       capture->messages);
    if (capture->wants_stop)
        nt_capture_stop(capture);
}

static void on_announced(void *owner)
{
    nt_capture *capture = owner;

    if (!capture->identity.pid)
        capture->identity.pid = nt_trace_stream_session_tally(capture->stream)->header.pid;
    capture->is_announced = true;
    capture->callbacks.announced(capture->callbacks.owner, &capture->identity,
                                 nt_file_series_live(capture->files)->path);
}

static void on_failed(void *owner, const nt_error *error)
{
    nt_capture *capture = owner;

    if (capture->session)
        capture->callbacks.out_of_disk(capture->callbacks.owner);
    else if (!nt_config_attaches(capture->config))
        nt_runtime_resume(capture->runtime);
    capture->callbacks.missed(capture->callbacks.owner, error);
}

static const nt_tally *file_tally(void *owner)
{
    return nt_trace_stream_file_tally(((nt_capture *)owner)->stream);
}

/* Once the session has closed, the stream takes all that is left. */
static bool owes_events(void *owner)
{
    const nt_capture *capture = owner;

    return !capture->ending_reason && (nt_inspections_are_pending(capture->inspections) ||
                                       nt_heaps_are_pending(capture->heaps));
}

static bool owes_names(void *owner)
{
    return nt_names_are_owed(((nt_capture *)owner)->code_names);
}

static bool has_all_names(void *owner)
{
    return nt_names_suffice(((nt_capture *)owner)->code_names);
}

static nt_seal_notes on_cut(void *owner)
{
    nt_capture *capture = owner;
    nt_seal_notes notes = nt_trace_stream_take_notes(capture->stream);

    capture->marked_up_to = 0;
    nt_watched_process_begin_file(&capture->watched);
    nt_trace_stream_begin_file(capture->stream);
    return notes;
}

static void on_finished(void *owner, nt_trace_result result)
{
    nt_capture *capture = owner;

    capture->made_a_file = true;
    result.process = capture->names.process;
    capture->callbacks.finished_file(capture->callbacks.owner, result);
}

static bool make_room(void *owner, uint64_t bytes)
{
    nt_capture *capture = owner;

    return capture->callbacks.make_room(capture->callbacks.owner, bytes);
}

/* What follows from the new state, decided on the loop and never beneath a caller. */

static void close_files(nt_capture *capture)
{
    nt_input closed_by = capture->session->closed_by;
    char *explanation;
    nt_error error;

    nt_trace_stream_finish(capture->stream);
    if (capture->samplers)
        nt_samplers_finish(capture->samplers);
    explanation = capture->out_of_room || nt_capture_is_paused(capture) ||
                          nt_spool_status_of(live_spool(capture))->error
                      ? nt_strdup(NT_OUTRAN_DISK)
                      : nt_explain_ending(&capture->identity, capture->session, capture->stream);
    capture->ending_reason = nt_format("the process %s", explanation);
    if (!nt_trace_file_is_used(nt_file_series_live(capture->files))) {
        nt_fail(&error, NT_E_NO_SESSION, "no trace of %s (pid %" PRIu64 "): it %s",
                capture->identity.name, capture->identity.pid, explanation);
        capture->callbacks.missed(capture->callbacks.owner, &error);
    } else if (nt_capture_is_paused(capture)) {
        nt_fail(&error, NT_E_IO,
                "the disk was still full when the recording of %s (pid %" PRIu64 ") ended",
                capture->identity.name, capture->identity.pid);
        capture->callbacks.missed(capture->callbacks.owner, &error);
    }
    free(explanation);
    nt_file_series_close(capture->files,
                         &(nt_file_ending){
                             .tally = *file_tally(capture),
                             .reason = capture->ending_reason,
                             .undecodable = nt_trace_stream_fault(capture->stream) != NULL,
                             .notes = nt_trace_stream_take_notes(capture->stream),
                         });
    /* A runtime that would not serve one session is not waited for again. */
    if (closed_by == NT_INPUT_DEADLINE || closed_by == NT_INPUT_GIVE_UP)
        nt_file_series_give_up(capture->files, false);
}

static bool has_all_facts(nt_capture *capture)
{
    const nt_eventpipe_session *session = capture->session;
    bool is_ending =
        session->closed_by == NT_INPUT_STREAM_END &&
        (!session->stopped_at || !nt_trace_stream_session_tally(capture->stream)->rundown_begun);

    nt_trace_stream_stop_sources(capture->stream);
    if (capture->job_facts && !nt_job_facts_gather(capture->job_facts, is_ending))
        return false;
    /* In a file of its own, that look would pass for all that is known of the process's end. */
    if (capture->callbacks.owes_last_look(capture->callbacks.owner, capture->watched.pid)) {
        nt_timer_start(capture->review, REST);
        return false;
    }
    if (nt_capture_is_inspecting(capture) || nt_heaps_are_listing(capture->heaps))
        return false;
    nt_trace_stream_flush(capture->stream);
    return !owes_names(capture);
}

static void review_session(nt_capture *capture)
{
    const nt_spool *spool = live_spool(capture);
    int error = nt_spool_status_of(spool)->error;
    bool is_short = error == UV_ENOSPC || nt_spool_room(spool) != NT_ROOM_PLENTY;

    capture->has_marks = nt_marks_are_pending(capture->marks);
    if ((error && error != UV_ENOSPC) || (is_short && !nt_config_rotates(capture->config)))
        capture->callbacks.out_of_disk(capture->callbacks.owner);
    if (nt_trace_stream_fault(capture->stream) && !capture->wants_stop)
        nt_capture_stop(capture);
    if (!is_open(capture) && has_all_facts(capture))
        close_files(capture);
}

static void review(void *owner)
{
    nt_capture *capture = owner;

    if (capture->session && !capture->ending_reason)
        review_session(capture);
    nt_file_series_advance(capture->files);
    if (is_open(capture))
        nt_eventpipe_session_throttle(capture->session, nt_file_series_is_full(capture->files));
    capture->callbacks.changed(capture->callbacks.owner);
}

static void inspect(void *owner)
{
    nt_capture *capture = owner;

    if (is_open(capture) && capture->is_announced && !nt_capture_is_paused(capture) &&
        capture->callbacks.may_inspect(capture->callbacks.owner))
        nt_inspections_take(capture->inspections);
}

nt_capture *nt_capture_start(nt_capture_context *context, nt_runtime *runtime, nt_identity identity,
                             nt_process_names names, const nt_capture_callbacks *callbacks)
{
    nt_capture *capture = nt_alloc(1, sizeof(*capture));
    nt_series_callbacks series = {
        .changed = wake,
        .opened = on_opened,
        .announced = on_announced,
        .failed = on_failed,
        .is_streaming = is_streaming,
        .tally = file_tally,
        .owes_events = owes_events,
        .owes_names = owes_names,
        .has_all_names = has_all_names,
        .cut = on_cut,
        .finished = on_finished,
        .make_room = make_room,
        .owner = capture,
    };

    *capture =
        (nt_capture){context->series.config, context->series.messages, *callbacks, identity, names};
    capture->cpu_sampler = &context->cpu_sampler;
    capture->inspecting = &context->inspecting;
    capture->listing_heaps = &context->listing_heaps;
    capture->watched =
        (nt_watched_process){names.process, identity.is_local ? (uv_pid_t)identity.pid : 0,
                             seems_stream, inspect, capture};
    if (identity.is_local)
        capture->job_facts = nt_job_facts_new(&context->job, nt_runtime_loop(runtime),
                                              (uv_pid_t)identity.pid, wake, capture);
    if (identity.is_local && nt_config_wants_names(capture->config) &&
        !capture->config->no_recovery)
        capture->code_names = nt_names_new(&context->naming, &identity, wake, capture);
    capture->runtime = nt_runtime_hold(runtime);
    capture->review = nt_timer_new(nt_runtime_loop(runtime), review, capture);
    capture->resume_deadline = nt_timer_new(nt_runtime_loop(runtime), resume, capture);
    /* A disk that hangs must not keep a process from starting. */
    nt_timer_start(capture->resume_deadline, capture->config->connect_timeout);
    capture->files =
        nt_file_series_new(&context->series, runtime, &capture->identity, &capture->names, &series);
    return capture;
}

void nt_capture_free(nt_capture *capture)
{
    nt_trace_stream_free(capture->stream);
    nt_names_free(capture->code_names);
    nt_job_facts_free(capture->job_facts);
    nt_eventpipe_session_free(capture->session);
    nt_file_series_free(capture->files);
    nt_runtime_drop(capture->runtime);
    nt_timer_free(capture->review);
    nt_timer_free(capture->resume_deadline);
    nt_watched_process_free(&capture->watched);
    nt_process_names_free(&capture->names);
    nt_identity_free(&capture->identity);
    free(capture->ending_reason);
    nt_scrubber_free(&capture->scrubber);
    free(capture);
}

void nt_capture_stop(nt_capture *capture)
{
    bool stays_suspended;

    capture->wants_stop = true;
    /* A session that ends while a heap is being listed has that listed again. */
    if (!capture->session || nt_heaps_are_listing(capture->heaps))
        return;
    /* If we were told not to resume it, there is no first byte to wait for. */
    stays_suspended = capture->config->no_resume && capture->session->state < NT_STATE_STREAMING;
    nt_trace_stream_stop_sources(capture->stream);
    nt_eventpipe_session_input(capture->session,
                               stays_suspended ? NT_INPUT_GIVE_UP : NT_INPUT_STOP);
    wake(capture);
}

void nt_capture_give_up(nt_capture *capture)
{
    if (!capture->session)
        return;
    nt_inspections_give_up(capture->inspections);
    nt_heaps_give_up(capture->heaps);
    nt_eventpipe_session_input(capture->session, NT_INPUT_GIVE_UP);
    nt_file_series_give_up(capture->files, true);
}

bool nt_capture_has_ended(const nt_capture *capture)
{
    return nt_file_series_has_ended(capture->files);
}

bool nt_capture_is_paused(const nt_capture *capture)
{
    return nt_file_series_is_paused(capture->files);
}

bool nt_capture_mark(nt_capture *capture, const char *label, uint64_t time)
{
    if (!is_open(capture) || nt_capture_is_paused(capture))
        return false;
    nt_marks_add(capture->marks, label, time);
    capture->has_marks = true;
    return true;
}

bool nt_capture_has_unwritten_marks(const nt_capture *capture)
{
    const nt_trace_file *file = nt_file_series_live(capture->files);

    if (!file)
        return false;
    return (is_open(capture) && nt_marks_are_pending(capture->marks)) ||
           (!nt_spool_is_idle(file->spool) &&
            nt_spool_status_of(file->spool)->written < capture->marked_up_to);
}

bool nt_capture_is_inspecting(const nt_capture *capture)
{
    return nt_inspections_are_reading(capture->inspections);
}

bool nt_capture_keep_inspection(nt_capture *capture, uint64_t time, const nt_buf *json)
{
    if (!capture->inspections || !capture->is_announced || capture->ending_reason ||
        nt_capture_is_paused(capture))
        return false;
    nt_inspections_add(capture->inspections, time, json);
    return true;
}

bool nt_capture_can_snapshot(const nt_capture *capture)
{
    return capture->session && capture->session->state == NT_STATE_STREAMING &&
           !nt_file_series_live(capture->files)->is_special;
}

void nt_capture_snapshot(nt_capture *capture, nt_snapshot *snapshot,
                         const nt_snapshot_request *request)
{
    const nt_trace_stream *stream = capture->stream;
    nt_snapshot_cause cause = request->cause;

    cause.began = nt_trace_stream_ticks(stream, cause.began);
    cause.fired = nt_trace_stream_ticks(stream, cause.fired);
    if (request->from)
        nt_snapshot_reach_back(snapshot, nt_trace_stream_ticks(stream, request->from), &cause);
    inspect(capture);
    nt_file_series_snapshot(capture->files, snapshot);
}

void nt_capture_sample_now(nt_capture *capture)
{
    if (capture->samplers)
        nt_samplers_sample_now(capture->samplers);
}

static void on_heap(void *owner)
{
    nt_capture *capture = owner;

    if (capture->wants_stop)
        nt_capture_stop(capture);
    wake(capture);
}

void nt_capture_take_heap(nt_capture *capture)
{
    if (!capture->config->providers.takes_heaps || !is_open(capture) || capture->wants_stop ||
        nt_capture_is_paused(capture))
        return;
    if (!capture->heaps)
        capture->heaps = nt_heaps_new(capture->stream, capture->listing_heaps, capture->messages,
                                      on_heap, capture);
    nt_heaps_take(capture->heaps, capture->watched.pid, capture->config->stop_timeout);
}

nt_watched_process *nt_capture_watched(nt_capture *capture)
{
    if (!capture->is_announced || !is_streaming(capture))
        return NULL;
    capture->watched.lost = nt_trace_stream_session_tally(capture->stream)->lost;
    capture->watched.sampler_thread =
        nt_trace_stream_session_tally(capture->stream)->sampler_thread;
    return &capture->watched;
}

nt_capture_progress nt_capture_progress_of(const nt_capture *capture)
{
    const nt_trace_file *file = nt_file_series_live(capture->files);

    if (!capture->stream)
        return (nt_capture_progress){0};
    return (nt_capture_progress){
        .events = nt_trace_stream_events(capture->stream),
        .rundown_events = nt_trace_stream_session_tally(capture->stream)->rundown_events,
        .live_path = file ? file->path : NULL,
        .live_tally = *nt_trace_stream_file_tally(capture->stream),
    };
}

nt_runtime *nt_capture_runtime(const nt_capture *capture)
{
    return capture->runtime;
}

const nt_identity *nt_capture_identity(const nt_capture *capture)
{
    return &capture->identity;
}

const nt_process_names *nt_capture_names(const nt_capture *capture)
{
    return &capture->names;
}

bool nt_capture_made_a_file(const nt_capture *capture)
{
    return capture->made_a_file;
}

bool nt_capture_has_heard(const nt_capture *capture, const char *provider)
{
    return capture->stream && nt_trace_stream_has_heard(capture->stream, provider);
}
