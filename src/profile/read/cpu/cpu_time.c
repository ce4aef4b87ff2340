#include "cpu_time.h"

#include <inttypes.h>
#include <string.h>

#include "../threads/clocks.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"

/*
 * Estimates where one thread spent its CPU time, without CPU samples. The thread's clock
 * says how much it used in each stretch of time, and that is shared out among the thread samples of
 * the stretch in which it can have been working.
 */

#define NO_STACK UINT32_MAX

/* What the stack of a thread sample says about whether its thread was using a CPU. */
typedef enum {
    ACTIVITY_MANAGED,
    ACTIVITY_NATIVE, /* at work or asleep there; the stack does not say which */
    ACTIVITY_SPIN,   /* in a loop that waits by spinning and yielding the CPU */
    ACTIVITY_WAIT    /* in one of the framework's calls that only wait */
} thread_activity;

enum {
    ACTIVITY_COUNT = ACTIVITY_WAIT + 1
};

/* The part of a row that lies within one reading, or CPU time that has no sample. */
typedef struct {
    uint64_t start, end;
    uint64_t unexplained; /* nanoseconds of CPU time, if the stack is NO_STACK */
    uint32_t stack;
    thread_activity activity;
} piece;

/* Start with the first five, and zero for the rest. */
typedef struct {
    const nt_clock_log *clock; /* borrowed */
    uint32_t thread;
    uint64_t interval; /* of sparse thread samples, or 0 */
    /* Gets the rows in time order. One whose time no sample explains has the stack NO_STACK. */
    void (*emit)(void *context, const nt_row *row);
    void *context;

    size_t next_reading;
    uint64_t covered; /* nanoseconds of that reading for which the thread has samples so far */

    /* The stretch that is being gathered: whole readings, and the samples that overlap them. */
    struct stretch {
        uint64_t start, end;
        uint64_t used, queued;
        double samples; /* that are not known waits */
    } stretch;
    piece *pieces;
    size_t count, capacity;
} cpu_estimate;

/*
 * A stretch must be long enough for the clock's coarse steps and the sampler's luck to even out,
 * and short enough to keep the phases of a program apart.
 */
#define SHORTEST_STRETCH (100 * NT_MILLISECOND)
#define LONGEST_STRETCH NT_SECOND
enum {
    ENOUGH_SAMPLES = 16,
    MOST_INTERVALS = 32 /* a stretch of sparse samples may be this long instead */
};

/* A thread that was ready to run for this much of its active time never slept: the rest is noise.
 */
#define ALWAYS_READY 0.75

/* A thread that spins and yields still uses this much of a CPU that others want. */
#define LEAST_SPIN 0.05

static void add_piece(cpu_estimate *e, piece added)
{
    NT_APPEND(e->pieces, e->count, e->capacity, added);
}

static void emit(const cpu_estimate *e, uint64_t start, uint64_t end, uint32_t stack, uint64_t time)
{
    if (time)
        e->emit(e->context, &(nt_row){start, end, time, 1, stack, e->thread});
}

/*
 * Works out how much of its wall time each activity was on a CPU, relative to managed code. Time
 * that the clock does not account for is taken first from spinning, which gives the CPU away.
 * Native code gets what is left of the time for which the thread was ready, and was asleep for the
 * rest.
 */
static void find_rates(const struct stretch *stretch, const double *wall, double *rates)
{
    double managed = wall[ACTIVITY_MANAGED], native = wall[ACTIVITY_NATIVE];
    double spin = wall[ACTIVITY_SPIN], used = (double)stretch->used;
    double ready = used + (double)stretch->queued;

    rates[ACTIVITY_MANAGED] = rates[ACTIVITY_NATIVE] = rates[ACTIVITY_SPIN] = 1;
    if (spin > 0)
        rates[ACTIVITY_SPIN] = NT_MIN(NT_MAX((used - managed - native) / spin, LEAST_SPIN), 1);
    if (native > 0 && managed + spin > 0 && ready < ALWAYS_READY * (managed + spin + native))
        rates[ACTIVITY_NATIVE] = NT_MAX(ready - managed - spin, 0) / native;
    /* It was mostly asleep where it was seen, so it may have worked anywhere in between. */
    if (managed + spin == 0 && ready < native / 2)
        rates[ACTIVITY_NATIVE] = 0;
}

static double length_of(const piece *p)
{
    return p->stack == NO_STACK ? 0 : (double)(p->end - p->start);
}

