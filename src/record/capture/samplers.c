#include "samplers.h"

#include <ctype.h>
#include <inttypes.h>

#include "cpu_samples.h"
#include "event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/inspect/stack_sampler.h"
#include "ntrace/nettrace/own_events.h"
#include "outside_rounds.h"
#include "pulses.h"
#include "rounds.h"
#include "thread_times.h"

/* How often the threads' clocks are read: once a round, within these bounds. */
#define FASTEST_CLOCKS (20 * NT_MILLISECOND)
#define SLOWEST_CLOCKS NT_SECOND

/* A pulse would hold up a starting process, as that creates its first event sources. */
#define START_UP NT_SECOND

/* An exiting process refuses pulses too, so only this much refusal is worth a warning. */
#define LONG_REFUSAL (5 * NT_SECOND)

/*
 * A runtime keeps about 600 bytes for ever of each ended thread that has sent events to a session.
 * The two threads of a pulse send events with these keywords.
 */
#define LEAKING_KEYWORDS (NT_KEYWORD_GC | NT_KEYWORD_THREADING)
#define MANY_PULSES 10000

/* Over time no more rounds are hastened than are due anyway, but this many may come together. */
#define MOST_HASTENED 12

/* In a shorter run the sampler's cost matters to nobody, and cannot be told from noise. */
#define LEAST_HELD (50 * NT_MILLISECOND)

struct nt_samplers {
    nt_event_source source; /* of the Sampling events */
    nt_trace_stream *stream;
    nt_runtime *runtime;
    const nt_identity *identity;
    const nt_record_config *config;
    nt_messages *messages;
    const nt_trace_header *header; /* the session's */
    nt_event_queue queue;
    nt_round_picker picker; /* its interval is 0 unless the session's own samples are thinned */
    nt_hold_meter meter;
    bool reads_stacks;
    nt_outside_rounds *outside; /* NULL unless the thread samples come from there */
    nt_pulses *pulses;          /* likewise */
    uint64_t hastened_until;    /* the extra rounds have used up the intervals until then */
    uint64_t pulse_count;
    uint64_t refused_since; /* the uv_hrtime() of the first of the latest refusals; or 0 */
    nt_cpu_samples *cpu;    /* NULL if they are off */
    void (*refused)(void *owner, const nt_error *error);
    void *owner;
    bool has_begun, is_stopped, is_described, was_refused;
};

static void on_pulse(void *owner, const char *refusal)
{
    nt_samplers *samplers = owner;
    const nt_identity *process = samplers->identity;
    const nt_provider *events =
        nt_providers_find(&samplers->config->providers, NT_RUNTIME_PROVIDER);

    if (!refusal)
        samplers->refused_since = 0;
    else if (!samplers->refused_since)
        samplers->refused_since = uv_hrtime();
    else if (uv_hrtime() - samplers->refused_since > LONG_REFUSAL &&
             nt_is_first_on(samplers->messages, NT_TOPIC_REFUSED_PULSES))
        nt_warning(samplers->messages,
                   "no more thread samples come from %s (pid %" PRIu64 "): it %s", process->name,
                   process->pid, refusal);
    if (!refusal && ++samplers->pulse_count == MANY_PULSES && events &&
        events->keywords & LEAKING_KEYWORDS && nt_is_first_on(samplers->messages, NT_TOPIC_LEAK))
        nt_warning(samplers->messages,
                   "%s (pid %" PRIu64 ") grows by up to 2 KB with each round of thread samples "
                   "while GC or threading events are recorded, and has had %s rounds; for a long "
                   "run, give --sample-interval 1m",
                   process->name, process->pid, nt_show_count(MANY_PULSES).text);
}

/* Only now is it known how often this runtime samples. */
static void explain_interval(nt_samplers *samplers)
{
    uint64_t asked = samplers->config->sample_interval, period = samplers->header->sample_period;
    const char *name = samplers->identity->name;

    if (period > asked && nt_is_first_on(samplers->messages, NT_TOPIC_SLOW_SAMPLER))
        nt_warning(samplers->messages,
                   "--sample-interval %s: %s samples only every %s, as " NT_SAMPLING_RATE_VARIABLE
                   " told it when it started",
                   nt_show_duration(asked).text, name, nt_show_duration(period).text);
    if (samplers->picker.interval && period <= NT_MILLISECOND && asked >= 2 * NT_MILLISECOND &&
        nt_is_first_on(samplers->messages, NT_TOPIC_THINNED_SAMPLES))
        nt_warning(samplers->messages,
                   "--sample-interval %s: the runtime of %s still stops its threads every "
                   "millisecond, so the trace is smaller, but the program no faster; an interval "
                   "of %s or more saves both",
                   nt_show_duration(asked).text, name, nt_show_duration(NT_SHORTEST_PULSE).text);
}

