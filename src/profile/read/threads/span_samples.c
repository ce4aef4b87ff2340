#include "span_samples.h"

#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/payload.h"

enum {
    MOST_SAMPLES = 1 << 19,
    MOST_VOTES = 32 /* for one span */
};

typedef struct nt_span_sample {
    nt_thread_span when; /* a moment */
    nt_call_site site;
    uint64_t cpu; /* once it is closed, the sum up to here */
    bool blocks_pool;
} span_sample;

/* Orders spans, and samples too, since those start with one. */
static int by_start(const void *a, const void *b)
{
    const nt_thread_span *first = a, *second = b;
    int order = NT_COMPARE(first->thread, second->thread);

    return order ? order : NT_COMPARE(first->from, second->from);
}

void nt_span_samples_want(nt_span_samples *s, nt_thread_span span)
{
    NT_APPEND(s->wanted, s->wanted_count, s->wanted_capacity, span);
}

static bool covers(const nt_span_samples *s, nt_thread_span span)
{
    nt_thread_span key = {span.thread, span.from + 1};
    size_t after = 0;

    NT_SKIP_WHILE(after, s->span_count, by_start(&s->spans[after], &key) < 0);
    return after && s->spans[after - 1].thread == span.thread && s->spans[after - 1].to >= span.to;
}

bool nt_span_samples_open(nt_span_samples *s)
{
    nt_thread_span *last = s->wanted;
    size_t count = s->wanted_count, covered = 0;

    while (covered < count && s->count < MOST_SAMPLES && covers(s, s->wanted[covered]))
        covered++;
    if (covered == count)
        return false;
    NT_SORT(s->wanted, count, by_start);
    for (const nt_thread_span *span = s->wanted + 1; span < s->wanted + count; span++) {
        if (span->thread == last->thread && span->from <= last->to)
            last->to = NT_MAX(last->to, span->to);
        else
            *++last = *span;
    }
    free(s->spans);
    free(s->samples);
    *s = (nt_span_samples){s->names, .spans = s->wanted,
                           .span_count = (size_t)(last - s->wanted) + 1};
    return true;
}

/* A stack that the runtime has cut is so deep that it is hardly any other thread's. */
static bool is_pool_work(const nt_frames *frames, nt_calls calls)
{
    for (size_t at = 0; at < calls.depth; at++)
        if (nt_has_role(frames, calls.frames[at], NT_ROLE_POOL_WORK))
            return true;
    return calls.depth >= NT_RUNTIME_DEPTH;
}

static nt_calls name_calls(nt_address_names *names, const nt_event *event, bool was_interrupted,
                           uint32_t *numbers)
{
    nt_calls calls = {numbers};

    for (size_t i = 0; i < event->stack->depth && calls.depth < NT_RUNTIME_DEPTH; i++) {
        uint64_t address = event->stack->frames[i];
        uint32_t *next = numbers + calls.depth;
        size_t count = nt_inlined_frames_at(names, address, event->timestamp, was_interrupted && !i,
                                            true, next);

        if (!count)
            *next = nt_line_frame_at(names, address, event->timestamp, was_interrupted && !i);
        calls.depth += NT_MAX(count, 1);
    }
    return calls;
}

void nt_span_samples_add(nt_span_samples *s, const nt_event *event, uint64_t time)
{
    bool is_cpu = event->type->kind == NT_EVENT_CPU_SAMPLE, is_running;
    uint32_t numbers[NT_RUNTIME_DEPTH + NT_DEEPEST_INLINING];
    nt_calls calls;

    if ((!is_cpu && event->type->kind != NT_EVENT_SAMPLE) || !event->stack ||
        s->count == MOST_SAMPLES || !covers(s, (nt_thread_span){event->thread, time, time}))
        return;
    is_running = is_cpu || nt_sample_is_managed(event);
    calls = name_calls(s->names, event, is_running, numbers);
    NT_APPEND(s->samples, s->count, s->capacity,
              (span_sample){
                  {event->thread, time, time},
                  nt_call_site_of(s->names->frames, calls),
                  is_cpu ? nt_read_cpu_sample(event).weight : 0,
                  !is_running && is_pool_work(s->names->frames, calls),
              });
}

