/*
 * Where a heap's bytes pile up. From each root the heaviest path is followed down, and the pile is
 * where the number of objects leaps most, as from a list's one array to its many items.
 */
#include "ntrace/profile/heap.h"

enum {
    LEAST_PART = 100, /* of the heap: a pile has at least one such part */
    LEAST_LEAP = 8,
    OWN_ADVANTAGE = 4 /* in rank, of a path with any of the application's types or fields */
};

typedef struct {
    uint64_t total;    /* with all the steps below it */
    uint32_t heaviest; /* child, or 0 */
    uint32_t pile;     /* the step at which the pile that it is part of begins, or 0 */
} step_facts;

typedef struct {
    const nt_heap_summary *heap;
    const nt_heap_step *steps;
    step_facts *facts;
    uint64_t least;
} search;

static const nt_live_type *type_of(const search *s, uint32_t step)
{
    return &s->heap->types[s->steps[step].type];
}

static void add_up(search *s)
{
    for (size_t i = s->heap->step_count; i--;) {
        step_facts *own = &s->facts[i], *parent = &s->facts[s->steps[i].parent];

        own->total += s->steps[i].bytes;
        if (i && (!parent->heaviest || own->total >= s->facts[parent->heaviest].total))
            parent->heaviest = (uint32_t)i;
        if (i)
            parent->total += own->total;
    }
}

/* Without a leap, the pile is where the path ends: in a few large objects. */
static uint32_t find_pile(const search *s, uint32_t at)
{
    uint64_t most = LEAST_LEAP - 1;
    uint32_t pile = 0;

    for (;;) {
        const nt_heap_step *step = &s->steps[at];
        uint64_t leap = step->count / NT_MAX(s->steps[step->parent].count, 1);
        uint32_t next = s->facts[at].heaviest;

        if (leap > most) {
            most = leap;
            pile = at;
        }
        if (!next || s->facts[next].total < NT_MAX(s->least, step->bytes / 2))
            return pile ? pile : at;
        at = next;
    }
}

static bool is_applications(const nt_live_type *type)
{
    return nt_origin_of_live_type(type) == NT_ORIGIN_APPLICATION;
}

static bool is_an_item(const nt_live_type *type)
{
    return !nt_is_collection(type);
}

/* The heaviest such step, if it has a tenth of the pile. */
static uint32_t find_in_pile(const search *s, uint32_t pile, bool (*fits)(const nt_live_type *))
{
    uint64_t most = s->facts[pile].total / 10;
    uint32_t found = 0;

    for (uint32_t i = pile; i < s->heap->step_count; i++) {
        if (s->facts[i].pile == pile && s->facts[i].total > most && fits(type_of(s, i))) {
            most = s->facts[i].total;
            found = i;
        }
    }
    return found;
}

static uint32_t choose_step(const search *s, uint32_t pile)
{
    uint32_t chosen = find_in_pile(s, pile, is_applications);

    if (!chosen && s->steps[pile].count >= LEAST_LEAP) /* such as a dictionary's nodes */
        chosen = find_in_pile(s, pile, is_an_item);
    return chosen ? chosen : pile;
}

/* A list that is linked both ways may be reached from both ends, and then has a step for each. */
static void add_up_likes(const search *s, uint32_t pile, nt_holding *holding)
{
    bool *is_counted = nt_alloc(s->heap->step_count, sizeof(*is_counted));

    for (uint32_t i = pile; i < s->heap->step_count; i++) {
        const nt_heap_step *step = &s->steps[i], *named = &s->steps[holding->step];

        is_counted[i] = is_counted[step->parent];
        if (is_counted[i] || s->facts[i].pile != pile || step->type != named->type ||
            s->steps[step->parent].type != s->steps[named->parent].type)
            continue;
        is_counted[i] = true;
        holding->count += step->count;
        holding->retained += step->retained;
        holding->reached += s->facts[i].total;
    }
    free(is_counted);
}

/* Whether `top` is above it, with nothing else known to hold the steps between. */
static bool belongs_to(const search *s, uint32_t step, uint32_t top)
{
    while (step > top && !s->steps[step].also)
        step = s->steps[step].parent;
    return step == top;
}

/* The heaviest step below the holding's whose type has not been named yet. */
static uint32_t find_theirs(const search *s, const nt_holding *holding)
{
    const nt_heap_step *top = &s->steps[holding->step];
    uint64_t most = top->retained / 10;
    uint32_t found = 0;

    for (uint32_t i = holding->step + 1; i < s->heap->step_count; i++) {
        const nt_heap_step *step = &s->steps[i];

        if (step->bytes > most && step->bytes <= top->retained && step->type != top->type &&
            step->type != s->steps[holding->their[0]].type && belongs_to(s, i, holding->step)) {
            most = step->bytes;
            found = i;
        }
    }
    return found;
}

static void describe(const search *s, nt_holding *holding)
{
    uint32_t pile = holding->step;
    bool is_own = false;

    holding->step = choose_step(s, pile);
    add_up_likes(s, pile, holding);
    for (size_t i = 0; i < NT_COUNT(holding->their); i++)
        holding->their[i] = find_theirs(s, holding);
    for (uint32_t at = holding->step; at; at = s->steps[at].parent) {
        is_own |= type_of(s, at)->is_own;
        if (at >= pile && !holding->also)
            holding->also = s->steps[at].also;
    }
    holding->rank = s->facts[pile].total * (is_own ? OWN_ADVANTAGE : 1);
}

static int by_rank(const void *a, const void *b)
{
    const nt_holding *first = a, *second = b;
    int order = NT_COMPARE(second->rank, first->rank);

    return order ? order : NT_COMPARE(first->step, second->step);
}

nt_holding *nt_find_holdings(const nt_heap_summary *heap, size_t *count)
{
    search s = {heap, heap->steps, nt_alloc(heap->step_count, sizeof(step_facts))};
    nt_holding *holdings = nt_alloc(LEAST_PART, sizeof(*holdings));

    add_up(&s);
    s.least = s.facts->total / LEAST_PART + 1;
    *count = 0;
    for (uint32_t i = 1; i < heap->step_count && !heap->facts.is_partial; i++) {
        const step_facts *parent = &s.facts[s.steps[i].parent];

        if (parent->pile) {
            s.facts[i].pile = parent->pile;
        } else if ((parent == s.facts || parent->heaviest != i) && s.facts[i].total >= s.least &&
                   *count < LEAST_PART) {
            uint32_t pile = find_pile(&s, i);

            s.facts[pile].pile = pile;
            if (s.steps[pile].count) /* a root that holds only odds and ends is none */
                holdings[(*count)++].step = pile;
        }
    }
    for (size_t i = 0; i < *count; i++)
        describe(&s, &holdings[i]);
    NT_SORT(holdings, *count, by_rank);
    free(s.facts);
    return holdings;
}
