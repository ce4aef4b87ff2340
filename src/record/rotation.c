/* The succession of a capture's files: opening, rotating, reporting and --keep. */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/memory.h"
#include "ntrace/record/outcome.h"
#include "ntrace/record/recorder.h"

/* The thread pool has four threads, and writes must never wait behind long conversions. */
#define MOST_SEALING 2

/* How long an exiting process, which serves no checkpoint, may take over its own rundown. */
#define EXIT_TIME (5 * NT_SECOND)

/* Takes `path`. */
static nt_part *open_at(nt_capture *capture, char *path)
{
    const char *given = capture->recorder->namer.file;
    bool existed = given && strcmp(path, given) == 0 && nt_file_exists(path);
    nt_part *part = nt_part_open(path, capture->runtime, &capture->identity,
                                 capture->recorder->config, nt_capture_wake, capture);

    if (part)
        part->is_placeholder = !existed;
    return part;
}

nt_part *nt_capture_open_part(nt_capture *capture, nt_error *error)
{
    nt_recorder *recorder = capture->recorder;
    char *path = nt_namer_next(&recorder->namer, &capture->series,
                               nt_config_rotates(recorder->config), error);
    nt_part *part = path ? open_at(capture, path) : NULL;

    while (path && !part) {
        nt_warning(recorder, "another session is writing the output file; using another name");
        path = nt_create_unique(capture->series.stem, NT_TRACE_EXTENSION, error);
        part = path ? open_at(capture, path) : NULL;
    }
    if (!part)
        return NULL;
    capture->rotation_due = false;
    if (recorder->config->rotate_time)
        nt_timer_start(capture->rotation, recorder->config->rotate_time);
    return part;
}

/*
 * The session goes on; only its file changes, so each event is in exactly one. The new file's
 * checkpoint is also the old file's rundown.
 */
static void rotate(nt_capture *capture)
{
    nt_part *old = capture->part;
    nt_error error;
    nt_part *next = nt_capture_open_part(capture, &error);

    if (!next) {
        nt_recorder_stop(capture->recorder, NT_STOP_DISK);
        nt_recorder_missed(capture->recorder, &error);
        return;
    }
    nt_part_follow_names(next);
    if (nt_config_wants_names(capture->recorder->config))
        nt_part_take_checkpoint(next);
    free(capture->closing_rundown);
    capture->closing_rundown = nt_checkpoint_path(next->path);
    old->ending = (nt_part_ending){
        .tally = *nt_flow_file_tally(capture->flow),
        .reason = "the process gave no rundown when the file was rotated",
        .closing_rundown = capture->closing_rundown,
    };
    next->holds++;
    nt_timer_start(capture->exit_time, EXIT_TIME);
    capture->closing = old;
    capture->part = next;
    capture->marked_up_to = 0;
    nt_flow_begin_file(capture->flow);
    nt_capture_wake(capture);
}

void nt_rotate_if_due(void *owner)
{
    nt_capture *capture = owner;
    const nt_tally *file = nt_flow_file_tally(capture->flow);
    uint64_t limit = capture->recorder->config->rotate_size;

    if ((capture->rotation_due || (limit && file->bytes >= limit)) && file->events &&
        !capture->closing && capture->tap->state == NT_STATE_STREAMING &&
        !nt_flow_session_tally(capture->flow)->rundown_begun && !nt_flow_fault(capture->flow))
        rotate(capture);
}

void nt_rotate_soon(void *owner)
{
    nt_capture *capture = owner;

    capture->rotation_due = true;
    nt_capture_wake(capture);
}

static bool is_sealing(const nt_part *part)
{
    return part && part->state == NT_PART_SEALING;
}

static bool has_free_worker(const nt_recorder *recorder)
{
    int sealing = 0;

    NT_LIST_EACH (link, &recorder->captures) {
        const nt_capture *capture = NT_OWNER(link, nt_capture, link);

        sealing += is_sealing(capture->part) + is_sealing(capture->closing);
    }
    return sealing < MOST_SEALING;
}

bool nt_capture_retire(nt_capture *capture, nt_part *part)
{
    nt_recorder *recorder = capture->recorder;
    nt_strings *kept = &capture->kept;

    if (part->state == NT_PART_DRAINING && has_free_worker(recorder))
        nt_part_advance(part);
    if (part->state != NT_PART_FINAL)
        return false;
    NT_LIST_EACH (link, &recorder->captures)
        nt_capture_wake(NT_OWNER(link, nt_capture, link));
    if (part->status == NT_RECOVERED && capture->is_late && nt_part_recovers(part) &&
        !part->sidecars_of && !nt_sidecar_has_rundown(part->checkpoint))
        nt_warning(recorder,
                   "%s may lack names: its process ended before it had listed the methods "
                   "that it already had",
                   part->path);
    if (nt_part_is_used(part)) {
        nt_outcome_add(recorder, part);
        nt_strings_add(kept, part->path);
    }
    if (recorder->config->keep && kept->count > recorder->config->keep) {
        nt_outcome_delete_trace(recorder, kept->items[0]);
        free(kept->items[0]);
        memmove(kept->items, kept->items + 1, kept->count-- * sizeof(*kept->items));
    }
    nt_part_free(part);
    nt_memory_give_back();
    return true;
}

/* Whether the closing file's rundown has come, or never will. */
static bool find_closing_rundown(nt_capture *capture)
{
    nt_part *next = capture->part;

    if (!next->checkpoint || !nt_sidecar_is_done(next->checkpoint))
        return !next->checkpoint;
    if (nt_sidecar_has_rundown(next->checkpoint))
        return true;
    if (next->state == NT_PART_OPEN)
        return !nt_timer_is_running(capture->exit_time);
    if (!nt_spool_is_idle(next->spool))
        return false;
    /* The session ended first. The last file's rundown serves both, or else the older names do. */
    capture->closing->ending.closing_rundown = next->path;
    capture->closing->leaves_sidecars = true;
    next->sidecars_of = nt_strdup(capture->closing->path);
    return true;
}

void nt_capture_review_closing(nt_capture *capture)
{
    nt_part *closing = capture->closing;

    if (closing->state == NT_PART_OPEN && find_closing_rundown(capture))
        nt_part_close(closing, &closing->ending);
    if (nt_capture_retire(capture, closing)) {
        capture->closing = NULL;
        capture->part->holds--;
    }
}
