#include "ntrace/record/capture.h"

#include <inttypes.h>

#include "ntrace/base/units.h"
#include "ntrace/record/recorder.h"

/* The room that is kept for a rundown; the C# compiler's takes 13 MB. */
#define DISK_RESERVE (64 * NT_MB)

/* See may_rest(). */
#define REST (2 * NT_MILLISECOND)
#define MOST_LAG (250 * NT_MILLISECOND)
#define AMPLE_BUFFER_MB 128

void nt_capture_wake(void *owner)
{
    nt_timer_start(((nt_capture *)owner)->review, 0);
}

/* The room on the disk, in halves of the reserve: 2 or more is plenty. */
static uint64_t room_left(const nt_spool_status *spool)
{
    uint64_t half_reserve = NT_MIN(DISK_RESERVE, spool->capacity / 4) / 2;
    uint64_t unwritten = spool->accepted - spool->written;

    return half_reserve ? (spool->available - NT_MIN(spool->available, unwritten)) / half_reserve
                        : 2;
}

static void on_output(void *owner, const void *bytes, size_t length)
{
    nt_capture *capture = owner;
    nt_recorder *recorder = capture->recorder;
    const nt_spool_status *spool = nt_spool_status_of(capture->part->spool);

    /* A backlog that would fill the disk is dropped, to leave room for the names. */
    if (!room_left(spool) && !nt_flow_session_tally(capture->flow)->rundown_begun)
        capture->out_of_room = true;
    if (capture->out_of_room)
        return;
    nt_spool_write(capture->part->spool, bytes, length);
    if (capture->has_marks)
        capture->marked_up_to = spool->accepted;
    recorder->bytes += length;
    if (recorder->config->max_size && recorder->bytes >= recorder->config->max_size)
        nt_recorder_stop(recorder, NT_STOP_MAX_SIZE);
}

static void on_event(void *owner, const nt_event *event)
{
    nt_capture *capture = owner;

    nt_event_triggers_see(capture->recorder, &capture->events,
                          &nt_flow_session_tally(capture->flow)->header, event);
}

/*
 * A runtime writes each block in several pieces, and waking for every one costs more than copying
 * them. So the socket is left to fill, for as long as that keeps up and nobody waits for the end.
 * One that fills at once, as on macOS and Windows, would only hold the runtime up.
 */
static bool may_rest(const nt_capture *capture)
{
    const nt_tap *tap = capture->tap;

    return capture->announced && tap->state == NT_STATE_STREAMING && tap->is_roomy &&
           tap->drained && tap->options.spec.buffer_mb >= AMPLE_BUFFER_MB &&
           !nt_flow_session_tally(capture->flow)->rundown_begun &&
           !nt_flow_lags(capture->flow, MOST_LAG);
}

static void on_bytes(void *owner)
{
    nt_capture *capture = owner;
    bool rests;

    if (!nt_part_is_used(capture->part)) {
        nt_part_remove_stale_sidecars(capture->part);
        if (nt_config_attaches(capture->recorder->config))
            nt_duration_start(capture->recorder);
    }
    nt_flow_advance(capture->flow);
    rests = may_rest(capture);
    nt_tap_throttle(capture->tap, rests || nt_spool_is_full(capture->part->spool));
    if (rests && !nt_timer_is_running(capture->review))
        nt_timer_start(capture->review, REST);
    if (!capture->announced || nt_flow_fault(capture->flow))
        nt_capture_wake(capture);
}

/* A late start has missed the methods compiled so far, and counts once the checkpoint has them. */
static void announce(nt_capture *capture)
{
    nt_recorder *recorder = capture->recorder;
    const nt_trace_header *header = &nt_flow_session_tally(capture->flow)->header;
    bool streams = capture->tap->state == NT_STATE_STREAMING;

    if (capture->announced || !header->version)
        return;
    if (capture->is_late && streams && nt_part_recovers(capture->part) &&
        !capture->part->checkpoint)
        nt_part_take_checkpoint(capture->part);
    if (capture->is_late && streams && !nt_sidecar_is_done(capture->part->checkpoint))
        return;
    if (!capture->identity.pid)
        capture->identity.pid = header->pid;
    capture->announced = true;
    nt_recorder_started(recorder);
    if (!recorder->processes++ || !recorder->launch)
        nt_note(recorder, "tracing %s (pid %" PRIu64 ") into %s", capture->identity.name,
                capture->identity.pid, capture->part->path);
}

