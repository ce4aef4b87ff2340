/* The gathering half of samples.h. naming.c is the other half. */
#include "ntrace/profile/samples.h"

#include "naming.h"

/* Roughly what a stack and a merged run take in their tables, beside their own bytes. */
enum {
    STACK_OVERHEAD = 40,
    INDEX_OVERHEAD = 40,
    LONGEST_INDEX = 5
};

/* A bit beside an address's index and in a stack's tag: its name changes with time. */
#define VARIES (UINT64_C(1) << 63)

/* Its index + 1, and perhaps VARIES. */
static uint64_t look_up_address(nt_samples *samples, uint64_t address)
{
    uint64_t *known = nt_map_at(&samples->address_indexes, address);

    if (!*known) {
        NT_GROW(samples->addresses, samples->address_count + 1, samples->address_capacity);
        samples->addresses[samples->address_count++] = address;
        *known = samples->address_count;
        if (samples->settings.keep_apart &&
            nt_methods_vary(samples->settings.frames->methods, address))
            *known |= VARIES;
    }
    return *known;
}

/* Deep stacks that change are mostly the same few addresses, which this finds without hashing. */
static uint64_t address_entry(nt_samples *samples, uint64_t address)
{
    nt_map_entry *recent = &samples->recent[(address ^ address >> 11) % NT_COUNT(samples->recent)];

    if (recent->key != address || !recent->value)
        *recent = (nt_map_entry){address, look_up_address(samples, address)};
    return recent->value;
}

/*
 * Returns its number, and perhaps VARIES. A program has few return addresses, so as indexes most
 * frames take a byte or two, not eight.
 */
static uint64_t intern_stack(nt_samples *samples, const uint64_t *frames, size_t depth)
{
    uint8_t *start = (uint8_t *)nt_buf_reserve(&samples->scratch, depth * LONGEST_INDEX);
    uint8_t *end = start;
    size_t before = samples->stacks.count;
    uint64_t varies = 0;
    uint32_t number;

    for (size_t i = 0; i < depth; i++) {
        uint64_t entry = address_entry(samples, frames[i]);
        uint32_t index = (uint32_t)entry - 1;

        varies |= entry & VARIES;
        for (; index >= 0x80; index >>= 7)
            *end++ = (uint8_t)(index | 0x80);
        *end++ = (uint8_t)index;
    }
    number = nt_intern(&samples->stacks, start, (size_t)(end - start));
    if (number == before)
        samples->bytes += (size_t)(end - start) + STACK_OVERHEAD;
    return varies | number;
}

/* Numbers last for one batch, so a tag also holds the batch that it was made in. */
static uint64_t tag_of(nt_samples *samples, nt_stack *stack)
{
    uint64_t generation = (samples->generation + 1) << 32;

    if (!stack)
        return generation | intern_stack(samples, NULL, 0);
    if ((stack->tag & ~VARIES & ~(uint64_t)UINT32_MAX) != generation)
        stack->tag = generation | intern_stack(samples, stack->frames, stack->depth);
    return stack->tag;
}

static nt_thread *thread_of(nt_samples *samples, uint64_t id)
{
    uint64_t known = nt_map_get(&samples->thread_indexes, id);
    size_t before = samples->latest ? samples->latest->open.thread : 0;

    if (!known) {
        if (samples->thread_count == NT_MAX_THREADS) {
            samples->too_many_threads = true;
            return NULL;
        }
        NT_GROW(samples->threads, samples->thread_count + 1, samples->thread_capacity);
        samples->threads[samples->thread_count] =
            (nt_thread){.id = id, .open.thread = samples->thread_count & 0x7FFFFFFF};
        known = *nt_map_at(&samples->thread_indexes, id) = ++samples->thread_count;
    }
    samples->threads[before].next = (uint32_t)(known - 1);
    samples->latest = &samples->threads[known - 1];
    return samples->latest;
}

static bool merges(const nt_samples *samples)
{
    return samples->settings.detail != NT_DETAIL_ORDER && !samples->settings.keep_apart;
}

static void end_run(nt_samples *samples, nt_thread *thread, uint64_t end)
{
    nt_run *run = &thread->open;
    size_t before = samples->runs.count;

    run->end = end;
    if (run->running || !samples->settings.managed_only) {
        thread->samples += run->samples;
        thread->running_samples += run->running ? run->samples : 0;
        if (merges(samples))
            nt_runs_merge(&samples->runs, run, samples->slicing);
        else
            nt_runs_append(&samples->runs, run);
    }
    if (samples->runs.count > before)
        samples->bytes += sizeof(*run) + (merges(samples) ? INDEX_OVERHEAD : 0);
}

