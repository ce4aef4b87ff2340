#include "eventpipe_session.h"

#include "ntrace/base/units.h"
#include "ntrace/nettrace/event.h"

/* A little over the largest block that runtimes send, so that most arrive in one read. */
#define READ_STEP (128 * NT_KB)

/* What a healthy runtime on a busy machine needs to answer, once nobody wants to wait. */
#define BRIEF_WAIT (2 * NT_SECOND)

/*
 * Up to .NET 10, a stream's header shows that the runtime is running. Later ones send it while they
 * are still suspended, so there it is held back until some session has had an event. If none has
 * after two of the runtime's flushes, a probe asks for thread samples, which a running runtime
 * always has. The probe is ended by hanging up, which is harmless.
 */
#define LONGEST_HEADER 128
#define FIRST_TO_STREAM_SUSPENDED 11
#define TIME_FOR_EVENTS (200 * NT_MILLISECOND)

static const nt_provider sampler = {.name = NT_SAMPLE_PROVIDER, .level = NT_LEVEL_INFORMATIONAL};

static void pass_bytes_on(nt_eventpipe_session *session)
{
    nt_runtime_note_running(session->runtime);
    nt_timer_stop(session->waking);
    nt_eventpipe_session_free(session->probe);
    session->probe = NULL;
    session->holds_header = false;
    nt_eventpipe_session_input(session, NT_INPUT_BYTES);
    session->options.received(session->options.owner);
}

static void on_probe_bytes(void *owner)
{
    nt_timer_start(((nt_eventpipe_session *)owner)->waking, 0);
}

static void on_probe_closed(void *owner)
{
    (void)owner; /* the process has ended, or has no session to spare */
}

static void check_if_running(void *owner)
{
    nt_eventpipe_session *session = owner;
    nt_eventpipe_session_options probe = {{&sampler, 1, .buffer_mb = 1},
                                          session->options.connect_timeout,
                                          session->options.stop_timeout,
                                          on_probe_bytes,
                                          on_probe_closed,
                                          session};

    if (nt_runtime_is_running(session->runtime)) {
        pass_bytes_on(session);
    } else if (!session->probe && session->options.received != on_probe_bytes) {
        session->probe = nt_eventpipe_session_open(session->runtime, &probe);
    }
}

static void on_version(void *owner, const nt_reply *reply)
{
    nt_eventpipe_session *session = owner;
    nt_runtime_info info = {0};

    session->version_request = NULL;
    if (reply->ok)
        nt_wire_read_info(reply->payload, &info);
    if (session->holds_header && info.major_version < FIRST_TO_STREAM_SUSPENDED)
        pass_bytes_on(session);
    else if (session->holds_header)
        nt_timer_start(session->waking, TIME_FOR_EVENTS);
    nt_runtime_info_free(&info);
}

static void on_stream(void *owner, ssize_t count)
{
    nt_eventpipe_session *session = owner;

    session->drained = count < (ssize_t)READ_STEP;
    if (count < 0) {
        nt_eventpipe_session_input(session, NT_INPUT_STREAM_END);
    } else if (nt_runtime_is_running(session->runtime) || session->unread.length > LONGEST_HEADER) {
        pass_bytes_on(session);
    } else if (!session->holds_header) {
        session->holds_header = true;
        session->version_request =
            nt_runtime_ask(session->runtime, &(nt_ask){NT_ASK_PROCESS_INFO}, on_version, session);
    }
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
    } else if (reply->code == NT_GENERAL_FAILURE) {
        session->refusal = nt_strdup("refused without a reason; it may have 64 sessions already");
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
    nt_timer_stop(session->waking);
    nt_request_cancel(session->request);
    nt_request_cancel(session->version_request);
    nt_eventpipe_session_free(session->probe);
    nt_conn_close(session->stream);
    session->request = session->version_request = NULL;
    session->probe = NULL;
    session->stream = NULL;
    if (session->holds_header && !nt_runtime_is_running(session->runtime))
        nt_buf_resize(&session->unread, 0);
}

void nt_eventpipe_session_input(nt_eventpipe_session *session, nt_input input)
{
    nt_session_transition step = nt_controller_step(session->state, input);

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

void nt_eventpipe_session_decode(nt_eventpipe_session *session, nt_decoder *decoder)
{
    nt_buf *unread = &session->unread;
    nt_decode_result result;
    nt_error ignored;
    nt_block block;
    size_t at = 0;

    while ((result = nt_decode(decoder, unread->data + at, unread->length - at, &block,
                               &ignored)) == NT_DECODED)
        at += block.size;
    nt_buf_consume(unread, at);
    if (result == NT_DECODE_FAILED || nt_decoder_tally(decoder)->ended)
        nt_eventpipe_session_input(session, NT_INPUT_STREAM_END);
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
    session->waking = nt_timer_new(nt_runtime_loop(runtime), check_if_running, session);
    set_deadline(session, options->connect_timeout);
    return session;
}

void nt_eventpipe_session_free(nt_eventpipe_session *session)
{
    if (!session)
        return;
    disconnect(session);
    nt_timer_free(session->deadline);
    nt_timer_free(session->waking);
    nt_runtime_drop(session->runtime);
    nt_buf_free(&session->unread);
    free(session->refusal);
    free(session);
}
