/* One EventPipe session of a runtime. It does what the stop controller says. */
#ifndef NT_RECORD_EVENTPIPE_SESSION_H
#define NT_RECORD_EVENTPIPE_SESSION_H

#include "controller.h"
#include "ntrace/ipc/runtime.h"
#include "ntrace/nettrace/decoder.h"
#include "ntrace/os/timer.h"

/* What to say of a process whose session `is_unreachable`. */
#define NT_SOCKET_IS_GONE "cannot be reached: something has deleted its diagnostic socket"

/* Neither callback may free the session. */
typedef struct {
    nt_session_spec spec;                   /* its providers must outlive the session */
    uint64_t connect_timeout, stop_timeout; /* nanoseconds */
    nt_callback *received;                  /* `unread` has grown; the owner consumes what it can */
    nt_callback *closed;                    /* may run inside nt_eventpipe_session_input() */
    void *owner;
} nt_eventpipe_session_options;

/* An owner reads the first group of fields, and changes only `unread`. */
typedef struct nt_eventpipe_session {
    nt_state state;
    nt_input closed_by;
    char *refusal;       /* after NT_INPUT_REFUSED: why, in words that follow "process 12 " */
    bool is_unreachable; /* its last command found the runtime's socket gone */
    nt_buf unread;
    bool is_roomy;                              /* the connection can hold a whole block unread */
    bool drained;                               /* the last read took all that there was */
    uint64_t asked_at, accepted_at, stopped_at; /* uv_hrtime(); 0 until then */

    nt_eventpipe_session_options options;
    nt_runtime *runtime;
    nt_request *request, *version_request;
    bool holds_header; /* in `unread`, until the runtime is known to be running */
    nt_timer *waking;
    struct nt_eventpipe_session *probe;
    nt_conn *stream;
    nt_timer *deadline;
    uint64_t timeout; /* the nanoseconds without progress after which the deadline passes */
    uint64_t id;
} nt_eventpipe_session;

nt_eventpipe_session *nt_eventpipe_session_open(nt_runtime *runtime,
                                                const nt_eventpipe_session_options *options);
void nt_eventpipe_session_free(nt_eventpipe_session *session); /* NULL is allowed */

/*
 * An owner gives NT_INPUT_STOP, NT_INPUT_PROGRESS and NT_INPUT_GIVE_UP, and NT_INPUT_STREAM_END
 * when it meets the end tag.
 */
void nt_eventpipe_session_input(nt_eventpipe_session *session, nt_input input);

/* For an owner that keeps no bytes: consumes each whole block, and closes at the end or a fault. */
void nt_eventpipe_session_decode(nt_eventpipe_session *session, nt_decoder *decoder);

/* Pauses or resumes reading. The runtime buffers meanwhile, and then drops events. */
void nt_eventpipe_session_throttle(nt_eventpipe_session *session, bool paused);

#endif
