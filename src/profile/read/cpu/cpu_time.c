#include "cpu_time.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/cpu_events.h"

/* A damaged weight must not make the sums overflow. */
#define HEAVIEST (3600 * NT_SECOND)

static void add_sample(nt_address_rows *rows, const nt_event *event, uint64_t time)
{
    nt_cpu_sample sample = nt_read_cpu_sample(event);
    uint64_t weight = NT_MIN(sample.weight, HEAVIEST);
    nt_row row = {time, time + weight, weight, 1, .metric = NT_METRIC_CPU};

    row.label = sample.is_cut ? NT_LABEL_CUT_SAMPLE : NT_LABEL_WHOLE_SAMPLE;
    nt_address_rows_add_at(rows, row, event->thread, event->stack);
}

void nt_cpu_samples_add(nt_address_rows *rows, nt_cpu_facts *facts, const nt_event *event,
                        uint64_t time)
{
    if (event->type->kind == NT_EVENT_CPU_SAMPLE) {
        add_sample(rows, event, time);
    } else if (event->type->kind == NT_EVENT_SAMPLES_LOST) {
        nt_samples_lost lost = nt_read_samples_lost(event);

        facts->lost_samples += lost.count;
        facts->lost_time += lost.weight;
    }
}

typedef struct nt_cpu_thread {
    const nt_clock_log *clock;
    size_t next_reading;  /* with the kernel's samples: the first that has no row yet */
    nt_estimate estimate; /* without them */
} cpu_thread;

static nt_profile *profile_of(const nt_cpu_rows *cpu)
{
    return cpu->source->settings.profile;
}

static void add_row(nt_cpu_rows *cpu, nt_row row)
{
    row.metric = NT_METRIC_CPU;
    row.label = NT_LABEL_RUNNING;
    if (!row.weight)
        return;
    if (cpu->source->settings.detail == NT_DETAIL_TOTALS)
        nt_rows_merge(&cpu->rows, &row, (nt_slicing){0, NT_ALL_OF_TIME});
    else
        nt_rows_append(&cpu->rows, &row);
}

/* The root of the stacks that have no managed frame. It tells more than any native frame does. */
static uint32_t thread_frame(nt_cpu_rows *cpu, uint32_t thread)
{
    const char *known = cpu->threads[thread].clock->name;
    char *name = known ? nt_format("[%s]", known)
                       : nt_format("[thread %" PRIu64 "]", profile_of(cpu)->threads[thread].id);
    nt_function function = {name, name, "", NT_ORIGIN_FRAMEWORK, NT_CODE_NATIVE};
    uint32_t frame = nt_frame_add(&profile_of(cpu)->frames, &function);

    free(name);
    return frame;
}

/* Adds time of which only the thread is known, under the placeholder `what`. */
static void add_stackless(nt_cpu_rows *cpu, nt_row row, const char *what)
{
    uint32_t root = thread_frame(cpu, row.thread);
    uint32_t frames[] = {nt_frame_placeholder(&profile_of(cpu)->frames, what), root};

    row.stack = nt_calls_intern(&cpu->stacks, (nt_calls){frames, NT_COUNT(frames)});
    add_row(cpu, row);
}

static void on_estimate(void *context, const nt_row *row)
{
    if (row->stack == NT_NO_STACK)
        add_stackless(context, *row, NT_NOT_SAMPLED);
    else
        add_row(context, *row);
}

static void add_new_threads(nt_cpu_rows *cpu)
{
    const nt_profile *profile = profile_of(cpu);

    NT_GROW(cpu->threads, profile->thread_count, cpu->capacity);
    for (; cpu->count < profile->thread_count; cpu->count++) {
        const nt_clock_log *clock = nt_clock_log_of(cpu->clocks, profile->threads[cpu->count].id);

        cpu->threads[cpu->count] = (cpu_thread){
            clock, .estimate = {clock, (uint32_t)cpu->count, cpu->interval, on_estimate, cpu}};
    }
}

/* Adds the thread's time in the kernel up to `time`, unless the samples cover it. */
static void add_kernel_time(nt_cpu_rows *cpu, uint32_t index, uint64_t time)
{
    cpu_thread *thread = &cpu->threads[index];

    for (; !cpu->has_kernel_frames && thread->next_reading < thread->clock->count;
         thread->next_reading++) {
        const nt_clock_reading *used = &thread->clock->readings[thread->next_reading];

        if (used->end > time)
            break;
        if (used->kernel)
            add_stackless(cpu, (nt_row){used->start, used->end, used->kernel, 1, .thread = index},
                          NT_KERNEL_TIME);
        cpu->facts->kernel_time += used->kernel;
    }
}