static void start_pulses(nt_samplers *samplers, uint64_t delay)
{
    nt_pulse_options options = {delay, NT_MAX(samplers->config->sample_interval, NT_SHORTEST_PULSE),
                                on_pulse, samplers};

    samplers->pulses = nt_pulses_start(samplers->stream, samplers->runtime, &options);
}

static void on_unreadable(void *owner)
{
    start_pulses(owner, 0);
}

/* The session's header has come, which shows that the runtime is running. */
static void begin_session(nt_samplers *samplers)
{
    const nt_record_config *config = samplers->config;
    nt_outside_options outside = {(uv_pid_t)samplers->identity->pid, config->sample_interval,
                                  config->command != NULL, on_unreadable, samplers};

    samplers->has_begun = true;
    if (config->sample_interval && !samplers->reads_stacks)
        explain_interval(samplers);
    if (samplers->is_stopped)
        return;
    if (samplers->reads_stacks)
        samplers->outside =
            nt_outside_rounds_start(samplers->stream, nt_runtime_loop(samplers->runtime), &outside);
    else if (nt_config_pulses(config))
        start_pulses(samplers, config->command ? NT_MIN(config->sample_interval, START_UP) : 0);
}

static nt_sampled_state cpu_state(const nt_samplers *samplers, nt_error *advice)
{
    if (samplers->cpu)
        return nt_cpu_samples_state(samplers->cpu, advice);
    nt_fail(advice, NT_E_USAGE, "CPU samples were turned off by --cpu-samples off");
    return NT_SAMPLED_NEVER;
}

static void describe_sampling(nt_samplers *samplers, nt_sampled_state state, const char *advice)
{
    const nt_record_config *config = samplers->config;
    nt_sampling sampling = {.cpu_interval = state == NT_SAMPLED_NEVER ? 0 : config->cpu_interval,
                            .has_kernel_frames = state == NT_SAMPLED_IN_KERNEL_TOO,
                            .is_by_interrupts = state == NT_SAMPLED_BY_INTERRUPTS};
    nt_buf sentence = {0};

    if (config->samples_threads)
        sampling.thread_interval = NT_MAX(
            config->sample_interval, samplers->reads_stacks ? 0 : samplers->header->sample_period);
    if (*advice) /* It is worded as an error, but a report shows it among sentences. */
        nt_buf_printf(&sentence, "%c%s.", toupper((unsigned char)*advice), advice + 1);
    sampling.advice = nt_buf_text(&sentence);
    /* The stream moves a time that is too early to the start of the file. */
    nt_event_queue_add_own(&samplers->queue, 0,
                           (nt_own_event){NT_EVENT_SAMPLING, .sampling = sampling});
    nt_buf_free(&sentence);
}

/* A file is described once it is known whether the CPU sampler has started. */
static void describe_if_known(nt_samplers *samplers)
{
    nt_error advice = {0};
    nt_sampled_state state = cpu_state(samplers, &advice);

    if (state == NT_SAMPLED_SOON)
        return;
    samplers->is_described = true;
    if (samplers->identity->is_local || samplers->config->sample_interval) {
        describe_sampling(samplers, state, advice.text);
        nt_event_queue_add_recording(&samplers->queue, samplers->config);
    }
    if (state == NT_SAMPLED_NEVER && samplers->config->cpu_samples == NT_CPU_SAMPLES_ON &&
        !samplers->was_refused) {
        samplers->was_refused = true;
        nt_fail(&advice, NT_E_IO, "--cpu-samples on: %s (pid %" PRIu64 "): %s",
                samplers->identity->name, samplers->identity->pid, advice.text);
        samplers->refused(samplers->owner, &advice);
    }
}

static void begin_file(nt_event_source *source)
{
    nt_samplers *samplers = NT_OWNER(source, nt_samplers, source);

    if (!samplers->has_begun)
        begin_session(samplers);
    samplers->is_described = false;
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_samplers *samplers = NT_OWNER(source, nt_samplers, source);

    if (!samplers->is_described)
        describe_if_known(samplers);
    return nt_event_queue_inject(&samplers->queue, stream, until);
}

static void stop(nt_event_source *source)
{
    NT_OWNER(source, nt_samplers, source)->is_stopped = true;
}

