/*
 * Lengauer and Tarjan's algorithm, without recursion. Its simpler rivals take quadratic time on a
 * linked list whose items are also in a table. Each array has several uses in turn, so that it
 * needs 20 bytes for an object, and 8 for a reference to one that the search has met earlier.
 */
#include "dominators.h"

#include <string.h>

#include "ntrace/os/memory.h"

typedef struct {
    uint32_t from, next; /* 1 + the next one to the same vertex, or 0 */
} late_reference;

/* Vertices are objects as a depth-first search numbers them. Vertex 0 refers to the roots. */
typedef struct {
    const nt_graph *graph;
    uint32_t count;
    uint32_t *vertex; /* by object; all the others are by vertex */
    uint32_t *parent; /* in the search; later any ancestor */
    uint32_t *semi;   /* its next reference while it is searched, and then its semidominator */
    uint32_t *label;  /* its list in `late`, and then the least semidominated below `parent` */
    uint32_t *dom; /* its object while it is searched; then a link in a bucket; then the result */
    late_reference *late;
    size_t late_count, late_capacity;
} tarjan;

static uint32_t enter(tarjan *t, uint32_t object, uint32_t parent)
{
    uint32_t v = t->vertex[object] = t->count++;

    t->parent[v] = parent;
    t->semi[v] = t->graph->first[object];
    t->dom[v] = object;
    return v;
}

/* Searches on from `v` until it has left that. */
static void search(tarjan *t, uint32_t v)
{
    const nt_graph *g = t->graph;

    for (uint32_t top = v;;) {
        if (t->semi[v] < g->first[t->dom[v] + 1]) {
            uint32_t object = g->target[t->semi[v]++], w = t->vertex[object];

            if (w == NT_NO_OBJECT) {
                v = enter(t, object, v);
            } else if (w > v) {
                t->semi[w] = NT_MIN(t->semi[w], v);
            } else if (w < v) {
                NT_APPEND(t->late, t->late_count, t->late_capacity,
                          (late_reference){v, t->label[w]});
                t->label[w] = (uint32_t)t->late_count;
            }
        } else {
            t->semi[v] = t->parent[v];
            t->dom[v] = 0;
            if (v == top)
                return;
            v = t->parent[v];
        }
    }
}

/* The vertex with the least semidominator among `v` and its ancestors above `floor`. */
static uint32_t least_above(tarjan *t, uint32_t v, uint32_t floor)
{
    uint32_t least = v;

    for (; v > floor; v = t->parent[v]) {
        uint32_t parent = t->parent[v];

        if (parent > floor) { /* halves the path */
            if (t->semi[t->label[parent]] < t->semi[t->label[v]])
                t->label[v] = t->label[parent];
            t->parent[v] = t->parent[parent];
        }
        if (t->semi[t->label[v]] < t->semi[least])
            least = t->label[v];
    }
    return least;
}

static void empty_bucket(tarjan *t, uint32_t w)
{
    for (uint32_t v = t->dom[w], next; v; v = next) {
        uint32_t least = least_above(t, v, w);

        next = t->dom[v];
        t->dom[v] = t->semi[least] < w ? least : w;
    }
}

static void find_dominators(tarjan *t)
{
    for (uint32_t w = t->count; --w;) {
        empty_bucket(t, w);
        for (uint32_t at = t->label[w]; at; at = t->late[at - 1].next) {
            uint32_t semi = t->semi[least_above(t, t->late[at - 1].from, w)];

            t->semi[w] = NT_MIN(t->semi[w], semi);
        }
        t->label[w] = w;
        if (t->semi[w] == t->parent[w]) {
            t->dom[w] = t->parent[w];
        } else {
            t->dom[w] = t->dom[t->semi[w]];
            t->dom[t->semi[w]] = w;
        }
    }
    empty_bucket(t, 0);
    for (uint32_t w = 1; w < t->count; w++)
        if (t->dom[w] != t->semi[w])
            t->dom[w] = t->dom[t->dom[w]];
}

/* A dominator's vertex is below those that it dominates, so two sweeps lay the tree out. */
static nt_dominators lay_out(tarjan *t)
{
    uint32_t *span = t->semi, *place = t->parent, *next_place = t->label;
    nt_dominators result = {t->label, t->vertex, t->dom};

    for (uint32_t v = 0; v < t->count; v++)
        span[v] = 1;
    for (uint32_t v = t->count; --v;)
        span[t->dom[v]] += span[v];
    place[0] = 0;
    next_place[0] = 1;
    for (uint32_t v = 1; v < t->count; v++) {
        place[v] = next_place[t->dom[v]];
        next_place[t->dom[v]] += span[v];
        next_place[v] = place[v] + 1;
    }
    for (uint32_t object = 0; object < t->count; object++) {
        uint32_t v = t->vertex[object];

        result.object[place[v]] = object;
        result.place[object] = place[v];
        result.span[object] = span[v];
    }
    free(span);
    free(place);
    return result;
}

nt_dominators nt_dominators_of(const nt_graph *graph)
{
    tarjan t = {graph};
    uint32_t **arrays[] = {&t.vertex, &t.parent, &t.semi, &t.label, &t.dom};

    for (size_t i = 0; i < NT_COUNT(arrays); i++)
        *arrays[i] = nt_alloc_large(graph->count + (size_t)1, sizeof(uint32_t));
    memset(t.vertex, 0xFF, graph->count * sizeof(*t.vertex));
    search(&t, enter(&t, graph->count, 0));
    for (uint32_t object = 0; object < graph->count; object++)
        if (t.vertex[object] == NT_NO_OBJECT)
            search(&t, enter(&t, object, 0));
    find_dominators(&t);
    free(t.late);
    return lay_out(&t);
}

void nt_dominators_free(nt_dominators *dominators)
{
    free(dominators->object);
    free(dominators->place);
    free(dominators->span);
}

/* A set is open from one of its members to the end of what that dominates, and counts all that. */
uint64_t *nt_retained_by(const nt_graph *graph, const nt_dominators *dominators,
                         const uint32_t *set_of, size_t count)
{
    uint64_t *retained = nt_alloc(count, sizeof(*retained)), bytes = 0;
    uint32_t *ends = nt_alloc(count, sizeof(*ends)), *open = nt_alloc(count, sizeof(*open));
    size_t depth = 0;

    for (uint32_t place = 1; place <= graph->count; place++) {
        uint32_t object = dominators->object[place], set = set_of[object];

        if (ends[set] <= place) {
            ends[set] = place + dominators->span[object];
            retained[set] -= bytes;
            open[depth++] = set;
        }
        bytes += nt_shape_of(graph, object)->size;
        while (depth && ends[open[depth - 1]] == place + 1)
            retained[open[--depth]] += bytes;
    }
    free(ends);
    free(open);
    return retained;
}
