/* A tap: one EventPipe session of a runtime, run by the stop controller. */
#ifndef NT_RECORD_TAP_H
#define NT_RECORD_TAP_H

#include "ntrace/ipc/runtime.h"
#include "ntrace/os/timer.h"
#include "ntrace/record/controller.h"

typedef struct {
    nt_session_spec spec; /* its providers must outlive the tap */
    uint64_t connect_timeout, stop_timeout;
    nt_callback *received; /* `input` has grown; the owner consumes what it can */
    nt_callback *closed;   /* may run inside nt_tap_cue(); neither may free the tap */
    void *owner;
} nt_tap_options;

/* An owner reads the first group of fields, and changes only `input`. */
typedef struct {
    nt_state state;
    nt_cue closed_by;
    char *refusal; /* after NT_ON_REFUSED: why, to follow "process 12 " */
    nt_buf input;
    bool is_roomy;                              /* the stream can hold a whole block unread */
    bool drained;                               /* the last read took all that there was */
    uint64_t asked_at, accepted_at, stopped_at; /* uv_hrtime(); 0 until then */

    nt_tap_options options;
    nt_runtime *runtime;
    nt_request *request;
    nt_conn *stream;
    nt_timer *deadline;
    uint64_t session;
} nt_tap;

nt_tap *nt_tap_open(nt_runtime *runtime, const nt_tap_options *options);
void nt_tap_free(nt_tap *tap); /* takes NULL */

/* An owner gives NT_ON_STOP, NT_ON_PROGRESS, NT_ON_GIVE_UP, and NT_ON_STREAM_END at an end tag. */
void nt_tap_cue(nt_tap *tap, nt_cue cue);

/* Pauses or resumes reading. The runtime buffers meanwhile, and then drops events. */
void nt_tap_throttle(nt_tap *tap, bool paused);

#endif
