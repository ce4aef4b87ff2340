#include "cpu_samples.h"

#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/inspect/guide.h"
#include "ntrace/nettrace/own_events.h"

/* The sampler is left to sleep, unless it lags by this much while the runtime's blocks come. */
#define MOST_LAG (20 * NT_MILLISECOND)

struct nt_cpu_samples {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_sampled *process; /* NULL if it cannot be sampled, for the `obstacle` */
    const char *obstacle;
    uint64_t interval;
    uint64_t stopped_at; /* UINT64_MAX until then */
    nt_map told;         /* whether this file has had a function, by its address in our memory */
    nt_buf payload;
    uint64_t *addresses;
    size_t capacity;
};

static void inject_event(nt_cpu_samples *samples, const nt_sampler_news *news, nt_own_event own,
                         nt_stack *stack)
{
    nt_buf_resize(&samples->payload, 0);
    nt_buf_add_own_event(&samples->payload, &own);
    nt_trace_stream_inject(samples->stream, nt_own_event_type(own.kind),
                           &(nt_event){
                               .timestamp = nt_trace_stream_ticks(samples->stream, news->time),
                               .thread = news->thread,
                               .capture_thread = NT_CPU_SAMPLES_THREAD,
                               .stack = stack,
                               .payload = (const uint8_t *)samples->payload.data,
                               .payload_size = (uint32_t)samples->payload.length,
                           });
}

/* Tells the file that a function is there or has gone, unless that is what it believes. */
static void announce(nt_cpu_samples *samples, const nt_sampler_news *news,
                     const nt_native_function *function, bool is_loaded)
{
    uint64_t *told = nt_map_at(&samples->told, (uintptr_t)function);
    nt_native_symbol symbol = {function->start, function->size, function->is_kernel,
                               !is_loaded,      function->name, function->module};

    if (*told == is_loaded)
        return;
    *told = is_loaded;
    inject_event(samples, news, (nt_own_event){NT_EVENT_NATIVE_SYMBOL, .native_symbol = symbol},
                 NULL);
}

/* A native frame is written as the start of its function, which makes more stacks equal. */
static void inject_sample(nt_cpu_samples *samples, const nt_sampler_news *news)
{
    nt_stack stack = {NT_GROW(samples->addresses, news->depth, samples->capacity),
                      (uint32_t)news->depth};

    for (size_t i = 0; i < news->depth; i++) {
        const nt_native_function *function = news->frames[i].function;

        if (function)
            announce(samples, news, function, true);
        samples->addresses[i] = function ? function->start : news->frames[i].address;
    }
    inject_event(samples, news,
                 (nt_own_event){NT_EVENT_CPU_SAMPLE, .cpu_sample = {news->weight, news->is_cut}},
                 stack.depth ? &stack : NULL);
}

static void inject_news(nt_cpu_samples *samples, const nt_sampler_news *news)
{
    if (news->kind == NT_NEWS_SAMPLE) {
        inject_sample(samples, news);
    } else if (news->kind == NT_NEWS_UNLOAD) {
        announce(samples, news, news->frames[0].function, false);
    } else {
        nt_samples_lost lost = {news->lost, news->lost * samples->interval};

        inject_event(samples, news, (nt_own_event){NT_EVENT_SAMPLES_LOST, .samples_lost = lost},
                     NULL);
    }
}

/* Samples of the rundown are left out: that work is ntrace's doing, and comes after the names. */
static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_cpu_samples *samples = NT_OWNER(source, nt_cpu_samples, source);
    bool is_over = nt_trace_stream_session_tally(stream)->rundown_begun;
    nt_sampler_news *news;

    if (!samples->process)
        return false;
    if (until != UINT64_MAX) /* Later ones may still lack the names of their kernel frames. */
        until = NT_MIN(until, nt_sampled_until(samples->process));
    while ((news = nt_sampled_take(samples->process, until)) != NULL) {
        if (news->kind != NT_NEWS_SAMPLE || (news->time <= samples->stopped_at && !is_over))
            inject_news(samples, news);
        free(news);
    }
    return !is_over;
}

static uint64_t complete_until(const nt_event_source *source)
{
    const nt_cpu_samples *samples = NT_OWNER(source, nt_cpu_samples, source);
    uint64_t until = samples->process ? nt_sampled_until(samples->process) : UINT64_MAX;

    if (until >= samples->stopped_at)
        return UINT64_MAX;
    if (uv_hrtime() - until > MOST_LAG)
        nt_sampled_hurry(samples->process);
    return until;
}

static void begin_file(nt_event_source *source)
{
    nt_cpu_samples *samples = NT_OWNER(source, nt_cpu_samples, source);

    nt_map_free(&samples->told);
    /* Such a runtime is emulated, or has registers that the unwinder does not know. */
    if (nt_trace_stream_session_tally(samples->stream)->header.pointer_size != 8) {
        nt_sampled_free(samples->process);
        samples->process = NULL;
        samples->obstacle = "a CPU sampler needs a 64-bit process";
    }
}

static void stop(nt_event_source *source)
{
    nt_cpu_samples *samples = NT_OWNER(source, nt_cpu_samples, source);

    samples->stopped_at = uv_hrtime();
    if (samples->process)
        nt_sampled_hurry(samples->process);
}

static void free_source(nt_event_source *source)
{
    nt_cpu_samples *samples = NT_OWNER(source, nt_cpu_samples, source);

    nt_sampled_free(samples->process);
    nt_map_free(&samples->told);
    nt_buf_free(&samples->payload);
    free(samples->addresses);
    free(samples);
}

nt_cpu_samples *nt_cpu_samples_start(nt_trace_stream *stream, nt_sampler **sampler,
                                     const nt_identity *identity, uint64_t interval)
{
    nt_cpu_samples *samples = nt_alloc(1, sizeof(*samples));

    *samples = (nt_cpu_samples){
        .source = {inject, complete_until, begin_file, stop, free_source},
        .stream = stream,
        .interval = interval,
        .stopped_at = UINT64_MAX,
    };
    if (identity->is_local && !*sampler)
        *sampler = nt_sampler_new(interval, &nt_runtime_guide);
    if (!identity->is_local)
        samples->obstacle = "a CPU sampler needs a process that ntrace can see: one on the "
                            "same machine, in the same PID namespace or one within it";
    else if (!*sampler)
        samples->obstacle = "a CPU sampler needs a thread; raise `ulimit -u`";
    else
        samples->process = nt_sampled_new(*sampler, (uv_pid_t)identity->pid);
    nt_trace_stream_add_source(stream, &samples->source);
    return samples;
}

nt_sampled_state nt_cpu_samples_state(const nt_cpu_samples *samples, nt_error *refusal)
{
    if (samples->process)
        return nt_sampled_state_of(samples->process, refusal);
    nt_fail(refusal, NT_E_USAGE, "%s", samples->obstacle);
    return NT_SAMPLED_NEVER;
}
