#include "chains.h"

#include <string.h>

enum {
    MOST_GUESSES = 4
};

static void add_threads(nt_waits *waits)
{
    const nt_last_seen *last_seen = &waits->analysis->last_seen;

    waits->threads = nt_alloc(last_seen->count + 1, sizeof(*waits->threads));
    for (size_t i = 0; i < waits->groups.count; i++) {
        const nt_thread_group *group = &waits->groups.items[i];

        for (size_t member = 0; member < group->count; member++) {
            const nt_thread_state *seen = &last_seen->threads[group->threads[member]];

            waits->threads[waits->thread_count++] = (nt_link){seen, group};
            *nt_map_at(&waits->by_id, nt_thread_id(waits->analysis, seen)) = waits->thread_count;
        }
    }
}

nt_waits nt_waits_of(const nt_analysis *analysis)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;
    nt_waits waits = {analysis, &analysis->profile.frames, nt_group_threads(analysis)};

    add_threads(&waits);
    /* If no await was seen to end, then ends were not recorded, and all seem to be pending. */
    for (size_t i = 0; i < awaits->pending && awaits->finished; i++) {
        const nt_pending_await *await = &awaits->open[i];

        if (await->waiter)
            *nt_map_at(&waits.by_waiter, await->waiter) = i + 1;
        if (nt_is_application(waits.frames, await->place->frame))
            *nt_map_at(&waits.is_awaited, await->task) = true;
    }
    return waits;
}

void nt_waits_free(nt_waits *waits)
{
    nt_thread_groups_free(&waits->groups);
    free(waits->threads);
    nt_map_free(&waits->by_id);
    nt_map_free(&waits->by_waiter);
    nt_map_free(&waits->is_awaited);
}

nt_link nt_link_of_thread(const nt_waits *waits, uint64_t id)
{
    uint64_t number = nt_map_get(&waits->by_id, id);

    return number ? waits->threads[number - 1] : (nt_link){0};
}

static nt_link link_of_task(const nt_waits *waits, uint32_t task)
{
    uint64_t number = nt_map_get(&waits->by_waiter, task);

    return (nt_link){.await = number ? &waits->analysis->stats.awaits.open[number - 1] : NULL};
}

nt_calls nt_link_calls(const nt_waits *waits, const nt_link *link)
{
    if (link->await)
        return (nt_calls){&link->await->place->frame, 1};
    return link->thread ? nt_own_calls(waits->frames, link->thread->stack) : (nt_calls){0};
}

uint32_t nt_link_frame(const nt_waits *waits, const nt_link *link)
{
    nt_calls calls = nt_link_calls(waits, link);

    for (size_t at = 0; at < calls.depth; at++)
        if (nt_is_application(waits->frames, calls.frames[at]))
            return calls.frames[at];
    return NT_NO_FRAME;
}

/* Returns NULL if it is not in the application's code. */
static const nt_function *outermost_call(const nt_waits *waits, const nt_link *link)
{
    nt_calls calls = nt_link_calls(waits, link);

    while (calls.depth--)
        if (nt_is_application(waits->frames, calls.frames[calls.depth]))
            return nt_function_of(waits->frames, calls.frames[calls.depth]);
    return NULL;
}

/* "Cart.Pay (lambda)" and "Cart.Pay.Local" are written in "Cart.Pay" or "Cart.Pay (MoveNext)". */
static bool is_written_in(const nt_function *inner, const nt_function *outer)
{
    size_t length = strcspn(outer->brief, " ");

    return inner != outer && strncmp(inner->brief, outer->brief, length) == 0 &&
           (inner->brief[length] == '.' || nt_skip_prefix(inner->brief + length, " (lambda)"));
}

bool nt_link_was_started_by(const nt_waits *waits, const nt_link *link, const nt_link *parent)
{
    const nt_function *root = outermost_call(waits, link);
    nt_calls calls = nt_link_calls(waits, parent);

    for (size_t at = 0; root && at < calls.depth; at++)
        if (is_written_in(root, nt_function_of(waits->frames, calls.frames[at])))
            return true;
    return false;
}

/* The set of the async methods that `caller` was ever seen to call. The caller frees it. */
static nt_map find_callees(const nt_waits *waits, const nt_function *caller)
{
    const nt_await_stats *awaits = &waits->analysis->stats.awaits;
    nt_map callees = {0};

    for (size_t i = 0; i < awaits->place_count; i++) {
        const nt_await_place *place = &awaits->places[i];

        for (size_t at = 0; at < place->callers.depth; at++)
            if (nt_function_of(waits->frames, place->callers.frames[at]) == caller)
                *nt_map_at(&callees, (uintptr_t)nt_function_of(waits->frames, place->frame)) = true;
    }
    return callees;
}