/* Shares the stretch's CPU time out among its pieces, to the last nanosecond. */
static void settle(cpu_estimate *e)
{
    double wall[ACTIVITY_COUNT] = {0}, rates[ACTIVITY_COUNT] = {0}, whole = 0, so_far = 0;
    uint64_t used = e->stretch.used, given = 0;

    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++)
        wall[p->activity] += length_of(p);
    find_rates(&e->stretch, wall, rates);
    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++)
        whole += rates[p->activity] * length_of(p);
    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++) {
        uint64_t due;

        so_far += rates[p->activity] * length_of(p);
        due = whole > 0 ? (uint64_t)((double)used * (so_far / whole)) : 0;
        emit(e, p->start, p->end, p->stack, p->unexplained + NT_MIN(due, used) - given);
        given = NT_MIN(due, used);
    }
    emit(e, e->stretch.start, e->stretch.end, NO_STACK, used - given);
    e->stretch = (struct stretch){0};
    e->count = 0;
}

static bool is_complete(const cpu_estimate *e)
{
    const struct stretch *stretch = &e->stretch;
    uint64_t longest = NT_MAX(LONGEST_STRETCH, MOST_INTERVALS * e->interval);

    return e->next_reading == e->clock->count ||
           e->clock->readings[e->next_reading].end - stretch->start > longest ||
           (stretch->samples >= (double)ENOUGH_SAMPLES &&
            stretch->end - stretch->start >= SHORTEST_STRETCH);
}

/* What the thread used while it had no samples, as before it ran managed code, stays unexplained.
 */
static void end_reading(cpu_estimate *e)
{
    const nt_clock_reading *reading = &e->clock->readings[e->next_reading++];
    uint64_t length = reading->end - reading->start, used = reading->user + reading->kernel;
    double share = length ? (double)NT_MIN(e->covered, length) / (double)length : 0;
    uint64_t explained = (uint64_t)((double)used * share);

    if (explained < used)
        add_piece(e, (piece){reading->start, reading->end, used - explained, NO_STACK});
    if (!e->stretch.end)
        e->stretch.start = reading->start;
    e->stretch.end = reading->end;
    e->stretch.used += explained;
    e->stretch.queued += (uint64_t)((double)reading->queued * share);
    e->covered = 0;
    if (is_complete(e))
        settle(e);
}

/* Takes the thread's rows in time order. The stack of a wait is not looked at. */
static void estimate_add(cpu_estimate *estimate, const nt_row *row, thread_activity activity)
{
    while (estimate->next_reading < estimate->clock->count) {
        const nt_clock_reading *reading = &estimate->clock->readings[estimate->next_reading];
        uint64_t start = NT_MAX(row->start, reading->start), end = NT_MIN(row->end, reading->end);

        if (start < end)
            estimate->covered += end - start;
        if (start < end && activity != ACTIVITY_WAIT) {
            add_piece(estimate, (piece){start, end, 0, row->stack, activity});
            estimate->stretch.samples +=
                (double)row->count * (double)(end - start) / (double)(row->end - row->start);
        }
        if (reading->end > row->end)
            break;
        end_reading(estimate);
    }
}

static void estimate_close(cpu_estimate *estimate)
{
    while (estimate->next_reading < estimate->clock->count)
        end_reading(estimate);
}

/* Moves the stacks that it is holding from the table `old` to `stacks`. */
static void estimate_carry(cpu_estimate *estimate, const nt_pool *old, nt_pool *stacks)
{
    for (size_t i = 0; i < estimate->count; i++) {
        piece *p = &estimate->pieces[i];

        if (p->stack != NO_STACK)
            p->stack = nt_calls_intern(stacks, nt_calls_in(old, p->stack));
    }
}

/* A damaged weight must not make the sums overflow. */
#define HEAVIEST (3600 * NT_SECOND)

typedef struct {
    const nt_clock_log *clock;
    size_t next_reading;   /* with CPU samples: the first that has no row yet */
    cpu_estimate estimate; /* without them */
} cpu_thread;

typedef struct {
    nt_pass *pass;
    nt_rows rows; /* those that are ready */
    nt_pool stacks;
    cpu_thread *threads; /* by the profile's index */
    size_t count, capacity;
    uint32_t *calls;
    size_t call_capacity;
} cpu_time;

static void add(void *self, const nt_event *event, uint64_t time)
{
    nt_pass *pass = ((cpu_time *)self)->pass;

    if (event->type->kind == NT_EVENT_CPU_SAMPLE) {
        nt_cpu_sample sample = nt_read_cpu_sample(event);
        uint64_t weight = NT_MIN(sample.weight, HEAVIEST);
        nt_row row = {time, time + weight, weight, 1, .metric = NT_METRIC_CPU};

        row.label = sample.is_cut ? NT_LABEL_CUT_SAMPLE : NT_LABEL_WHOLE_SAMPLE;
        nt_add_row_at(&pass->rows, row, event);
    } else {
        nt_samples_lost lost = nt_read_own_event(event, NULL).samples_lost;

        pass->analysis->cpu.lost_samples += lost.count;
        pass->analysis->cpu.lost_time += lost.weight;
    }
}

