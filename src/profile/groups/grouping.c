#include "grouping.h"

bool nt_group_waits_in(const nt_analysis *analysis, nt_thread_group *group, unsigned roles)
{
    size_t at = nt_find_wait(&analysis->profile.frames, group->stack, roles);

    if (at != NT_NO_CALL)
        group->waits_in = at;
    return at != NT_NO_CALL;
}

/* One of the runtime's own threads is known by the outermost call that is not every thread's. */
static size_t find_anchor(const nt_analysis *analysis, const nt_thread_group *group)
{
    size_t at = nt_telling_call(&analysis->profile.frames, group->stack);

    if (nt_group_call(analysis, group, at)->origin != NT_ORIGIN_RUNTIME)
        return at;
    for (at = group->stack.depth - 1; at; at--) {
        const nt_function *function = nt_group_call(analysis, group, at);

        if (function->origin == NT_ORIGIN_RUNTIME && !(function->roles & NT_ROLE_THREAD))
            break;
    }
    return at;
}

/* `known` numbers the groups by what their threads have in common. */
static nt_thread_group *group_for(const nt_analysis *analysis, nt_thread_groups *groups,
                                  nt_pool *known, uint32_t thread)
{
    const nt_thread_state *seen = &analysis->last_seen.threads[thread];
    uint64_t key[] = {analysis->profile.threads[thread].process, (uintptr_t)seen->stack.frames,
                      seen->running, seen->contended};
    uint32_t number = nt_intern(known, key, sizeof(key));

    if (number == groups->count) {
        nt_thread_group group = {
            .stack = seen->stack,
            .running = seen->running,
            .contended = seen->contended,
            .unchanged = NT_NEVER,
            .first_id = analysis->profile.threads[thread].id,
        };

        group.anchor = find_anchor(analysis, &group);
        NT_APPEND(groups->items, groups->count, groups->capacity, group);
    }
    return &groups->items[number];
}

void nt_make_groups(const nt_analysis *analysis, nt_thread_groups *groups)
{
    nt_pool known = {0};

    for (uint32_t thread = 0; thread < analysis->last_seen.count; thread++) {
        const nt_thread_state *seen = &analysis->last_seen.threads[thread];
        nt_thread_group *group;

        if (!seen->at_end)
            continue;
        group = group_for(analysis, groups, &known, thread);
        NT_APPEND(group->threads, group->count, group->capacity, thread);
        group->has_main |= nt_is_main_thread(&analysis->profile, thread);
        group->unchanged = NT_MIN(group->unchanged, seen->time - seen->since);
    }
    nt_pool_free(&known);
}
