#include "pulses.h"

#include "event_queue.h"
#include "ntrace/base/units.h"
#include "rounds.h"

/*
 * A session must last until the runtime's new sampling thread has run, and every further
 * millisecond is one more round that holds the program up. Its length adapts between these.
 */
#define SHORTEST NT_MILLISECOND
#define LONGEST (16 * NT_MILLISECOND)

/*
 * A pulse is never given up. Its commands would stay queued at a frozen runtime, and each new pulse
 * would add to them.
 */
#define FOR_EVER (UINT64_MAX / 2)

static const nt_provider sampler = {.name = NT_SAMPLE_PROVIDER, .level = NT_LEVEL_INFORMATIONAL};

/* The buffer takes memory only as it fills, and this holds a round of 50,000 threads. */
static const nt_session_spec spec = {.providers = &sampler, .provider_count = 1, .buffer_mb = 64};

struct nt_pulses {
    nt_event_source source;
    nt_pulse_options options;
    nt_trace_stream *stream;
    nt_runtime *runtime;
    nt_event_queue queue;
    nt_timer *next_step;
    uint64_t due;    /* the uv_hrtime() of the next pulse */
    uint64_t length; /* nanoseconds */
    bool is_stopped;

    /* The pulse that is under way while there is a session. */
    nt_eventpipe_session *session;
    nt_decoder *decoder;
    nt_round_picker picker;
    uint64_t began_at;
};

static void on_event(void *context, const nt_event *event)
{
    nt_pulses *p = context;

    if (event->type->kind == NT_EVENT_SAMPLE &&
        nt_round_picker_wants(&p->picker, &nt_decoder_tally(p->decoder)->header, event))
        nt_event_queue_add(&p->queue, nt_known_event_by_id(NT_SAMPLE_PROVIDER, 0),
                           nt_trace_stream_time(p->stream, event->timestamp), event);
}

static void on_bytes(void *owner)
{
    nt_pulses *p = owner;

    nt_eventpipe_session_decode(p->session, p->decoder);
    if (p->session->state == NT_STATE_STREAMING && !nt_timer_is_running(p->next_step))
        nt_timer_start(p->next_step, p->length);
}

static void on_closed(void *owner)
{
    nt_timer_start(((nt_pulses *)owner)->next_step, 0);
}

static void begin_pulse(nt_pulses *p)
{
    nt_eventpipe_session_options options = {spec, FOR_EVER, FOR_EVER, on_bytes, on_closed, p};

    p->began_at = uv_hrtime();
    p->picker = (nt_round_picker){.interval = FOR_EVER};
    p->decoder = nt_decoder_new(&(nt_consumer){on_event, .context = p, .keep_stacks = true});
    p->session = nt_eventpipe_session_open(p->runtime, &options);
}

static void free_pulse(nt_pulses *p)
{
    nt_eventpipe_session_free(p->session);
    nt_decoder_free(p->decoder);
    nt_round_picker_free(&p->picker);
    p->session = NULL;
    p->decoder = NULL;
}

/* A session that was too short for a round is repeated at once, and made longer. */
static void end_pulse(nt_pulses *p)
{
    bool repeats = p->session->accepted_at && !p->picker.round && p->length < LONGEST;
    uint64_t now = uv_hrtime();

    if (repeats)
        p->length *= 2;
    else
        p->due = NT_MAX(p->due + p->options.interval, now);
    if (p->picker.round > 1)
        p->length = NT_MAX(p->length / 2, SHORTEST);
    if (!p->is_stopped) {
        p->options.ended(p->options.owner, p->session->refusal);
        /* The pause lets the program's own threads have the lock that a stop holds. */
        nt_timer_start(p->next_step, p->due - NT_MIN(p->due, now) + NT_MILLISECOND);
    }
    free_pulse(p);
    nt_trace_stream_expect_events(p->stream);
}

static void take_next_step(void *owner)
{
    nt_pulses *p = owner;

    if (!p->session)
        begin_pulse(p);
    else if (p->session->state == NT_STATE_CLOSED)
        end_pulse(p);
    else
        nt_eventpipe_session_input(p->session, NT_INPUT_STOP);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, nt_pulses, source)->queue, stream, until);
}

static uint64_t complete_until(const nt_event_source *source)
{
    const nt_pulses *p = NT_OWNER(source, const nt_pulses, source);

    return p->session ? p->began_at : UINT64_MAX;
}

/* The pulse's stop must go out before the user's, or the sampler would run through the rundown. */
static void stop(nt_event_source *source)
{
    nt_pulses *p = NT_OWNER(source, nt_pulses, source);

    p->is_stopped = true;
    if (!p->session)
        nt_timer_stop(p->next_step);
    else
        nt_eventpipe_session_input(
            p->session, p->session->state < NT_STATE_STREAMING ? NT_INPUT_GIVE_UP : NT_INPUT_STOP);
}

static void free_source(nt_event_source *source)
{
    nt_pulses *p = NT_OWNER(source, nt_pulses, source);

    free_pulse(p);
    nt_timer_free(p->next_step);
    nt_runtime_drop(p->runtime);
    nt_event_queue_free(&p->queue);
    free(p);
}

nt_pulses *nt_pulses_start(nt_trace_stream *stream, nt_runtime *runtime,
                           const nt_pulse_options *options)
{
    nt_pulses *p = nt_alloc(1, sizeof(*p));

    p->source = (nt_event_source){
        .inject = inject, .complete_until = complete_until, .stop = stop, .free = free_source};
    p->options = *options;
    p->stream = stream;
    p->runtime = nt_runtime_hold(runtime);
    p->queue.capture_thread = NT_PULSES_THREAD;
    p->next_step = nt_timer_new(nt_runtime_loop(runtime), take_next_step, p);
    p->due = uv_hrtime() + options->delay;
    p->length = SHORTEST;
    nt_timer_start(p->next_step, options->delay);
    nt_trace_stream_add_source(stream, &p->source);
    return p;
}

bool nt_pulses_hasten(nt_pulses *p)
{
    if (p->session || p->is_stopped)
        return false;
    p->due = uv_hrtime();
    nt_timer_start(p->next_step, 0);
    return true;
}