static bool has_managed_frame(const nt_frames *frames, nt_calls calls)
{
    for (size_t i = 0; i < calls.depth; i++)
        if (nt_is_managed(nt_function_of(frames, calls.frames[i])))
            return true;
    return false;
}

/* An innermost address without a name is one of the runtime's stubs, so its caller gets the time.
 */
static uint32_t tidy_sample(nt_cpu_rows *cpu, const nt_row *row, nt_calls calls)
{
    nt_frames *frames = &profile_of(cpu)->frames;
    size_t depth;

    if (calls.depth > 1 && nt_function_of(frames, calls.frames[0])->origin == NT_ORIGIN_NONE &&
        nt_function_of(frames, calls.frames[1])->origin != NT_ORIGIN_NONE)
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    depth = calls.depth;
    NT_GROW(cpu->calls, depth + 2, cpu->call_capacity);
    memcpy(cpu->calls, calls.frames, depth * sizeof(*cpu->calls));
    if (row->label == NT_LABEL_CUT_SAMPLE)
        cpu->calls[depth++] = nt_frame_placeholder(frames, NT_CUT_CPU_STACK);
    if (!has_managed_frame(frames, calls))
        cpu->calls[depth++] = thread_frame(cpu, row->thread);
    return nt_calls_intern(&cpu->stacks, (nt_calls){cpu->calls, depth});
}

static void take_sample(nt_cpu_rows *cpu, nt_row row, nt_calls calls)
{
    add_kernel_time(cpu, row.thread, row.start);
    cpu->facts->samples += row.count;
    cpu->facts->cut_samples += row.label == NT_LABEL_CUT_SAMPLE ? row.count : 0;
    row.stack = tidy_sample(cpu, &row, calls);
    add_row(cpu, row);
}

static void take_thread_sample(nt_cpu_rows *cpu, nt_row row, nt_calls calls)
{
    const nt_frames *frames = &profile_of(cpu)->frames;
    nt_activity activity = nt_activity_of(frames, calls, row.label == NT_LABEL_RUNNING);

    if (activity != NT_ACTIVITY_WAIT) {
        row.stack = nt_calls_intern(&cpu->stacks, nt_without_attractors(frames, calls));
        cpu->facts->samples += row.count;
    }
    nt_estimate_add(&cpu->threads[row.thread].estimate, &row, activity);
}

size_t nt_cpu_rows_take(nt_cpu_rows *cpu, nt_row *rows, size_t count, const nt_pool *stacks)
{
    size_t left = 0;

    add_new_threads(cpu);
    for (size_t i = 0; i < count; i++) {
        nt_calls calls = nt_calls_in(stacks, rows[i].stack);
        bool from_kernel = nt_is_kernel_sample(&rows[i]);

        if (rows[i].metric != NT_METRIC_CPU)
            rows[left++] = rows[i];
        else if (from_kernel && cpu->facts->source == NT_CPU_KERNEL)
            take_sample(cpu, rows[i], calls);
        else if (!from_kernel && cpu->facts->source == NT_CPU_ESTIMATE)
            take_thread_sample(cpu, rows[i], calls);
    }
    return left;
}

void nt_cpu_rows_close(nt_cpu_rows *cpu)
{
    /* A thread that ran but was never sampled is not in the profile yet. */
    for (size_t i = 0; i < cpu->clocks->count; i++) {
        const nt_clock_log *clock = &cpu->clocks->items[i];

        if (clock->count)
            nt_address_rows_thread(cpu->source, clock->id);
        for (size_t at = 0; at < clock->count; at++)
            cpu->facts->clock_time += clock->readings[at].user + clock->readings[at].kernel;
    }
    add_new_threads(cpu);
    for (uint32_t i = 0; i < cpu->count; i++) {
        if (cpu->facts->source == NT_CPU_KERNEL)
            add_kernel_time(cpu, i, NT_NEVER);
        else
            nt_estimate_close(&cpu->threads[i].estimate);
    }
}

void nt_cpu_rows_clear(nt_cpu_rows *cpu)
{
    nt_pool old = cpu->stacks;

    nt_rows_free(&cpu->rows);
    cpu->stacks = (nt_pool){0};
    for (size_t i = 0; i < cpu->count; i++)
        nt_estimate_carry(&cpu->threads[i].estimate, &old, &cpu->stacks);
    nt_pool_free(&old);
}

void nt_cpu_rows_free(nt_cpu_rows *cpu)
{
    for (size_t i = 0; i < cpu->count; i++)
        nt_estimate_free(&cpu->threads[i].estimate);
    free(cpu->threads);
    free(cpu->calls);
    nt_rows_free(&cpu->rows);
    nt_pool_free(&cpu->stacks);
}
