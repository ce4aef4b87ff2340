#include "ntrace/diagnose/trim.h"

#include "graph.h"
#include "ntrace/diagnose/findings.h"

enum {
    MOST_OF_A_PLACE = 100, /* awaits */
    MOST_FOLLOWED = 100    /* nodes beyond each */
};

typedef struct {
    nt_inspection *inspection;
    uint32_t *numbers; /* by node: not 0 if it is kept, and in the end its new number from 1 */
    size_t room;
} trimming;

static bool keep(trimming *t, uint32_t n)
{
    if (t->numbers[n] || !t->room)
        return false;
    t->numbers[n] = 1;
    t->room--;
    return true;
}

static void keep_chain(trimming *t, uint32_t first)
{
    uint32_t queue[MOST_FOLLOWED] = {first};
    size_t count = keep(t, first);

    for (size_t done = 0; done < count; done++) {
        const nt_node *node = &t->inspection->nodes[queue[done]];

        for (size_t i = 0; i < node->edge_count && count < MOST_FOLLOWED; i++)
            if (keep(t, node->edges[i]))
                queue[count++] = node->edges[i];
    }
}

static void choose(trimming *t)
{
    const nt_inspection *inspection = t->inspection;
    nt_findings findings = nt_findings_of(inspection);
    nt_map places = {0};

    for (uint32_t n = 0; n < inspection->count; n++)
        if (findings.of_node[n])
            keep(t, n);
    for (uint32_t n = 0; n < inspection->count; n++)
        if (inspection->nodes[n].kind == NT_NODE_THREAD)
            keep_chain(t, n);
    for (uint32_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (node->stack.depth && !t->numbers[n] &&
            (*nt_map_at(&places, (uintptr_t)node->stack.frames))++ < MOST_OF_A_PLACE)
            keep_chain(t, n);
    }
    nt_map_free(&places);
    nt_findings_free(&findings);
}

static void renumber_edges(nt_node *node, const uint32_t *numbers)
{
    size_t kept = 0;

    for (size_t i = 0; i < node->edge_count; i++)
        if (numbers[node->edges[i]])
            node->edges[kept++] = numbers[node->edges[i]] - 1;
    /* The edge that is lost may have been its way out. */
    node->edge_count = kept < node->edge_count && nt_needs_one(node) ? 0 : kept;
}

void nt_inspection_trim(nt_inspection *inspection, size_t most)
{
    trimming t = {inspection, NULL, most};
    uint32_t kept = 0;

    if (inspection->count <= most)
        return;
    t.numbers = nt_alloc(inspection->count, sizeof(*t.numbers));
    choose(&t);
    for (size_t n = 0; n < inspection->count; n++) {
        if (t.numbers[n]) {
            inspection->nodes[kept++] = inspection->nodes[n];
            t.numbers[n] = kept;
        } else {
            free(inspection->nodes[n].edges);
        }
    }
    inspection->count = kept;
    for (size_t n = 0; n < kept; n++)
        renumber_edges(&inspection->nodes[n], t.numbers);
    inspection->gaps |= NT_LACKS_SOME_AWAITS;
    free(t.numbers);
}