static void add_row(cpu_time *cpu, nt_row row)
{
    row.metric = NT_METRIC_CPU;
    row.label = NT_LABEL_RUNNING;
    if (cpu->pass->rows.detail == NT_DETAIL_TOTALS)
        nt_rows_merge(&cpu->rows, &row, (nt_slicing){0, NT_ALL_OF_TIME});
    else
        nt_rows_append(&cpu->rows, &row);
}

/* The root of the stacks that have no managed frame. It tells more than any native frame does. */
static uint32_t thread_frame(cpu_time *cpu, uint32_t thread)
{
    const char *known = cpu->threads[thread].clock->name;
    char *name = known ? nt_format("[%s]", known)
                       : nt_format("[thread %" PRIu64 "]", cpu->pass->profile->threads[thread].id);
    nt_function function = {name, name, "",
                            nt_is_tracing_thread(known) ? NT_ORIGIN_TRACING : NT_ORIGIN_FRAMEWORK,
                            NT_CODE_NATIVE};
    uint32_t frame = nt_frame_add(&cpu->pass->profile->frames, &function);

    free(name);
    return frame;
}

/* Adds time of which only the thread is known, under the placeholder `what`. */
static void add_stackless(cpu_time *cpu, nt_row row, const char *what)
{
    uint32_t root = thread_frame(cpu, row.thread);
    uint32_t frames[] = {nt_frame_placeholder(&cpu->pass->profile->frames, what), root};

    row.stack = nt_calls_intern(&cpu->stacks, (nt_calls){frames, NT_COUNT(frames)});
    add_row(cpu, row);
}

static void on_estimate(void *context, const nt_row *row)
{
    if (row->stack == NO_STACK)
        add_stackless(context, *row, NT_NOT_SAMPLED);
    else
        add_row(context, *row);
}

static void add_new_threads(cpu_time *cpu)
{
    const nt_profile *profile = cpu->pass->profile;

    NT_GROW(cpu->threads, profile->thread_count, cpu->capacity);
    for (; cpu->count < profile->thread_count; cpu->count++) {
        const nt_clock_log *clock = nt_clock_of(cpu->pass, profile->threads[cpu->count].id);

        cpu->threads[cpu->count] = (cpu_thread){
            clock, .estimate = {clock, (uint32_t)cpu->count, profile->interval, on_estimate, cpu}};
    }
}

/* Adds the thread's time in the kernel up to `time`, unless the samples cover it. */
static void add_kernel_time(cpu_time *cpu, uint32_t index, uint64_t time)
{
    cpu_thread *thread = &cpu->threads[index];
    nt_cpu_facts *facts = &cpu->pass->analysis->cpu;

    for (; !facts->covers_kernel && thread->next_reading < thread->clock->count;
         thread->next_reading++) {
        const nt_clock_reading *used = &thread->clock->readings[thread->next_reading];

        if (used->end > time)
            break;
        if (used->kernel)
            add_stackless(cpu, (nt_row){used->start, used->end, used->kernel, 1, .thread = index},
                          NT_KERNEL_TIME);
        facts->kernel_time += used->kernel;
    }
}

static bool has_managed_frame(const nt_frames *frames, nt_calls calls)
{
    for (size_t i = 0; i < calls.depth; i++)
        if (nt_is_managed(nt_function_of(frames, calls.frames[i])))
            return true;
    return false;
}

