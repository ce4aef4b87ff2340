#include "graph.h"

nt_waiters nt_waiters_of(const nt_inspection *inspection)
{
    const nt_node *nodes = inspection->nodes;
    nt_waiters waiters = {nt_alloc(inspection->count + 1, sizeof(*waiters.first))};

    for (size_t n = 0; n < inspection->count; n++)
        for (size_t i = 0; i < nodes[n].edge_count; i++)
            waiters.first[nodes[n].edges[i]]++;
    for (size_t n = 0; n < inspection->count; n++)
        waiters.first[n + 1] += waiters.first[n];
    waiters.nodes = nt_alloc(waiters.first[inspection->count], sizeof(*waiters.nodes));
    for (size_t n = inspection->count; n--;)
        for (size_t i = 0; i < nodes[n].edge_count; i++)
            waiters.nodes[--waiters.first[nodes[n].edges[i]]] = (uint32_t)n;
    return waiters;
}

void nt_waiters_free(nt_waiters *waiters)
{
    free(waiters->first);
    free(waiters->nodes);
}

/* A monitor lets its holder in again, so a thread that seems to wait for its own has just got it.
 */
static bool has_just_entered(const nt_inspection *inspection, uint32_t n)
{
    const nt_node *node = &inspection->nodes[n];
    const nt_node *lock = node->edge_count == 1 ? &inspection->nodes[node->edges[0]] : NULL;

    return lock && lock->kind == NT_NODE_MONITOR && lock->edge_count == 1 && lock->edges[0] == n;
}

/* Anyone may complete a promise, and where awaits are missing so may a part of a WhenAny be. */
static bool has_unseen_way_out(const nt_inspection *inspection, const nt_node *node)
{
    return node->kind == NT_NODE_PROMISE ||
           (node->kind == NT_NODE_ANY && inspection->gaps & NT_LACKS_SOME_AWAITS);
}

bool *nt_find_stuck(const nt_inspection *inspection, const nt_waiters *waiters, unsigned free_flags)
{
    bool *is_stuck = nt_alloc(inspection->count, sizeof(*is_stuck));
    size_t *needs = nt_alloc(inspection->count, sizeof(*needs)), count = 0;
    uint32_t *freed = nt_alloc(inspection->count, sizeof(*freed));

    for (uint32_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        needs[n] = nt_needs_one(node) ? 1 : node->edge_count;
        is_stuck[n] = node->edge_count && !(node->flags & free_flags) &&
                      !has_just_entered(inspection, n) && !has_unseen_way_out(inspection, node);
        if (!is_stuck[n])
            freed[count++] = n;
    }
    while (count) {
        uint32_t n = freed[--count];

        for (size_t i = waiters->first[n]; i < waiters->first[n + 1]; i++) {
            uint32_t waiter = waiters->nodes[i];

            if (is_stuck[waiter] && !--needs[waiter]) {
                is_stuck[waiter] = false;
                freed[count++] = waiter;
            }
        }
    }
    free(needs);
    free(freed);
    return is_stuck;
}

/* Tarjan's search for strongly connected components. */
typedef struct {
    uint32_t place;  /* in the list of open nodes, from 1; 0 until it is reached */
    uint32_t lowest; /* the lowest place that it leads to */
    uint32_t parent;
    size_t next_edge;
} visit;

#define CLOSED UINT32_MAX

void nt_find_cycles(const nt_inspection *inspection, const bool *chosen, nt_cycle_cb *found,
                    void *context)
{
    visit *visits = nt_alloc(inspection->count, sizeof(*visits));
    uint32_t *open = nt_alloc(inspection->count, sizeof(*open)), count = 0;

    for (uint32_t root = 0; root < inspection->count; root++) {
        if (!chosen[root] || visits[root].place)
            continue;
        open[count++] = root;
        visits[root] = (visit){count, count, NT_NO_NODE};
        for (uint32_t at = root; at != NT_NO_NODE;) {
            const nt_node *node = &inspection->nodes[at];
            visit *here = &visits[at];

            if (here->next_edge < node->edge_count) {
                uint32_t to = node->edges[here->next_edge];

                if (chosen[to] && !visits[to].place) {
                    open[count++] = to;
                    visits[to] = (visit){count, count, at};
                    at = to;
                    continue;
                }
                if (chosen[to] && visits[to].place != CLOSED)
                    here->lowest = NT_MIN(here->lowest, visits[to].lowest);
                here->next_edge++;
                continue;
            }
            if (here->lowest == here->place) {
                uint32_t start = here->place - 1;

                if (count - start > 1)
                    found(context, open + start, count - start);
                while (count > start)
                    visits[open[--count]].place = CLOSED;
            }
            at = here->parent;
        }
    }
    free(visits);
    free(open);
}
