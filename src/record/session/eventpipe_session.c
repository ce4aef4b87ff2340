#include "eventpipe_session.h"

#include "ntrace/base/units.h"

/* A little over the largest block that runtimes send, so that most arrive in one read. */
#define READ_STEP (128 * NT_KB)

/* What a healthy runtime on a busy machine needs to answer, once nobody wants to wait. */
#define BRIEF_WAIT (2 * NT_SECOND)

static void on_stream(void *owner, ssize_t count)
{
    nt_eventpipe_session *session = owner;

    session->drained = count < (ssize_t)READ_STEP;
    nt_eventpipe_session_input(session, count < 0 ? NT_INPUT_STREAM_END : NT_INPUT_BYTES);
    if (count > 0)
        session->options.received(session->options.owner);
}

static void set_deadline(nt_eventpipe_session *session, uint64_t timeout)
{
    session->timeout = timeout;
    nt_timer_start(session->deadline, timeout);
}

/* The time does not count during which the runtime was visibly at work on another command. */
static void on_deadline(void *owner)
{
    nt_eventpipe_session *session = owner;
    uint64_t progress = nt_runtime_last_progress(session->runtime), idle = uv_hrtime() - progress;

    if (progress && idle < session->timeout)
        nt_timer_start(session->deadline, session->timeout - idle);
    else
        nt_eventpipe_session_input(session, NT_INPUT_DEADLINE);
}

static bool found_no_socket(const nt_reply *reply)
{
    return reply->unanswered == UV_ENOENT;
}

static void on_collect_reply(void *owner, const nt_reply *reply)
{
    nt_eventpipe_session *session = owner;
    nt_cursor payload = reply->payload;

    session->request = NULL;
    session->is_unreachable = found_no_socket(reply);
    if (reply->ok) {
        session->stream = reply->stream;
        session->is_roomy = nt_conn_capacity(session->stream) >= READ_STEP;
        session->id = nt_take_u64(&payload);
        session->asked_at = reply->sent_at;
        session->accepted_at = uv_hrtime();
    } else if (reply->code == NT_UNKNOWN_COMMAND && session->options.spec.blocks) {
        session->refusal = nt_strdup("cannot use --buffering-mode block, which needs .NET 11");
    } else {
        session->refusal = nt_reply_explain(reply);
    }
    nt_eventpipe_session_input(session, reply->ok ? NT_INPUT_ACCEPTED : NT_INPUT_REFUSED);
}

static void on_stop_reply(void *owner, const nt_reply *reply)
{
    nt_eventpipe_session *session = owner;

    session->request = NULL;
    session->is_unreachable = found_no_socket(reply);
    if (session->is_unreachable)
        nt_eventpipe_session_input(session, NT_INPUT_UNREACHABLE);
}

static void send_stop(nt_eventpipe_session *session)
{
    nt_ask ask = {.kind = NT_ASK_STOP, .session = session->id};

    session->stopped_at = uv_hrtime();
    session->request = nt_runtime_ask(session->runtime, &ask, on_stop_reply, session);
}

static void disconnect(nt_eventpipe_session *session)
{
    nt_timer_stop(session->deadline);
    nt_request_cancel(session->request);
    nt_conn_close(session->stream);
    session->request = NULL;
    session->stream = NULL;
}

void nt_eventpipe_session_input(nt_eventpipe_session *session, nt_input input)
{
    nt_step step = nt_controller_step(session->state, input);

    session->state = step.state;
    if (input == NT_INPUT_PROGRESS)
        nt_runtime_note_progress(session->runtime);
    if (step.actions & NT_DO_READ)
        nt_eventpipe_session_throttle(session, false);
    if (step.actions & NT_DO_SEND_STOP)
        send_stop(session);
    if (step.actions & NT_DO_WAIT_BRIEFLY)
        set_deadline(session, NT_MIN(BRIEF_WAIT, session->options.stop_timeout));
    if (step.actions & NT_DO_WAIT_FOR_PROGRESS)
        set_deadline(session, session->options.stop_timeout);
    if (step.actions & NT_DO_WAIT_FOR_EVER)
        nt_timer_stop(session->deadline);
    if (step.actions & NT_DO_CLOSE) {
        disconnect(session);
        session->closed_by = input;
        session->options.closed(session->options.owner);
    }
}

void nt_eventpipe_session_throttle(nt_eventpipe_session *session, bool paused)
{
    if (session->stream && paused)
        nt_conn_pause(session->stream);
    else if (session->stream)
        nt_conn_read(session->stream, &session->unread, READ_STEP, on_stream, session);
}

nt_eventpipe_session *nt_eventpipe_session_open(nt_runtime *runtime,
                                                const nt_eventpipe_session_options *options)
{
    nt_eventpipe_session *session = nt_alloc(1, sizeof(*session));
    nt_ask ask = {.kind = NT_ASK_COLLECT, .spec = &session->options.spec};

    session->options = *options;
    session->runtime = nt_runtime_hold(runtime);
    session->request = nt_runtime_ask(runtime, &ask, on_collect_reply, session);
    session->deadline = nt_timer_new(nt_runtime_loop(runtime), on_deadline, session);
    set_deadline(session, options->connect_timeout);
    return session;
}

void nt_eventpipe_session_free(nt_eventpipe_session *session)
{
    if (!session)
        return;
    disconnect(session);
    nt_timer_free(session->deadline);
    nt_runtime_drop(session->runtime);
    nt_buf_free(&session->unread);
    free(session->refusal);
    free(session);
}