void nt_span_samples_close(nt_span_samples *s)
{
    NT_SORT(s->samples, s->count, by_start);
    for (size_t i = 1; i < s->count; i++)
        s->samples[i].cpu += s->samples[i - 1].cpu;
}

static size_t count_before(const nt_span_samples *s, uint64_t thread, uint64_t time)
{
    nt_thread_span key = {thread, time};
    size_t count = 0;

    NT_SKIP_WHILE(count, s->count, by_start(&s->samples[count], &key) < 0);
    return count;
}

uint64_t nt_span_samples_cpu(const nt_span_samples *s, nt_thread_span span)
{
    size_t first = count_before(s, span.thread, span.from);
    size_t end = count_before(s, span.thread, span.to);
    uint64_t sum =
        end > first ? s->samples[end - 1].cpu - (first ? s->samples[first - 1].cpu : 0) : 0;

    return NT_MIN(sum, span.to - span.from);
}

/*
 * The two samplers tick at different rates, so counting samples would favour one. Evenly spaced
 * moments vote instead, each for the sample that is nearest. The kernel's say nothing of a thread
 * that is off the CPU, so they speak only for about their own interval.
 */
static const span_sample *witness_of(const nt_span_samples *s, size_t first, size_t end,
                                     uint64_t time)
{
    size_t after = count_before(s, s->samples[first].when.thread, time);
    const span_sample *best = NULL;
    uint64_t least = NT_NEVER;

    for (size_t i = after - NT_MIN(after - first, MOST_VOTES); i < NT_MIN(end, after + MOST_VOTES);
         i++) {
        const span_sample *sample = &s->samples[i];
        uint64_t distance = NT_MAX(time, sample->when.from) - NT_MIN(time, sample->when.from);
        uint64_t weight = sample->cpu - (i ? sample[-1].cpu : 0);

        if (distance < least && (!weight || distance <= 4 * weight)) {
            least = distance;
            best = sample;
        }
    }
    return best;
}

nt_call_site nt_span_samples_site(const nt_span_samples *s, nt_thread_span span)
{
    size_t first = count_before(s, span.thread, span.from);
    size_t end = count_before(s, span.thread, span.to);
    uint64_t step = (span.to - span.from) / MOST_VOTES;
    nt_call_site votes[MOST_VOTES];
    size_t count = 0;

    for (size_t i = 0; i < MOST_VOTES && first < end; i++) {
        const span_sample *witness = witness_of(s, first, end, span.from + i * step + step / 2);

        if (witness)
            votes[count++] = witness->site;
    }
    return nt_most_common_site(s->names->frames, votes, count > MOST_VOTES / 2 ? count : 0);
}

nt_call_site nt_span_samples_pool_site(const nt_span_samples *s, uint64_t from, uint64_t to)
{
    nt_call_site *all = nt_alloc(s->count + 1, sizeof(*all)), votes[MOST_VOTES], site;
    size_t count = 0, agreeing = 0;

    for (const span_sample *sample = s->samples; s->count && sample < s->samples + s->count;
         sample++)
        if (sample->blocks_pool && sample->when.from >= from && sample->when.from <= to)
            all[count++] = sample->site;
    for (size_t i = 0; i < MOST_VOTES; i++)
        votes[i] = count ? all[i * count / MOST_VOTES] : NT_UNKNOWN_SITE;
    free(all);
    site = nt_most_common_site(s->names->frames, votes, MOST_VOTES);
    for (size_t i = 0; i < MOST_VOTES; i++)
        agreeing += votes[i].place == site.place;
    return agreeing > MOST_VOTES / 2 ? site : NT_UNKNOWN_SITE;
}

void nt_span_samples_free(nt_span_samples *s)
{
    free(s->wanted);
    free(s->spans);
    free(s->samples);
}
