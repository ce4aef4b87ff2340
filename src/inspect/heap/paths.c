/*
 * Each object is given to the shortest path from the most lasting kind of root. Dominators could
 * not do that: an object that two roots lead to has none.
 */
#include "paths.h"

#include <string.h>

#include "dominators.h"
#include "ntrace/os/memory.h"

enum {
    MOST_GROUPS = 1 << 17, /* later ones lose the middle of their path */
    EXAMPLES = 8,
    LEAST_PART = 10000 /* of the heap: what a step leads to is at least one such part */
};

#define NO_GROUP UINT32_MAX

typedef struct {
    uint32_t holder, object;
} example;

/* The objects of one type that one group holds. It is a step of the summary if it is kept. */
typedef struct {
    uint32_t parent, type, root, depth, step, count;
    uint32_t last_type, last_child; /* of the latest object that it held; the latter may be 0 */
    uint64_t bytes, total;          /* the latter with all the groups below it */
    example examples[EXAMPLES];     /* the first, and the last of the others */
    uint32_t direct; /* how many there have been: the objects that its parent holds itself */
} group;

typedef struct {
    const nt_graph *graph;
    nt_heap_names *names;
    nt_heap_summary *heap;
    group *groups;
    size_t count, capacity;
    nt_map children;    /* a group and a type to a group */
    uint32_t *group_of; /* by object */
    uint32_t *queue, next, end;
} finder;

static uint32_t add_group(finder *f, uint32_t parent, uint32_t type)
{
    group added = {parent, type, (uint32_t)f->count, f->groups[parent].depth + 1};

    if (parent)
        added.root = f->groups[parent].root;
    NT_APPEND(f->groups, f->count, f->capacity, added);
    return (uint32_t)f->count - 1;
}

static bool is_frameworks(const finder *f, uint32_t type)
{
    return nt_origin_of_live_type(&f->heap->types[type]) == NT_ORIGIN_FRAMEWORK;
}

/*
 * A list or a tree comes back to the same types, and is to be one group for each. But a way back
 * through another type of the application's may be a holder of its own, until that repeats too. The
 * framework's types serve for everything, so they go back only to the same pair, past no others.
 */
static uint32_t find_repeat(const finder *f, uint32_t parent, uint32_t type)
{
    bool is_common = is_frameworks(f, type), needs_pair = false;

    for (uint32_t at = parent; at; at = f->groups[at].parent) {
        const group *g = &f->groups[at];
        bool is_passing_others = !is_frameworks(f, g->type);

        if (g->type == type && (!needs_pair || f->groups[g->parent].type == f->groups[parent].type))
            return at;
        if (is_common && is_passing_others)
            break;
        needs_pair |= is_common || is_passing_others;
    }
    return 0;
}

static uint32_t plain_child(finder *f, uint32_t parent, uint32_t type)
{
    uint64_t *child = nt_map_at(&f->children, (uint64_t)parent << 32 | type);

    if (!*child)
        *child = add_group(f, parent, type);
    return (uint32_t)*child;
}

static uint32_t child_of(finder *f, uint32_t parent, uint32_t type)
{
    uint64_t key = (uint64_t)parent << 32 | type;
    uint32_t child = (uint32_t)nt_map_get(&f->children, key);

    if (child)
        return child;
    child = find_repeat(f, parent, type);
    if (!child && f->count < MOST_GROUPS && f->groups[parent].depth < NT_LONGEST_HEAP_PATH)
        child = add_group(f, parent, type);
    else if (!child)
        child = plain_child(f, plain_child(f, f->groups[parent].root, f->names->gap), type);
    if (f->count < MOST_GROUPS || f->children.count < (size_t)4 * MOST_GROUPS)
        *nt_map_at(&f->children, key) = child;
    return child;
}