/* When a thread's last sample stops standing for it, if the sampler did not find it again. */
static uint64_t lapse(const nt_samples *samples, const nt_thread *thread, uint64_t limit)
{
    uint64_t room = NT_MAX(limit, thread->last_time) - thread->last_time;

    return thread->last_time + NT_MIN(room, samples->period);
}

/* Ordinary totals need no slices, and get one that holds all of time. */
static void reach(nt_samples *samples, uint64_t time, uint64_t origin)
{
    nt_slicing slicing = {origin,
                          samples->settings.detail == NT_DETAIL_SLICES ? NT_FINEST_SHIFT : 63};
    size_t before = samples->runs.count, freed;

    samples->slicing = nt_slicing_reach(slicing, time);
    samples->period =
        samples->settings.header->sample_period ? samples->settings.header->sample_period : 1000000;
    if (!merges(samples))
        return;
    nt_runs_merge_again(&samples->runs, samples->slicing);
    freed = (before - samples->runs.count) * (sizeof(nt_run) + INDEX_OVERHEAD);
    samples->bytes -= NT_MIN(samples->bytes, freed);
}

static void begin_run(nt_samples *samples, nt_thread *thread, uint32_t stack, bool running,
                      uint64_t time)
{
    bool was_away = thread->round + 1 != samples->round;
    uint64_t slice = nt_slice_of(samples->slicing, time);

    if (thread->open.samples)
        end_run(samples, thread, was_away ? lapse(samples, thread, time) : time);
    if (!thread->open.samples || was_away || stack != thread->open.stack)
        thread->since = time;
    thread->open.start = time;
    thread->open.samples = 1;
    thread->open.stack = stack;
    thread->open.running = running;
    thread->slice_end = samples->slicing.origin + ((slice + 1) << samples->slicing.shift);
}

void nt_samples_add(nt_samples *samples, const nt_event *event, uint64_t time, uint64_t origin)
{
    nt_thread *thread = thread_of(samples, event->thread);
    uint64_t tag = tag_of(samples, event->stack);
    uint32_t stack = (uint32_t)tag;
    bool running = nt_sample_is_managed(event);

    if (!thread)
        return;
    time = NT_MAX(time, thread->last_time);
    if (thread->round == samples->round)
        samples->round++;
    if (stack == thread->open.stack && running == thread->open.running &&
        thread->round + 1 == samples->round && time < thread->slice_end) {
        thread->open.samples++;
    } else {
        if (!samples->period || nt_slice_of(samples->slicing, time) >= NT_MAX_SLICES)
            reach(samples, time, origin);
        begin_run(samples, thread, stack, running, time);
    }
    if (tag & VARIES)
        thread->slice_end = 0; /* each such sample is named at its own time */
    thread->tag = tag;
    thread->round = samples->round;
    thread->last_time = time;
}

void nt_samples_flush(nt_samples *samples)
{
    nt_pool old = samples->stacks;

    nt_deliver_runs(samples);
    samples->stacks = (nt_pool){0};
    for (size_t i = 0; i < samples->thread_count; i++) {
        nt_run *open = &samples->threads[i].open;
        const nt_interned *stack = &old.items[open->stack];

        open->stack = nt_intern(&samples->stacks, stack->bytes, stack->length);
    }
    nt_pool_free(&old);
    samples->generation++;
    samples->bytes = 0;
}

void nt_samples_finish(nt_samples *samples, uint64_t end)
{
    for (size_t i = 0; i < samples->thread_count; i++) {
        nt_thread *thread = &samples->threads[i];

        end_run(samples, thread, lapse(samples, thread, end));
        thread->running = thread->open.running;
        /* The last round may be only partly there. */
        thread->at_end = thread->round + 1 >= samples->round;
        samples->count += thread->samples;
        samples->running_count += thread->running_samples;
    }
    nt_name_last_stacks(samples);
    nt_deliver_runs(samples);
    nt_pool_free(&samples->stacks);
}

void nt_samples_free(nt_samples *samples)
{
    free(samples->threads);
    free(samples->addresses);
    nt_runs_free(&samples->runs);
    nt_pool_free(&samples->stacks);
    nt_pool_free(&samples->last_stacks);
    nt_map_free(&samples->address_indexes);
    nt_map_free(&samples->thread_indexes);
    nt_buf_free(&samples->scratch);
    *samples = (nt_samples){.settings = samples->settings};
}
