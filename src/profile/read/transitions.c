#include "transitions.h"

#include "ntrace/nettrace/methods.h"

enum {
    FEWEST_TO_SORT = 4096,
    MOST_HELD = 1 << 18 /* in a trace that never says what is settled */
};

static int by_time(const void *a, const void *b)
{
    const nt_transition *first = a, *second = b;
    int order = NT_COMPARE(first->time, second->time);

    return order ? order : NT_COMPARE(first->arrival, second->arrival);
}

void nt_transitions_add(nt_transitions *transitions, nt_transition transition)
{
    transition.arrival = transitions->arrivals++;
    NT_APPEND(transitions->held, transitions->count, transitions->capacity, transition);
}

void nt_transitions_settle(nt_transitions *transitions, uint64_t time)
{
    size_t taken = 0, least = transitions->count > MOST_HELD ? transitions->count / 2 : 0;

    if (!transitions->count ||
        (time != NT_NEVER && transitions->count < 2 * transitions->left + FEWEST_TO_SORT))
        return;
    NT_SORT(transitions->held, transitions->count, by_time);
    for (; taken < transitions->count && (taken < least || transitions->held[taken].time < time);
         taken++) {
        transitions->take(transitions->context, &transitions->held[taken]);
        free(transitions->held[taken].text);
    }
    transitions->left = transitions->count -= taken;
    for (size_t i = 0; i < transitions->count; i++)
        transitions->held[i] = transitions->held[taken + i];
}

void nt_transitions_free(nt_transitions *transitions)
{
    for (size_t i = 0; i < transitions->count; i++)
        free(transitions->held[i].text);
    free(transitions->held);
    *transitions = (nt_transitions){transitions->take, transitions->context};
}
