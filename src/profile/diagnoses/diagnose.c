/* Asks each kind of diagnosis about the threads at the end, and ranks them by the answers. */
#include "kind.h"
#include "thread_groups.h"

/* The first kind that claims a group has it, and the diagnoses come in this order. */
static const nt_diagnosis_kind *const kinds[] = {
    &nt_lock_wait, &nt_unseen_lock, &nt_task_wait, &nt_handle_wait, &nt_doubtful_awaits,
};

/* Returns NULL if nothing is known to hold the group up. */
static const nt_diagnosis_kind *find_kind(const nt_analysis *analysis, nt_thread_group *group)
{
    for (size_t i = 0; i < NT_COUNT(kinds); i++)
        if (kinds[i]->holds_up && kinds[i]->holds_up(analysis, group))
            return kinds[i];
    return NULL;
}

static nt_rank find_rank(const nt_analysis *analysis, const nt_thread_group *group,
                         const nt_diagnosis_kind *kind)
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

static void describe(const nt_analysis *analysis, const nt_diagnosis_kind *kind,
                     nt_diagnoses *diagnoses)
{
    nt_diagnosis diagnosis = {kind->name};

    for (size_t i = 0; i < diagnoses->group_count && !diagnosis.group; i++)
        if (diagnoses->groups[i].cause.kind == kind->name)
            diagnosis.group = &diagnoses->groups[i];
    if (diagnosis.group)
        diagnosis.process = analysis->profile.threads[diagnosis.group->threads[0]].process;
    kind->describe(analysis, &diagnosis);
    if (!diagnosis.text)
        return;
    NT_GROW(diagnoses->items, diagnoses->count + 1, diagnoses->capacity);
    diagnoses->items[diagnoses->count++] = diagnosis;
}

nt_diagnoses nt_diagnose(const nt_analysis *analysis)
{
    nt_diagnoses diagnoses = {0};

    nt_group_threads(analysis, &diagnoses);
    for (size_t i = 0; i < diagnoses.group_count; i++) {
        nt_thread_group *group = &diagnoses.groups[i];
        const nt_diagnosis_kind *kind = find_kind(analysis, group);

        if (kind)
            group->cause = (nt_cause){kind->name, kind->phrase, kind->is_certain};
        group->rank = find_rank(analysis, group, kind);
    }
    if (diagnoses.group_count)
        qsort(diagnoses.groups, diagnoses.group_count, sizeof(*diagnoses.groups), by_rank);
    for (size_t i = 0; i < NT_COUNT(kinds); i++)
        if (kinds[i]->describe)
            describe(analysis, kinds[i], &diagnoses);
    return diagnoses;
}

void nt_diagnoses_free(nt_diagnoses *diagnoses)
{
    for (size_t i = 0; i < diagnoses->group_count; i++)
        free(diagnoses->groups[i].threads);
    for (size_t i = 0; i < diagnoses->count; i++)
        free(diagnoses->items[i].text);
    free(diagnoses->groups);
    free(diagnoses->items);
}