static void free_source(nt_event_source *source)
{
    nt_samplers *samplers = NT_OWNER(source, nt_samplers, source);

    nt_event_queue_free(&samplers->queue);
    nt_round_picker_free(&samplers->picker);
    free(samplers);
}

bool nt_samplers_need_rewriting(const nt_record_config *config)
{
    return config->sample_interval > NT_MILLISECOND ||
           (!config->samples_threads && config->cpu_samples == NT_CPU_SAMPLES_ON);
}

bool nt_samplers_choose(const nt_record_config *config, const nt_identity *identity,
                        nt_session_spec *spec)
{
    bool reads_stacks = config->sample_interval > NT_MILLISECOND && identity->is_local &&
                        nt_stack_sampler_suits((uv_pid_t)identity->pid);

    if (reads_stacks && nt_config_thins_samples(config))
        spec->provider_count--;
    return reads_stacks;
}

nt_samplers *nt_samplers_start(nt_trace_stream *stream, const nt_samplers_options *options)
{
    const nt_record_config *config = options->config;
    const nt_identity *identity = options->identity;
    uint64_t clocks_interval =
        NT_MIN(NT_MAX(config->sample_interval, FASTEST_CLOCKS), SLOWEST_CLOCKS);
    nt_samplers *samplers;

    if (!config->samples_threads && config->cpu_samples != NT_CPU_SAMPLES_ON)
        return NULL;
    samplers = nt_alloc(1, sizeof(*samplers));
    *samplers = (nt_samplers){
        .source = {.inject = inject, .begin_file = begin_file, .stop = stop, .free = free_source},
        .stream = stream,
        .runtime = options->runtime,
        .identity = identity,
        .config = config,
        .messages = options->messages,
        .refused = options->refused,
        .owner = options->owner,
        .header = &nt_trace_stream_session_tally(stream)->header,
        .queue.capture_thread = NT_SAMPLING_THREAD,
        .reads_stacks = options->reads_stacks,
    };
    if (nt_config_thins_samples(config) && !options->reads_stacks)
        samplers->picker.interval = config->sample_interval;
    nt_trace_stream_add_source(stream, &samplers->source);
    if (identity->is_local)
        nt_thread_times_start(stream, nt_runtime_loop(options->runtime), (uv_pid_t)identity->pid,
                              clocks_interval);
    if (config->cpu_samples != NT_CPU_SAMPLES_OFF)
        samplers->cpu =
            nt_cpu_samples_start(stream, options->cpu_sampler, identity, config->cpu_interval);
    return samplers;
}

bool nt_samplers_admit(nt_samplers *samplers, const nt_event *event)
{
    /* Each pulse ends with this event, whose first version gives away .NET Core 3.1. */
    if (event->type->kind == NT_EVENT_PROCESS_INFO && !event->type->version &&
        samplers->pulse_count && nt_is_first_on(samplers->messages, NT_TOPIC_LEAK))
        nt_warning(samplers->messages,
                   "%s runs on .NET Core 3.1, which grows by about 7 KB with each round of sparse "
                   "thread samples; keep the run short",
                   samplers->identity->name);
    if (samplers->config->sample_interval <= NT_MILLISECOND)
        nt_hold_meter_see(&samplers->meter, samplers->header, event);
    return !samplers->picker.interval || event->type->kind != NT_EVENT_SAMPLE ||
           nt_round_picker_wants(&samplers->picker, samplers->header, event);
}

void nt_samplers_sample_now(nt_samplers *samplers)
{
    uint64_t now = uv_hrtime(), interval = samplers->config->sample_interval;

    if (samplers->hastened_until > now + MOST_HASTENED * interval)
        return;
    if (samplers->pulses ? nt_pulses_hasten(samplers->pulses)
                         : samplers->outside && nt_outside_rounds_hasten(samplers->outside))
        samplers->hastened_until = NT_MAX(samplers->hastened_until, now) + interval;
}

void nt_samplers_finish(nt_samplers *samplers)
{
    uint64_t held = samplers->meter.held, elapsed = samplers->meter.ended;

    if (held >= LEAST_HELD && held > elapsed / 10 &&
        nt_is_first_on(samplers->messages, NT_TOPIC_COSTLY_SAMPLER))
        nt_note(samplers->messages,
                "the runtime's sampler held %s (pid %" PRIu64 ") for %" PRIu64 "%% of the time; "
                "with --sample-interval %s it would cost next to nothing",
                samplers->identity->name, samplers->identity->pid, held * 100 / elapsed,
                nt_show_duration(2 * NT_SHORTEST_PULSE).text);
}
