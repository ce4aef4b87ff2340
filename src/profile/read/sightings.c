#include "sightings.h"

#include <string.h>

static void make_room(nt_sightings *sightings, size_t count)
{
    nt_last_seen *result = sightings->result;

    NT_GROW(result->threads, count, result->capacity);
    NT_GROW(sightings->stacks, count, sightings->capacity);
    for (; result->count < count; result->count++) {
        result->threads[result->count] = (nt_sighting){0};
        sightings->stacks[result->count] = (nt_buf){0};
    }
}

void nt_sightings_add(nt_sightings *sightings, uint32_t thread, const nt_interned *stack,
                      bool running, uint64_t first, uint64_t last, bool follows)
{
    nt_sighting *sighting;
    nt_buf *known;

    if (thread >= sightings->result->count)
        make_room(sightings, (size_t)thread + 1);
    sighting = &sightings->result->threads[thread];
    known = &sightings->stacks[thread];
    if (!follows || !known->data || known->length != stack->length ||
        memcmp(known->data, stack->bytes, stack->length) != 0) {
        nt_buf_resize(known, 0);
        nt_buf_add(known, stack->bytes, stack->length);
        sighting->since = first;
    }
    sighting->time = last;
    sighting->running = running;
}

void nt_sightings_close(nt_sightings *sightings, nt_naming *naming)
{
    nt_last_seen *result = sightings->result;

    for (size_t i = 0; i < result->count; i++) {
        const nt_buf *stack = &sightings->stacks[i];
        nt_calls calls;

        if (!stack->data)
            continue;
        calls = nt_name_stack(naming, stack->data, stack->length, result->threads[i].time,
                              result->threads[i].running);
        result->threads[i].stack =
            nt_calls_in(&result->stacks, nt_calls_intern(&result->stacks, calls));
        result->seen_count++;
        result->time = NT_MAX(result->time, result->threads[i].time);
    }
}

void nt_sightings_free(nt_sightings *sightings)
{
    for (size_t i = 0; i < sightings->result->count; i++)
        nt_buf_free(&sightings->stacks[i]);
    free(sightings->stacks);
    *sightings = (nt_sightings){sightings->result};
}

void nt_last_seen_free(nt_last_seen *last_seen)
{
    free(last_seen->threads);
    nt_pool_free(&last_seen->stacks);
    *last_seen = (nt_last_seen){0};
}