static bool is_in_chain(const nt_chain *chain, const nt_link *link)
{
    for (size_t i = 0; i < chain->count; i++)
        if (nt_same_link(&chain->links[i], link))
            return true;
    return false;
}

/* The threads, and then the awaits that no other await of the application waits for. */
static bool next_candidate(const nt_waits *waits, size_t *position, nt_link *link)
{
    const nt_await_stats *awaits = &waits->analysis->stats.awaits;

    while (*position < waits->thread_count + (awaits->finished ? awaits->pending : 0)) {
        size_t at = (*position)++;

        *link = at < waits->thread_count
                    ? waits->threads[at]
                    : (nt_link){.await = &awaits->open[at - waits->thread_count]};
        if (outermost_call(waits, link) &&
            !(link->await && nt_map_get(&waits->is_awaited, link->await->waiter)))
            return true;
    }
    return false;
}

/* The compiler gives an async Main a plain one, which only waits for it. */
static bool is_main_of(const nt_function *function, const nt_function *caller)
{
    return caller->roles & NT_ROLE_AWAITS_MAIN && function->roles & NT_ROLE_ASYNC_MAIN;
}

/* No event leads through Task.Run, Task.WhenAll or Thread.Join, or to a method that has resumed. */
static nt_link guess_next(const nt_waits *waits, const nt_chain *chain)
{
    const nt_link *last = &chain->links[chain->count - 1];
    const nt_function *caller = nt_function_of(waits->frames, nt_link_frame(waits, last));
    nt_map callees = find_callees(waits, caller);
    bool found = false;
    nt_link link;

    for (size_t position = 0; !found && next_candidate(waits, &position, &link);) {
        const nt_function *root = outermost_call(waits, &link);

        link.kind = is_main_of(root, caller) ? NT_BY_TASK : NT_BY_GUESS;
        found = (link.kind == NT_BY_TASK || nt_map_get(&callees, (uintptr_t)root) ||
                 nt_link_was_started_by(waits, &link, last)) &&
                !is_in_chain(chain, &link);
    }
    nt_map_free(&callees);
    return found ? link : (nt_link){0};
}

static bool waits_for_other_code(const nt_waits *waits, const nt_link *link)
{
    if (nt_link_frame(waits, link) == NT_NO_FRAME)
        return false;
    if (link->await)
        return true;
    /* Before .NET 10, Thread.Join may have no frame. */
    return !link->thread->running && !link->thread->contended && !link->thread->is_busy &&
           (nt_is_held_by(link->group, "task") || !link->group->anchor ||
            nt_find_wait(waits->frames, link->thread->stack, NT_ROLE_JOIN) != NT_NO_CALL);
}

static nt_link next_link(const nt_waits *waits, const nt_chain *chain, size_t *guesses)
{
    const nt_link *last = &chain->links[chain->count - 1];
    nt_link next = {0};

    if (last->await) {
        next = link_of_task(waits, last->await->task);
    } else if (last->thread->contended) {
        next = nt_link_of_thread(waits, last->thread->lock_owner);
        next.kind = NT_BY_LOCK;
    } else if (nt_is_held_by(last->group, "task")) {
        next = link_of_task(waits, last->thread->task);
    }
    if (!nt_is_link(&next) && waits_for_other_code(waits, last) && (*guesses)++ < MOST_GUESSES)
        next = guess_next(waits, chain);
    return next;
}

nt_chain nt_chain_from(const nt_waits *waits, nt_link first)
{
    nt_chain chain = {0};
    size_t guesses = 0;

    for (nt_link link = first;
         nt_is_link(&link) && !is_in_chain(&chain, &link) && chain.count < NT_LONGEST_CHAIN;
         link = next_link(waits, &chain, &guesses))
        chain.links[chain.count++] = link;
    return chain;
}

nt_link nt_link_of_program(const nt_waits *waits)
{
    nt_link link, first = {0};

    for (size_t position = 0; next_candidate(waits, &position, &link);) {
        /* Only on Linux does its id tell the main thread. */
        if (link.thread && (nt_thread_id(waits->analysis, link.thread) ==
                                waits->analysis->profile.processes->pid ||
                            outermost_call(waits, &link)->roles & NT_ROLE_MAIN))
            return link;
        if (!nt_is_link(&first))
            first = link;
    }
    return first;
}
