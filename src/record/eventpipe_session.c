#include "ntrace/record/eventpipe_session.h"

#include "ntrace/base/units.h"

/* A little over the largest block that runtimes send, so that most arrive in one read. */
#define READ_STEP (128 * NT_KB)

/* What a healthy runtime on a busy machine needs to answer, once nobody wants to wait. */
#define BRIEF_WAIT (2 * NT_SECOND)

static void on_stream(void *owner, ssize_t count)
{
    nt_tap *tap = owner;

    tap->drained = count < (ssize_t)READ_STEP;
    nt_tap_cue(tap, count < 0 ? NT_ON_STREAM_END : NT_ON_BYTES);
    if (count > 0)
        tap->options.received(tap->options.owner);
}

static void on_deadline(void *owner)
{
    nt_tap_cue(owner, NT_ON_DEADLINE);
}

static void on_collect_reply(void *owner, const nt_reply *reply)
{
    nt_tap *tap = owner;
    nt_cursor payload = reply->payload;

    tap->request = NULL;
    if (reply->ok) {
        tap->stream = reply->stream;
        tap->is_roomy = nt_conn_capacity(tap->stream) >= READ_STEP;
        tap->session = nt_take_u64(&payload);
        tap->asked_at = reply->sent_at;
        tap->accepted_at = uv_hrtime();
    } else if (reply->code == NT_UNKNOWN_COMMAND && tap->options.spec.blocks) {
        tap->refusal = nt_strdup("cannot use --buffering-mode block, which needs .NET 11");
    } else {
        tap->refusal = nt_reply_explain(reply);
    }
    nt_tap_cue(tap, reply->ok ? NT_ON_ACCEPTED : NT_ON_REFUSED);
}

static void on_stop_reply(void *owner, const nt_reply *reply)
{
    nt_tap *tap = owner;

    (void)reply;
    tap->request = NULL;
}

static void send_stop(nt_tap *tap)
{
    nt_ask ask = {.kind = NT_ASK_STOP, .session = tap->session};

    tap->stopped_at = uv_hrtime();
    tap->request = nt_runtime_ask(tap->runtime, &ask, on_stop_reply, tap);
}

static void let_go(nt_tap *tap)
{
    nt_timer_stop(tap->deadline);
    nt_request_cancel(tap->request);
    nt_conn_close(tap->stream);
    tap->request = NULL;
    tap->stream = NULL;
}

void nt_tap_cue(nt_tap *tap, nt_cue cue)
{
    nt_step step = nt_controller_step(tap->state, cue);

    tap->state = step.state;
    if (step.actions & NT_DO_READ)
        nt_tap_throttle(tap, false);
    if (step.actions & NT_DO_SEND_STOP)
        send_stop(tap);
    if (step.actions & NT_DO_WAIT_BRIEFLY)
        nt_timer_start(tap->deadline, NT_MIN(BRIEF_WAIT, tap->options.stop_timeout));
    if (step.actions & NT_DO_WAIT_FOR_PROGRESS)
        nt_timer_start(tap->deadline, tap->options.stop_timeout);
    if (step.actions & NT_DO_WAIT_FOR_EVER)
        nt_timer_stop(tap->deadline);
    if (step.actions & NT_DO_CLOSE) {
        let_go(tap);
        tap->closed_by = cue;
        tap->options.closed(tap->options.owner);
    }
}

void nt_tap_throttle(nt_tap *tap, bool paused)
{
    if (tap->stream && paused)
        nt_conn_pause(tap->stream);
    else if (tap->stream)
        nt_conn_read(tap->stream, &tap->input, READ_STEP, on_stream, tap);
}

nt_tap *nt_tap_open(nt_runtime *runtime, const nt_tap_options *options)
{
    nt_tap *tap = nt_alloc(1, sizeof(*tap));
    nt_ask ask = {.kind = NT_ASK_COLLECT, .spec = &tap->options.spec};

    tap->options = *options;
    tap->runtime = nt_runtime_hold(runtime);
    tap->request = nt_runtime_ask(runtime, &ask, on_collect_reply, tap);
    tap->deadline = nt_timer_new(nt_runtime_loop(runtime), on_deadline, tap);
    nt_timer_start(tap->deadline, options->connect_timeout);
    return tap;
}

void nt_tap_free(nt_tap *tap)
{
    if (!tap)
        return;
    let_go(tap);
    nt_timer_free(tap->deadline);
    nt_runtime_drop(tap->runtime);
    nt_buf_free(&tap->input);
    free(tap->refusal);
    free(tap);
}
