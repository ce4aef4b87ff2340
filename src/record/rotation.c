/* The succession of a capture's files: opening, rotating, reporting and --keep. */
#include <string.h>

#include "ntrace/record/recorder.h"

nt_part *nt_capture_open_part(nt_capture *capture, nt_error *error)
{
    nt_recorder *recorder = capture->recorder;
    const char *given = recorder->namer.file;
    char *path = nt_namer_next(&recorder->namer, &capture->series,
                               nt_config_rotates(recorder->config), error);
    nt_part *part;

    if (!path)
        return NULL;
    part = nt_part_open(path, capture->runtime, &capture->identity, recorder->config,
                        nt_capture_wake, capture);
    part->is_placeholder = !given || strcmp(path, given) != 0;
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
        nt_warning(capture->recorder, "%s", error.text);
        nt_recorder_stop(capture->recorder, NT_STOP_DISK);
        return;
    }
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

bool nt_capture_retire(nt_capture *capture, nt_part *part)
{
    nt_recorder *recorder = capture->recorder;
    nt_strings *kept = &capture->kept;

    nt_part_advance(part);
    if (part->state != NT_PART_FINAL)
        return false;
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
    return true;
}

void nt_capture_review_closing(nt_capture *capture)
{
    nt_part *closing = capture->closing;

    if (closing->state == NT_PART_OPEN && nt_sidecar_is_done(capture->part->checkpoint))
        nt_part_close(closing, &closing->ending);
    if (nt_capture_retire(capture, closing)) {
        capture->closing = NULL;
        capture->part->holds--;
    }
}
