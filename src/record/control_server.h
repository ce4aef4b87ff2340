/* The recorder's side of the control protocol, for the front and for commands such as `stop`. */
#ifndef NT_RECORD_CONTROL_SERVER_H
#define NT_RECORD_CONTROL_SERVER_H

#include "job/census.h"
#include "messages.h"
#include "ntrace/base/json.h"
#include "ntrace/os/signals.h"
#include "ntrace/os/timer.h"
#include "stop_reason.h"
#include "trace_result.h"

typedef struct nt_control_server nt_control_server;

/* What `sessions` and the front's progress line show. */
typedef struct {
    const char *session, *state;
    uint64_t elapsed; /* nanoseconds */
    uint64_t bytes, events, rundown_events;
    const nt_trace_results *final; /* borrowed */
    nt_trace_results live;         /* the receiver frees these */
    const nt_messages *messages;
} nt_session_status;

/* What clients ask of the recorder. */
typedef struct {
    void (*stop)(void *owner, nt_stop_reason reason);
    void (*signal)(void *owner, nt_signal_kind kind, int number);
    nt_callback *resume;                            /* after Ctrl-Z */
    size_t (*mark)(void *owner, const char *label); /* returns in how many traces */
    bool (*has_unwritten_marks)(void *owner);
    void (*snapshot)(void *owner, const nt_snapshot_request *request, nt_snapshots_cb *done,
                     void *context);
    nt_session_status (*status)(void *owner);
    void (*list_job)(void *owner, nt_process_visitor *visit, void *context); /* those that run */
    nt_callback *front_gone;
    nt_callback *changed; /* call nt_control_server_review() soon */
    void *owner;
} nt_control_callbacks;

/* Takes ownership of the connection to the front. */
nt_control_server *nt_control_server_new(uv_loop_t *loop, uv_file front,
                                         const nt_control_callbacks *callbacks);
void nt_control_server_free(nt_control_server *server); /* once its loop has ended */

/* `owner` is the server. After a failure it can be tried again. */
int nt_control_server_listen(void *owner, const char *address, nt_error *error);

/* What the front is told unasked. */
void nt_control_server_say(nt_control_server *server, bool is_warning, const char *text);
void nt_control_server_say_started(nt_control_server *server, const cJSON *entry);
void nt_control_server_say_stopping(nt_control_server *server, nt_stop_reason reason);

/* What clients wait for. */
typedef struct {
    const cJSON *entry; /* the registry's, once that holds the outcome; until then NULL */
    bool keeps_command; /* ntrace has done nothing to end it */
    bool has_ended;
    const nt_error *failure; /* why no session could be started, or NULL */
} nt_session_news;

/* Answers the clients whose wait is over. Once the session has ended, sends them all away. */
void nt_control_server_review(nt_control_server *server, const nt_session_news *news);

/* With 0 just before the command is started, and with its id just after. */
void nt_control_server_say_launching(nt_control_server *server, uv_pid_t command);

#endif