static void give_up_sidecars(nt_capture *capture)
{
    if (capture->closing)
        nt_part_give_up(capture->closing);
    if (capture->part)
        nt_part_give_up(capture->part);
}

static void note_heard_providers(const nt_capture *capture)
{
    nt_recorder *recorder = capture->recorder;
    const nt_providers *providers = &recorder->config->providers;

    for (size_t i = 0; i < providers->count; i++)
        recorder->heard[i] |= nt_flow_has_heard(capture->flow, providers->items[i].name);
}

static void close_last_part(nt_capture *capture)
{
    char *explanation;
    nt_error error;

    nt_flow_finish(capture->flow);
    note_heard_providers(capture);
    explanation = nt_capture_explain_ending(capture);
    capture->reason = nt_format("the process %s", explanation);
    if (!nt_part_is_used(capture->part)) {
        nt_fail(&error, NT_E_NO_SESSION, "no trace of %s (pid %" PRIu64 "): it %s",
                capture->identity.name, capture->identity.pid, explanation);
        nt_recorder_missed(capture->recorder, &error);
    }
    free(explanation);
    nt_part_close(capture->part, &(nt_part_ending){
                                     .tally = *nt_flow_file_tally(capture->flow),
                                     .reason = capture->reason,
                                     .undecodable = nt_flow_fault(capture->flow) != NULL,
                                 });
    /* A runtime that would not serve one session is not waited for again. */
    if (capture->tap->closed_by == NT_ON_DEADLINE || capture->tap->closed_by == NT_ON_GIVE_UP)
        give_up_sidecars(capture);
}

static void warn_if_nameless(nt_capture *capture)
{
    const char *failure = nt_sidecar_failure(capture->part->names);

    /* A process that is exiting grants nothing either, and has its rundown instead. */
    if (!failure || capture->said_nameless || capture->closing ||
        capture->tap->state != NT_STATE_STREAMING)
        return;
    capture->said_nameless = true;
    nt_warning(capture->recorder, "%s will lack names if its process is killed: %s",
               capture->part->path, failure);
}

static void review_open(nt_capture *capture)
{
    const nt_spool_status *spool = nt_spool_status_of(capture->part->spool);
    uint64_t checkpoint_size = nt_sidecar_size(capture->part->checkpoint);

    /* Our stop waits its turn behind a checkpoint's rundown. */
    if (checkpoint_size != capture->checkpoint_size)
        nt_tap_cue(capture->tap, NT_ON_PROGRESS);
    capture->checkpoint_size = checkpoint_size;
    capture->has_marks = nt_flow_holds_marks(capture->flow);
    nt_tap_throttle(capture->tap, nt_spool_is_full(capture->part->spool));
    announce(capture);
    warn_if_nameless(capture);
    if (spool->error || room_left(spool) < 2)
        nt_recorder_stop(capture->recorder, NT_STOP_DISK);
    if (nt_flow_fault(capture->flow))
        nt_capture_stop(capture);
    nt_rotate_if_due(capture);
    if (capture->tap->state == NT_STATE_CLOSED)
        close_last_part(capture);
}

static void review(void *owner)
{
    nt_capture *capture = owner;

    if (capture->closing)
        nt_capture_review_closing(capture);
    if (capture->part && capture->part->state == NT_PART_OPEN)
        review_open(capture);
    if (capture->part && nt_capture_retire(capture, capture->part))
        capture->part = NULL;
    nt_recorder_wake(capture->recorder);
}

static void on_perf_map_reply(void *owner, const nt_reply *reply)
{
    if (!reply->ok && !reply->unanswered)
        nt_warning(owner, "--perf-map: a running process can start one only on .NET 8 or later, "
                          "and not on Windows");
}

