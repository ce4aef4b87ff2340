/* Asks each kind of cause about the threads at the end, and ranks them by the answers. */
#include "grouping.h"
#include "kind.h"

/* The first kind that claims a group has it, and the hints come in this order. */
static const nt_cause_kind *const kinds[] = {
    &nt_lock_wait, &nt_unseen_lock, &nt_task_wait, &nt_handle_wait, &nt_doubtful_awaits,
};

/* Returns NULL if nothing is known to hold the group up. */
static const nt_cause_kind *find_kind(const nt_analysis *analysis, nt_thread_group *group)
{
    for (size_t i = 0; i < NT_COUNT(kinds); i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table has no NULL */
        if (kinds[i]->holds_up && kinds[i]->holds_up(analysis, group))
            return kinds[i];
    return NULL;
}

static nt_rank find_rank(const nt_analysis *analysis, const nt_thread_group *group,
                         const nt_cause_kind *kind)
{
    nt_origin origin = nt_group_call(analysis, group, group->anchor)->origin;
    bool idle = !group->running && !kind;

    if (group->has_main && !(kind && kind->rank == NT_RANK_LOCK))
        return NT_RANK_MAIN;
    if (kind && kind->rank < NT_RANK_MAIN)
        return kind->rank;
    if (origin == NT_ORIGIN_APPLICATION)
        return idle ? NT_RANK_APPLICATION : NT_RANK_SUSPECT;
    return idle && origin == NT_ORIGIN_RUNTIME ? NT_RANK_IDLE : NT_RANK_OTHER;
}

static int by_rank(const void *a, const void *b)
{
    const nt_thread_group *first = a, *second = b;
    int order = NT_COMPARE(first->rank, second->rank);

    if (!order)
        order = NT_COMPARE(second->count, first->count);
    return order ? order : NT_COMPARE(first->first_id, second->first_id);
}

/* A program that has come to its end has not hung, wherever its threads were a moment before. */
static void add_hints(const nt_analysis *analysis, nt_thread_groups *groups)
{
    for (size_t i = 0; i < NT_COUNT(kinds); i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table has no NULL */
        bool is_moot = kinds[i]->holds_up && analysis->last_moments.exited;
        nt_hang_hint hint =
            kinds[i]->hint && !is_moot ? kinds[i]->hint(analysis, groups) : (nt_hang_hint){0};

        if (!hint.text)
            continue;
        NT_APPEND(groups->hints, groups->hint_count, groups->hint_capacity, hint);
    }
}

nt_thread_groups nt_group_threads(const nt_analysis *analysis)
{
    nt_thread_groups groups = {0};

    nt_make_groups(analysis, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        nt_thread_group *group = &groups.items[i];
        const nt_cause_kind *kind = find_kind(analysis, group);

        if (kind)
            group->cause = (nt_cause){kind->name, kind->phrase, kind->is_certain};
        group->rank = find_rank(analysis, group, kind);
    }
    NT_SORT(groups.items, groups.count, by_rank);
    add_hints(analysis, &groups);
    return groups;
}

void nt_thread_groups_free(nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].threads);
    free(groups->items);
    free(groups->hints);
}