/* An unnamed innermost address is one of the runtime's stubs, so its caller gets the time. */
static uint32_t tidy_sample(cpu_time *cpu, const nt_row *row, nt_calls calls)
{
    nt_frames *frames = &cpu->pass->profile->frames;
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

static bool is_empty(const cpu_time *cpu, nt_calls calls)
{
    const nt_function *innermost = nt_function_of(&cpu->pass->profile->frames, calls.frames[0]);

    return calls.depth == 1 && strcmp(innermost->name, NT_EMPTY_STACK) == 0;
}

static void take_sample(cpu_time *cpu, nt_row row, nt_calls calls)
{
    add_kernel_time(cpu, row.thread, row.start);
    if (cpu->pass->analysis->cpu.is_by_interrupts && is_empty(cpu, calls)) {
        add_stackless(cpu, row, NT_NOT_SAMPLED);
        return;
    }
    cpu->pass->analysis->cpu.samples += row.count;
    cpu->pass->analysis->cpu.cut_samples += row.label == NT_LABEL_CUT_SAMPLE ? row.count : 0;
    row.stack = tidy_sample(cpu, &row, calls);
    add_row(cpu, row);
}

/* `running` is the runtime's word on whether the thread was in managed code. */
static thread_activity activity_of(const nt_frames *frames, nt_calls calls, bool running)
{
    const nt_function *innermost = nt_function_of(frames, calls.frames[0]);

    if (!running && innermost->roles & NT_ROLE_SLEEPS)
        return ACTIVITY_WAIT;
    if (innermost->roles & NT_ROLE_SPINS)
        return ACTIVITY_SPIN;
    return running ? ACTIVITY_MANAGED : ACTIVITY_NATIVE;
}

/*
 * Leaves out the innermost calls that draw samples because the runtime can stop a thread there,
 * while it cannot in the code around them. Their time goes to their caller.
 */
static nt_calls without_attractors(const nt_frames *frames, nt_calls calls)
{
    while (calls.depth > 1 && nt_has_role(frames, calls.frames[0], NT_ROLE_SAFE_POINT))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return calls;
}

static void take_thread_sample(cpu_time *cpu, nt_row row, nt_calls calls)
{
    const nt_frames *frames = &cpu->pass->profile->frames;
    thread_activity activity = activity_of(frames, calls, row.label == NT_LABEL_RUNNING);

    if (activity != ACTIVITY_WAIT) {
        row.stack = nt_calls_intern(&cpu->stacks, without_attractors(frames, calls));
        cpu->pass->analysis->cpu.samples += row.count;
    }
    estimate_add(&cpu->threads[row.thread].estimate, &row, activity);
}

size_t nt_cpu_time_take(const nt_pass *pass, nt_row *rows, size_t count, const nt_pool *stacks)
{
    cpu_time *cpu = nt_state_of(pass, &nt_cpu_collector);
    size_t left = 0;

    if (!nt_wants_rows(&pass->rows, NT_METRIC_CPU))
        return count;
    add_new_threads(cpu);
    for (size_t i = 0; i < count; i++) {
        nt_calls calls = nt_calls_in(stacks, rows[i].stack);
        bool from_kernel = nt_is_kernel_sample(&rows[i]);

        if (rows[i].metric != NT_METRIC_CPU)
            rows[left++] = rows[i];
        else if (from_kernel && pass->analysis->cpu.source == NT_CPU_SAMPLED)
            take_sample(cpu, rows[i], calls);
        else if (!from_kernel && pass->analysis->cpu.source == NT_CPU_ESTIMATE)
            take_thread_sample(cpu, rows[i], calls);
    }
    return left;
}

nt_batch nt_cpu_time_ready(const nt_pass *pass)
{
    const cpu_time *cpu = nt_state_of(pass, &nt_cpu_collector);

    return (nt_batch){cpu->rows.items, cpu->rows.count, &cpu->stacks};
}

nt_batch nt_cpu_time_finish(nt_pass *pass)
{
    cpu_time *cpu = nt_state_of(pass, &nt_cpu_collector);
    nt_cpu_facts *facts = &pass->analysis->cpu;
    size_t count;
    const nt_clock_log *clocks = nt_all_clocks(pass, &count);

    if (!facts->source)
        return (nt_batch){0};
    /* A thread that ran but was never sampled is not in the profile yet. */
    for (size_t i = 0; i < count; i++) {
        if (clocks[i].count)
            nt_thread_index(&pass->rows, clocks[i].id);
        for (size_t at = 0; at < clocks[i].count; at++)
            facts->clock_time += clocks[i].readings[at].user + clocks[i].readings[at].kernel;
    }
    add_new_threads(cpu);
    for (uint32_t i = 0; i < cpu->count; i++) {
        if (facts->source == NT_CPU_SAMPLED)
            add_kernel_time(cpu, i, NT_NEVER);
        else
            estimate_close(&cpu->threads[i].estimate);
    }
    return nt_cpu_time_ready(pass);
}

void nt_cpu_time_clear(const nt_pass *pass)
{
    cpu_time *cpu = nt_state_of(pass, &nt_cpu_collector);
    nt_pool old = cpu->stacks;

    nt_rows_free(&cpu->rows);
    cpu->stacks = (nt_pool){0};
    for (size_t i = 0; i < cpu->count; i++)
        estimate_carry(&cpu->threads[i].estimate, &old, &cpu->stacks);
    nt_pool_free(&old);
}

static void free_cpu(void *self)
{
    cpu_time *cpu = self;

    for (size_t i = 0; i < cpu->count; i++)
        free(cpu->threads[i].estimate.pieces);
    free(cpu->threads);
    free(cpu->calls);
    nt_rows_free(&cpu->rows);
    nt_pool_free(&cpu->stacks);
}

const nt_collector nt_cpu_collector = {
    .size = sizeof(cpu_time),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(CPU_SAMPLE) | NT_KIND(SAMPLES_LOST),
    .add = add,
    .free = free_cpu,
};
