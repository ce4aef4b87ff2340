#include "outside_rounds.h"

#include "event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/inspect/stack_sampler.h"
#include "ntrace/os/work_queue.h"

/* The first gap for a starting process, and after a failure. Gaps then grow with the time. */
#define FIRST_GAP (25 * NT_MILLISECOND)

/* It gives up once it has failed this long and this often, with no success between. */
#define LONG_FAILURE (2 * NT_SECOND)
#define MANY_FAILURES 6

/* The runtime's numbers. */
enum {
    IN_NATIVE_CODE = 1,
    IN_MANAGED_CODE = 2
};

struct nt_outside_rounds {
    nt_event_source source;
    nt_outside_options options;
    nt_trace_stream *stream; /* NULL once that has freed the source, while a round goes on */
    nt_work_queue work;
    nt_timer *timer;
    nt_event_queue queue;
    uint64_t started_at, due, failing_since; /* from uv_hrtime() */
    unsigned failures;
    bool is_stopped;

    /* These are the worker's during a round. */
    nt_stack_sampler *sampler;
    nt_event_queue taken;
    bool has_succeeded;
    uint64_t began_at; /* but this it only reads */
};

static void add_sample(void *context, const nt_stack_sample *sample)
{
    nt_outside_rounds *rounds = context;
    uint8_t type[4] = {sample->runs_managed_code ? IN_MANAGED_CODE : IN_NATIVE_CODE};

    nt_event_queue_add(&rounds->taken, nt_known_event_by_id(NT_SAMPLE_PROVIDER, 0),
                       rounds->began_at,
                       &(nt_event){.thread = sample->thread,
                                   .stack = &(nt_stack){sample->frames, sample->depth},
                                   .payload = type,
                                   .payload_size = sizeof(type)});
}

static void take_round(void *context)
{
    nt_outside_rounds *rounds = context;

    rounds->has_succeeded = nt_sample_stacks(rounds->sampler, add_sample, rounds);
}

static void free_rounds(nt_outside_rounds *rounds)
{
    nt_stack_sampler_free(rounds->sampler);
    nt_event_queue_free(&rounds->taken);
    nt_event_queue_free(&rounds->queue);
    free(rounds);
}

/* However long rounds take, they leave half of the time free. */
static void plan_next(nt_outside_rounds *rounds)
{
    uint64_t now = uv_hrtime(), gap = rounds->options.interval;

    if (rounds->failures)
        gap = NT_MAX((now - rounds->failing_since) / 2, NT_MIN(gap, FIRST_GAP));
    else if (rounds->options.is_starting)
        gap = NT_MIN(gap, NT_MAX(now - rounds->started_at, FIRST_GAP));
    rounds->due = NT_MAX(rounds->due + gap, now + NT_MIN(now - rounds->began_at, gap));
    nt_timer_start(rounds->timer, rounds->due - now);
}

static void end_round(void *context)
{
    nt_outside_rounds *rounds = context;

    if (!rounds->stream) {
        free_rounds(rounds);
        return;
    }
    nt_event_queue_move(&rounds->queue, &rounds->taken);
    nt_trace_stream_expect_events(rounds->stream);
    if (!rounds->failures)
        rounds->failing_since = rounds->began_at;
    rounds->failures = rounds->has_succeeded ? 0 : rounds->failures + 1;
    if (rounds->is_stopped)
        return;
    if (rounds->failures < MANY_FAILURES || uv_hrtime() - rounds->failing_since < LONG_FAILURE) {
        plan_next(rounds);
    } else {
        rounds->is_stopped = true;
        rounds->options.failed(rounds->options.owner);
    }
}

static void begin_round(void *owner)
{
    nt_outside_rounds *rounds = owner;

    rounds->began_at = uv_hrtime();
    nt_work_queue_add(&rounds->work, take_round, end_round, rounds);
}

/* A round that comes after the rundown is left out, since other tools could not name it. */
static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_event_queue *queue = &NT_OWNER(source, nt_outside_rounds, source)->queue;

    if (nt_trace_stream_session_tally(stream)->rundown_begun)
        nt_event_queue_free(queue);
    return nt_event_queue_inject(queue, stream, until);
}

static uint64_t complete_until(const nt_event_source *source)
{
    const nt_outside_rounds *rounds = NT_OWNER(source, const nt_outside_rounds, source);

    return nt_work_queue_is_idle(&rounds->work) ? UINT64_MAX : rounds->began_at;
}

/* A last round shows the end as it was, unless the process has ended the session itself. */
static void stop(nt_event_source *source)
{
    nt_outside_rounds *rounds = NT_OWNER(source, nt_outside_rounds, source);

    nt_timer_stop(rounds->timer);
    if (!rounds->is_stopped && nt_work_queue_is_idle(&rounds->work) &&
        !nt_trace_stream_session_tally(rounds->stream)->rundown_begun)
        begin_round(rounds);
    rounds->is_stopped = true;
}

static void free_source(nt_event_source *source)
{
    nt_outside_rounds *rounds = NT_OWNER(source, nt_outside_rounds, source);

    nt_timer_free(rounds->timer);
    rounds->stream = NULL;
    if (nt_work_queue_is_idle(&rounds->work))
        free_rounds(rounds);
}

nt_outside_rounds *nt_outside_rounds_start(nt_trace_stream *stream, uv_loop_t *loop,
                                           const nt_outside_options *options)
{
    nt_outside_rounds *rounds = nt_alloc(1, sizeof(*rounds));

    *rounds = (nt_outside_rounds){
        .source = {inject, complete_until, .stop = stop, .free = free_source},
        .options = *options,
        .stream = stream,
        .timer = nt_timer_new(loop, begin_round, rounds),
        .queue.capture_thread = NT_OUTSIDE_ROUNDS_THREAD,
        .started_at = uv_hrtime(),
        .sampler = nt_stack_sampler_new(options->pid),
    };
    rounds->due = rounds->started_at;
    nt_work_queue_init(&rounds->work, loop, 1);
    nt_timer_start(rounds->timer, 0);
    nt_trace_stream_add_source(stream, &rounds->source);
    return rounds;
}

bool nt_outside_rounds_hasten(nt_outside_rounds *rounds)
{
    if (!nt_timer_is_running(rounds->timer))
        return false;
    rounds->due = uv_hrtime();
    nt_timer_start(rounds->timer, 0);
    return true;
}