static void reach(finder *f, uint32_t parent, example reference)
{
    const nt_shape *shape = nt_shape_of(f->graph, reference.object);
    uint32_t number = f->groups[parent].last_child;
    group *g;

    if (!number || f->groups[parent].last_type != shape->type) {
        number = child_of(f, parent, shape->type);
        f->groups[parent].last_type = shape->type;
        f->groups[parent].last_child = number;
    }
    g = &f->groups[number];
    if (g->parent == parent) {
        g->examples[g->direct ? 1 + (g->direct - 1) % (EXAMPLES - 1) : 0] = reference;
        g->direct++;
    }
    g->count++;
    g->bytes += shape->size;
    f->group_of[reference.object] = number;
    f->queue[f->end++] = reference.object;
}

static void spread(finder *f)
{
    const nt_graph *g = f->graph;

    for (; f->next < f->end; f->next++) {
        uint32_t holder = f->queue[f->next];

        for (uint32_t at = g->first[holder]; at < g->first[holder + 1]; at++)
            if (f->group_of[g->target[at]] == NO_GROUP)
                reach(f, f->group_of[holder], (example){holder, g->target[at]});
    }
}

static void reach_from_root(finder *f, uint32_t name, uint32_t object)
{
    if (object != NT_NO_OBJECT && f->group_of[object] == NO_GROUP)
        reach(f, plain_child(f, 0, name), (example){NT_NO_OBJECT, object});
}

/* Statics and timers set out together, since a static timer leads to all the others. */
static void reach_all(finder *f)
{
    const nt_graph *g = f->graph;

    for (int kind = 0; kind < NT_ROOT_UNKNOWN; kind++) {
        for (size_t i = 0; i < g->root_count; i++)
            if ((int)g->roots[i].kind == kind)
                reach_from_root(f, g->roots[i].name, g->roots[i].object);
        if (kind >= NT_ROOT_STATICS)
            spread(f);
    }
    for (uint32_t object = 0; object < g->count; object++) {
        reach_from_root(f, f->names->unknown, object);
        spread(f);
    }
}

/* Several fields of a type may lead to one group, which then has no field. */
static char *field_of(finder *f, const group *g)
{
    const group *parent = &f->groups[g->parent];
    const char *field = "";

    if (g->direct > parent->count || !f->heap->types[parent->type].is_own)
        return nt_strdup("");
    for (uint32_t i = 0; i < NT_MIN(g->direct, (uint32_t)EXAMPLES); i++) {
        const char *seen = nt_field_between(f->names, g->examples[i].holder, g->examples[i].object);

        if (i && seen != field)
            return nt_strdup("");
        field = seen;
    }
    return nt_strdup(field);
}

/* The bytes of a group that is too light count for the nearest one above it that is kept. */
static void make_steps(finder *f, const uint64_t *retained)
{
    nt_heap_summary *heap = f->heap;

    for (size_t i = f->count; --i;) {
        f->groups[i].total += f->groups[i].bytes;
        f->groups[f->groups[i].parent].total += f->groups[i].total;
    }
    for (size_t i = 0; i < f->count; i++) {
        group *g = &f->groups[i];
        uint32_t parent = f->groups[g->parent].step;

        if ((i && g->total <= f->groups->total / LEAST_PART) ||
            heap->step_count == NT_MOST_HEAP_ROWS) {
            heap->steps[g->step = parent].bytes += g->bytes;
            g->total = 0;
            continue;
        }
        g->step = (uint32_t)heap->step_count;
        NT_APPEND(
            heap->steps, heap->step_count, heap->step_capacity,
            (nt_heap_step){parent, g->type, g->count, g->bytes, retained[i], 0, field_of(f, g)});
    }
}

static bool is_within(const nt_heap_summary *heap, uint32_t step, uint32_t top)
{
    while (step > top)
        step = heap->steps[step].parent;
    return step == top;
}

/*
 * Counts the objects of one step that another holds, outside any path. Each object has a bit for
 * the steps that it was counted for, so where steps share a bit the count can only be too low.
 */
