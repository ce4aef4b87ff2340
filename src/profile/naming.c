#include "naming.h"

#include "ntrace/base/cursor.h"

/* In place of a frame's number + 1: the method at this address depends on the time. */
#define VARIES UINT32_MAX

typedef struct {
    nt_samples *samples;
    nt_frames *frames;
    uint32_t *by_address; /* frame + 1, VARIES, or 0 until it is needed */
    uint32_t *calls;
    size_t capacity;
    /* Of the last stack, before any frame was folded or added: */
    bool varied;
    uint32_t depth, named;
} namer;

static namer namer_for(nt_samples *samples)
{
    return (namer){samples, samples->settings.frames,
                   nt_alloc(samples->address_count + 1, sizeof(uint32_t))};
}

static void namer_free(namer *n)
{
    free(n->by_address);
    free(n->calls);
}

static uint64_t timestamp_at(const nt_samples *samples, uint64_t time)
{
    const nt_trace_header *header = samples->settings.header;
    double ticks = (double)time * ((double)header->frequency / 1e9);

    return header->start_ticks + (uint64_t)NT_MIN(ticks + 0.5, 9e18);
}

static uint32_t name_address(namer *n, size_t index, uint64_t time)
{
    uint64_t address = n->samples->addresses[index];
    uint32_t frame = nt_frame_at(n->frames, address, timestamp_at(n->samples, time));
    bool varies = n->by_address[index] == VARIES || nt_methods_vary(n->frames->methods, address);

    n->by_address[index] = varies ? VARIES : frame + 1;
    n->varied |= varies;
    return frame;
}

/* The result lasts until the next call. */
static nt_calls name_stack(namer *n, uint32_t number, uint64_t time)
{
    const nt_interned *stack = &n->samples->stacks.items[number];
    nt_cursor indexes = nt_cursor_over(stack->bytes, stack->length);
    size_t depth = 0, first = 0;

    NT_GROW(n->calls, (size_t)stack->length + 1, n->capacity);
    n->varied = false;
    while (nt_cursor_left(&indexes)) {
        size_t index = (size_t)nt_take_var(&indexes);
        uint32_t known = n->by_address[index];

        n->calls[depth++] = known && known != VARIES ? known - 1 : name_address(n, index, time);
    }
    n->depth = (uint32_t)depth;
    n->named = 0;
    for (size_t i = 0; i < depth; i++)
        n->named += n->frames->items[n->calls[i]].kind != NT_FRAME_PLACEHOLDER;
    while (first + 1 < depth && n->frames->items[n->calls[first]].is_poll)
        first++;
    if (!depth || depth == NT_RUNTIME_DEPTH) {
        n->calls[depth] = nt_frame_placeholder(n->frames, depth ? NT_CUT_STACK : NT_EMPTY_STACK);
        depth++;
    }
    return (nt_calls){n->calls + first, depth - first};
}

static uint32_t intern_calls(nt_pool *stacks, nt_calls calls)
{
    return nt_intern(stacks, calls.frames, calls.depth * sizeof(*calls.frames));
}

bool nt_samples_are_ambiguous(const nt_samples *samples)
{
    for (size_t i = 0; i < samples->address_count; i++)
        if (nt_methods_vary(samples->settings.frames->methods, samples->addresses[i]))
            return true;
    return false;
}

void nt_name_last_stacks(nt_samples *samples)
{
    namer n = namer_for(samples);

    for (size_t i = 0; i < samples->thread_count; i++) {
        nt_thread *thread = &samples->threads[i];
        nt_calls calls = name_stack(&n, thread->open.stack, thread->last_time);

        thread->last_stack =
            nt_calls_in(&samples->last_stacks, intern_calls(&samples->last_stacks, calls));
    }
    namer_free(&n);
}

typedef struct {
    uint32_t number; /* + 1; 0 until it is named, and for a stack whose names vary */
    uint32_t depth, named;
} named_stack;

/* Gives runs the numbers of named stacks until those fill the budget, and returns how many. */
static size_t name_runs(namer *n, nt_run *runs, size_t count, nt_pool *named)
{
    nt_samples *samples = n->samples;
    named_stack *stacks = nt_alloc(samples->stacks.count, sizeof(*stacks));
    size_t done = 0, bytes = 0;

    for (; done < count && bytes <= samples->settings.budget; done++) {
        nt_run *run = &runs[done];
        named_stack *known = &stacks[run->stack];
        size_t before = named->count;

        if (known->number) {
            run->stack = known->number - 1;
        } else {
            run->stack = intern_calls(named, name_stack(n, run->stack, run->start));
            *known = (named_stack){n->varied ? 0 : run->stack + 1, n->depth, n->named};
        }
        samples->frame_count += known->depth * run->samples;
        samples->named_count += known->named * run->samples;
        if (named->count > before)
            bytes += named->items[before].length + 2 * sizeof(nt_interned);
    }
    free(stacks);
    return done;
}

void nt_deliver_runs(nt_samples *samples)
{
    nt_runs *runs = &samples->runs;
    namer n = namer_for(samples);

    nt_map_free(&runs->index);
    for (size_t done = 0; done < runs->count;) {
        nt_pool named = {0};
        nt_batch batch = {runs->items + done, 0, &named};

        batch.count = name_runs(&n, runs->items + done, runs->count - done, &named);
        samples->settings.deliver(samples->settings.context, &batch);
        done += batch.count;
        nt_pool_free(&named);
    }
    namer_free(&n);
    nt_runs_free(runs);
}
