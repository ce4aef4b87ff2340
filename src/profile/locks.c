#include "ntrace/profile/locks.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"

static void begin_wait(nt_locks *locks, const nt_event *event, uint64_t time)
{
    uint32_t site = nt_site_of(&locks->sites, event, NT_SITE_DEPTH);

    if (site == locks->count) {
        NT_GROW(locks->sums, locks->count + 1, locks->capacity);
        locks->sums[locks->count++] = (nt_lock_sums){0};
    }
    *nt_map_at(&locks->open_sites, event->thread) = site + 1;
    *nt_map_at(&locks->open_times, event->thread) = time;
}

static void end_wait(nt_locks *locks, uint64_t thread, uint64_t wait, uint64_t time, uint64_t from)
{
    uint64_t *site = nt_map_find(&locks->open_sites, thread);

    if (!site || !*site)
        return;
    if (time >= from) {
        locks->sums[*site - 1].count++;
        locks->sums[*site - 1].wait += NT_MIN(wait, time - from);
    }
    *site = 0;
}

void nt_locks_add(nt_locks *locks, const nt_event *event, uint64_t time, uint64_t from)
{
    nt_event_kind kind = event->type->kind;

    /* A wait whose end was dropped must not pass for a deadlock. */
    if (kind == NT_EVENT_CONTENTION_STOP)
        end_wait(locks, event->thread, nt_contention_ns(event), time, from);
    else if (kind == NT_EVENT_CONTENTION_START || event->lost_before)
        end_wait(locks, event->thread, 0, time, from);
    if (kind == NT_EVENT_CONTENTION_START)
        begin_wait(locks, event, time);
}

/* Whether the stack holds the method that wanted the lock, still in the same call. */
static bool is_at_site(nt_calls stack, nt_calls site, const nt_frames *frames)
{
    size_t telling = nt_telling_call(frames, site), length = telling ? 2 : 1;
    const uint32_t *call = site.frames + telling + 1 - length;

    /* Then it may be the code that wrote the event, which has returned. */
    if (frames->items[site.frames[telling]].kind <= NT_FRAME_CORE)
        return true;
    for (size_t at = 0; at + length <= stack.depth; at++)
        if (memcmp(stack.frames + at, call, length * sizeof(*call)) == 0)
            return true;
    return false;
}

void nt_locks_check(nt_locks *locks, const nt_samples *samples, nt_frames *frames, uint64_t from)
{
    for (size_t i = 0; i < samples->thread_count; i++) {
        const nt_thread *thread = &samples->threads[i];
        uint32_t site = (uint32_t)nt_map_get(&locks->open_sites, thread->id);
        uint64_t began = nt_map_get(&locks->open_times, thread->id);
        uint32_t numbers[NT_SITE_DEPTH];
        nt_calls calls;

        if (!site || thread->last_time <= began)
            continue;
        calls = nt_site_calls(&locks->sites, site - 1, frames, numbers);
        if (!thread->at_end || !is_at_site(thread->last_stack, calls, frames))
            end_wait(locks, thread->id, 0, began, from);
    }
}

void nt_locks_close(nt_locks *locks, uint64_t from, uint64_t to)
{
    const nt_map_entry *entry;

    for (size_t at = 0; (entry = nt_map_next(&locks->open_sites, &at));) {
        uint64_t began = NT_MAX(nt_map_get(&locks->open_times, entry->key), from);
        nt_lock_sums *sums;

        if (!entry->value)
            continue;
        sums = &locks->sums[entry->value - 1];
        sums->count++;
        sums->open++;
        sums->wait += to - NT_MIN(began, to);
    }
}

void nt_locks_free(nt_locks *locks)
{
    nt_sites_free(&locks->sites);
    free(locks->sums);
    nt_map_free(&locks->open_sites);
    nt_map_free(&locks->open_times);
}
