#include "steps.h"

#include "ntrace/nettrace/methods.h"

enum {
    FEWEST_TO_SORT = 4096,
    MOST_HELD = 1 << 18 /* in a trace that never says what is settled */
};

static int by_time(const void *a, const void *b)
{
    const nt_step *first = a, *second = b;
    int order = NT_COMPARE(first->time, second->time);

    return order ? order : NT_COMPARE(first->arrival, second->arrival);
}

void nt_steps_add(nt_steps *steps, nt_step step)
{
    step.arrival = steps->arrivals++;
    NT_GROW(steps->held, steps->count + 1, steps->capacity);
    steps->held[steps->count++] = step;
}

void nt_steps_settle(nt_steps *steps, uint64_t time)
{
    size_t taken = 0, least = steps->count > MOST_HELD ? steps->count / 2 : 0;

    if (!steps->count || (time != NT_NEVER && steps->count < 2 * steps->left + FEWEST_TO_SORT))
        return;
    qsort(steps->held, steps->count, sizeof(*steps->held), by_time);
    for (; taken < steps->count && (taken < least || steps->held[taken].time < time); taken++) {
        steps->take(steps->context, &steps->held[taken]);
        free(steps->held[taken].text);
    }
    steps->left = steps->count -= taken;
    for (size_t i = 0; i < steps->count; i++)
        steps->held[i] = steps->held[taken + i];
}

void nt_steps_free(nt_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        free(steps->held[i].text);
    free(steps->held);
    *steps = (nt_steps){steps->take, steps->context};
}