/*
 * An exiting runtime ends its sessions in order, each at its next flush. With the user's first, the
 * rundown runs during the wait for the names session.
 */
static void start_session(nt_capture *capture)
{
    nt_recorder *recorder = capture->recorder;
    const nt_record_config *config = recorder->config;
    nt_tap_options tap = {config->spec, config->connect_timeout, config->stop_timeout,
                          on_bytes,     nt_capture_wake,         capture};
    nt_flow_options flow = {on_output, nt_events_are_watched(config) ? on_event : NULL,
                            nt_rotate_if_due, capture, nt_config_rotates(config)};

    capture->tap = nt_tap_open(capture->runtime, &tap);
    capture->flow = nt_flow_new(capture->tap, &flow);
    nt_part_follow_names(capture->part);
    if (!config->no_resume)
        nt_runtime_resume(capture->runtime);
    if (config->perf_map && !config->command)
        nt_runtime_ask(capture->runtime, &(nt_ask){NT_ASK_PERF_MAP}, on_perf_map_reply, recorder);
}

nt_capture *nt_capture_start(nt_recorder *recorder, nt_runtime *runtime, nt_identity identity,
                             nt_error *error)
{
    nt_capture *capture = nt_alloc(1, sizeof(*capture));

    nt_list_add(&recorder->captures, &capture->link);
    capture->recorder = recorder;
    capture->identity = identity;
    capture->runtime = nt_runtime_hold(runtime);
    capture->is_late = !nt_config_suspends(recorder->config);
    capture->review = nt_timer_new(&recorder->loop, review, capture);
    capture->rotation = nt_timer_new(&recorder->loop, nt_rotate_soon, capture);
    capture->exit_time = nt_timer_new(&recorder->loop, nt_capture_wake, capture);
    capture->series = nt_namer_begin(&recorder->namer, &identity);
    capture->part = nt_capture_open_part(capture, error);
    if (!capture->part) {
        nt_capture_free(capture);
        return NULL;
    }
    start_session(capture);
    return capture;
}

void nt_capture_free(nt_capture *capture)
{
    nt_list_remove(&capture->link);
    nt_namer_end(&capture->recorder->namer, &capture->series, capture->kept.count);
    if (capture->flow)
        nt_flow_free(capture->flow);
    nt_tap_free(capture->tap);
    nt_runtime_drop(capture->runtime);
    nt_timer_free(capture->review);
    nt_timer_free(capture->rotation);
    nt_timer_free(capture->exit_time);
    nt_event_state_free(&capture->events);
    nt_strings_free(&capture->kept);
    nt_identity_free(&capture->identity);
    free(capture->closing_rundown);
    free(capture->reason);
    free(capture);
}

void nt_capture_stop(nt_capture *capture)
{
    /* Told not to resume it, there is no first byte to wait for. */
    bool stays_suspended =
        capture->recorder->config->no_resume && capture->tap->state < NT_STATE_STREAMING;

    nt_tap_cue(capture->tap, stays_suspended ? NT_ON_GIVE_UP : NT_ON_STOP);
    nt_capture_wake(capture);
}

void nt_capture_give_up(nt_capture *capture)
{
    nt_tap_cue(capture->tap, NT_ON_GIVE_UP);
    give_up_sidecars(capture);
    if (capture->part)
        nt_spool_drain(capture->part->spool, 0);
}

bool nt_capture_mark(nt_capture *capture, const char *label, uint64_t time)
{
    if (capture->tap->state == NT_STATE_CLOSED)
        return false;
    nt_flow_mark(capture->flow, label, time);
    capture->has_marks = true;
    return true;
}

bool nt_capture_has_unwritten_marks(const nt_capture *capture)
{
    const nt_spool_status *spool = capture->part ? nt_spool_status_of(capture->part->spool) : NULL;

    return spool && !spool->error &&
           (nt_flow_holds_marks(capture->flow) || spool->written < capture->marked_up_to);
}
