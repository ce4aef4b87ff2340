/* The tracing of one process: its tap, its flow, and the files that they fill. */
#ifndef NT_RECORD_CAPTURE_H
#define NT_RECORD_CAPTURE_H

#include "ntrace/base/list.h"
#include "ntrace/record/flow.h"
#include "ntrace/record/namer.h"
#include "ntrace/record/part.h"
#include "ntrace/record/triggers.h"

/* Others only read these fields. */
typedef struct {
    nt_list link;
    nt_identity identity;
    nt_runtime *runtime;
    nt_tap *tap;
    nt_flow *flow;
    nt_part *part;    /* being written; NULL once the capture has ended */
    nt_part *closing; /* the one before it, until that is final */

    nt_recorder *recorder;
    nt_series series;
    nt_strings kept; /* the rotated files that are final, oldest first */
    nt_event_state events;
    nt_timer *review, *rotation, *exit_time;
    char *reason, *closing_rundown;
    uint64_t checkpoint_size;
    uint64_t marked_up_to; /* the file's size after its last mark */
    bool is_late;          /* the runtime has been running untraced */
    bool announced, rotation_due, out_of_room, has_marks, said_nameless;
} nt_capture;

/* Joins the recorder's list, and resumes the runtime unless it fails. Takes the identity. */
nt_capture *nt_capture_start(nt_recorder *recorder, nt_runtime *runtime, nt_identity identity,
                             nt_error *error);
void nt_capture_free(nt_capture *capture); /* once it has ended */

void nt_capture_stop(nt_capture *capture);
void nt_capture_give_up(nt_capture *capture);

/* False if it is too late for that. */
bool nt_capture_mark(nt_capture *capture, const char *label, uint64_t time);
bool nt_capture_has_unwritten_marks(const nt_capture *capture);

/* Has it look again at what it was waiting for. Here and below, `owner` is the capture. */
void nt_capture_wake(void *owner);

/* ending.c: why the tap closed with no rundown, to follow "the process ". The caller frees it. */
char *nt_capture_explain_ending(const nt_capture *capture);

/* rotation.c */
nt_part *nt_capture_open_part(nt_capture *capture, nt_error *error);
void nt_rotate_if_due(void *owner);
void nt_rotate_soon(void *owner);
void nt_capture_review_closing(nt_capture *capture);
bool nt_capture_retire(nt_capture *capture, nt_part *part); /* reports and frees it, if final */

#endif
