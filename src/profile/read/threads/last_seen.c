#include "last_seen.h"

#include <string.h>

#include "ntrace/base/units.h"

/* A trail keeps at most one step for this long, and for twice as long after each thinning. */
#define FINEST_GRAIN (20 * NT_MILLISECOND)

enum {
    MOST_STEPS = 1 << 14
};

/* Its stack is addresses, and a copy, since the rows' stacks do not last. */
typedef struct {
    nt_buf stack;
    uint64_t first, last;
    bool running;
} raw_step;

typedef struct nt_thread_trail {
    raw_step latest;
    raw_step *steps;
    size_t count, capacity;
} thread_trail;

static void make_room(nt_sightings *sightings, size_t count)
{
    nt_last_seen *result = sightings->result;

    NT_GROW(result->threads, count, result->capacity);
    NT_GROW(sightings->trails, count, sightings->capacity);
    for (; result->count < count; result->count++) {
        result->threads[result->count] = (nt_thread_state){0};
        sightings->trails[result->count] = (thread_trail){0};
    }
}

/* Whether `step` is far enough from the first `count` of the trail to be kept after them. */
static bool is_apart(const nt_sightings *sightings, const thread_trail *trail, size_t count,
                     const raw_step *step)
{
    uint64_t before = count ? trail->steps[count - 1].last : 0;

    return sightings->thinnings < 64 &&
           (step->last - NT_MIN(before, step->last)) >> sightings->thinnings >= FINEST_GRAIN;
}

static void thin_out(nt_sightings *sightings)
{
    sightings->thinnings++;
    for (size_t i = 0; i < sightings->result->count; i++) {
        thread_trail *trail = &sightings->trails[i];
        size_t kept = 0;

        for (raw_step *step = trail->steps; step < trail->steps + trail->count; step++) {
            if (is_apart(sightings, trail, kept, step))
                trail->steps[kept++] = *step;
            else
                nt_buf_free(&step->stack);
        }
        sightings->step_count -= trail->count - kept;
        trail->count = kept;
    }
}

static void leave_latest(nt_sightings *sightings, thread_trail *trail)
{
    if (!trail->latest.stack.data || !is_apart(sightings, trail, trail->count, &trail->latest))
        return;
    NT_GROW(trail->steps, trail->count + 1, trail->capacity);
    trail->steps[trail->count++] = trail->latest;
    trail->latest = (raw_step){0};
    if (++sightings->step_count > MOST_STEPS)
        thin_out(sightings);
}

void nt_sightings_add(nt_sightings *sightings, uint32_t thread, const nt_interned *stack,
                      bool running, uint64_t first, uint64_t last, bool follows)
{
    raw_step *latest;

    if (thread >= sightings->result->count)
        make_room(sightings, (size_t)thread + 1);
    latest = &sightings->trails[thread].latest;
    if (!latest->stack.data)
        sightings->result->threads[thread].first_time = first;
    if (!follows || !latest->stack.data || latest->stack.length != stack->length ||
        memcmp(latest->stack.data, stack->bytes, stack->length) != 0) {
        leave_latest(sightings, &sightings->trails[thread]);
        nt_buf_resize(&latest->stack, 0);
        nt_buf_add(&latest->stack, stack->bytes, stack->length);
        latest->first = first;
    }
    latest->last = last;
    latest->running = running;
}

static nt_stack_span name_step(nt_last_seen *result, nt_naming *naming, const raw_step *step)
{
    nt_calls calls =
        nt_name_stack(naming, step->stack.data, step->stack.length, step->last, step->running);
    uint32_t number = nt_calls_intern(&result->stacks, calls);

    return (nt_stack_span){nt_calls_in(&result->stacks, number), step->first, step->last,
                           step->running};
}

void nt_sightings_close(nt_sightings *sightings, nt_naming *naming)
{
    nt_last_seen *result = sightings->result;

    for (size_t i = 0; i < result->count; i++) {
        const thread_trail *trail = &sightings->trails[i];
        nt_thread_state *seen = &result->threads[i];
        nt_stack_span latest;

        if (!trail->latest.stack.data)
            continue;
        latest = name_step(result, naming, &trail->latest);
        seen->stack = latest.stack;
        seen->since = latest.first;
        seen->time = latest.last;
        seen->running = latest.running;
        seen->trail = nt_alloc(trail->count + 1, sizeof(*seen->trail));
        for (; seen->trail_count < trail->count; seen->trail_count++)
            seen->trail[seen->trail_count] =
                name_step(result, naming, &trail->steps[seen->trail_count]);
        result->seen_count++;
        result->time = NT_MAX(result->time, seen->time);
    }
}

void nt_sightings_free(nt_sightings *sightings)
{
    for (size_t i = 0; i < sightings->result->count; i++) {
        thread_trail *trail = &sightings->trails[i];

        while (trail->count)
            nt_buf_free(&trail->steps[--trail->count].stack);
        nt_buf_free(&trail->latest.stack);
        free(trail->steps);
    }
    free(sightings->trails);
    *sightings = (nt_sightings){sightings->result};
}

void nt_last_seen_free(nt_last_seen *last_seen)
{
    for (size_t i = 0; i < last_seen->count; i++)
        free(last_seen->threads[i].trail);
    free(last_seen->threads);
    nt_pool_free(&last_seen->stacks);
    *last_seen = (nt_last_seen){0};
}