static nt_map count_others(const finder *f, const nt_dominators *dominators)
{
    const nt_graph *g = f->graph;
    uint32_t *counted = memset(f->queue, 0, g->count * sizeof(*f->queue));
    nt_map counts = {0};

    for (uint32_t holder = 0; holder < g->count; holder++) {
        const group *from = &f->groups[f->group_of[holder]];
        uint32_t bit = UINT32_C(1) << from->step % 32;

        if (!from->total || f->groups[from->parent].type == f->names->statics)
            continue;
        for (uint32_t at = g->first[holder]; at < g->first[holder + 1]; at++) {
            uint32_t object = g->target[at];
            const group *to = &f->groups[f->group_of[object]];

            if (to->total && to->parent != f->group_of[holder] && to != from &&
                !(counted[object] & bit) && !nt_dominates(dominators, object, holder)) {
                counted[object] |= bit;
                ++*nt_map_at(&counts, (uint64_t)to->step << 32 | from->step);
            }
        }
    }
    return counts;
}

static void find_other_holders(finder *f, const nt_dominators *dominators)
{
    nt_map counts = count_others(f, dominators);
    uint64_t *most = nt_alloc(f->heap->step_count, sizeof(*most));
    const nt_map_entry *entry;

    for (size_t at = 0; (entry = nt_map_next(&counts, &at));) {
        uint32_t held = (uint32_t)(entry->key >> 32), holder = (uint32_t)entry->key;
        nt_heap_step *step = &f->heap->steps[held];
        uint64_t rank = entry->value << 32 | ~holder; /* of equals, the nearest to a root */

        if (2 * entry->value > step->count && rank > most[held] &&
            !is_within(f->heap, holder, held)) {
            most[held] = rank;
            step->also = holder;
        }
    }
    nt_map_free(&counts);
    free(most);
}

static void weigh_types(finder *f, const nt_dominators *dominators)
{
    uint32_t *type_of = f->queue;
    uint64_t *retained;

    for (uint32_t object = 0; object < f->graph->count; object++)
        type_of[object] = nt_shape_of(f->graph, object)->type;
    retained = nt_retained_by(f->graph, dominators, type_of, f->graph->type_count);
    for (size_t i = 0; i < f->graph->type_count; i++)
        f->heap->types[i].retained = retained[i];
    free(retained);
}

static void find_in_whole_graph(finder *f)
{
    nt_dominators dominators = nt_dominators_of(f->graph);
    uint64_t *retained;

    f->queue = nt_alloc_large(f->graph->count, sizeof(*f->queue));
    f->group_of = nt_alloc_large(f->graph->count, sizeof(*f->group_of));
    memset(f->group_of, 0xFF, f->graph->count * sizeof(*f->group_of));
    reach_all(f);
    retained = nt_retained_by(f->graph, &dominators, f->group_of, f->count);
    make_steps(f, retained);
    find_other_holders(f, &dominators);
    weigh_types(f, &dominators);
    free(retained);
    free(f->queue);
    free(f->group_of);
    nt_dominators_free(&dominators);
}

/* Each path is only a type, under no root. */
static void find_in_partial_graph(finder *f)
{
    uint64_t *nothing = nt_alloc(f->graph->type_count + 2, sizeof(*nothing));
    uint32_t root = add_group(f, 0, f->names->unknown);

    for (uint32_t i = 0; i < f->graph->type_count; i++) {
        uint32_t added = add_group(f, root, i);

        f->groups[added].count = (uint32_t)f->heap->types[i].count;
        f->groups[added].bytes = f->heap->types[i].bytes;
    }
    make_steps(f, nothing);
    free(nothing);
}

void nt_find_paths(const nt_graph *graph, nt_heap_names *names, nt_heap_summary *heap)
{
    finder f = {graph, names, heap};

    NT_APPEND(f.groups, f.count, f.capacity, (group){.type = names->rest});
    if (graph->is_partial)
        find_in_partial_graph(&f);
    else
        find_in_whole_graph(&f);
    nt_map_free(&f.children);
    free(f.groups);
}
