#include "graph.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"
#include "ntrace/profile/heap.h"

/* The runtime's numbers. */
enum {
    COLLECTION = 1,
    TYPES = 15,
    ROOTS = 16, /* these four come in numbered batches */
    DEPENDENTS = 17,
    OBJECTS = 18,
    REFERENCES = 19,
    STATICS = 38,

    OLDEST_GENERATION = 2,
    KIND_STACK = 0,
    KIND_FINALIZER = 1,
    IS_WEAK = 2
};

enum {
    BLOCK_BITS = 16,
    NEARBY = 8, /* objects */
    SIZE_BITS = 40,
    MOST_BLOCKS_AT_AN_ADDRESS = 8
};

#define MOST_ITEMS (UINT32_MAX / 4) /* objects, or references; a runtime's buffer holds fewer */
#define ENDED UINT32_MAX            /* as the next batch */

/* A run of objects whose addresses rise, and differ only in their low bits. */
typedef struct nt_block_of_objects {
    uint64_t high;
    uint32_t first, end;
    uint32_t twin, rank; /* 1 + an earlier block with the same high bits, and how many there are */
} block;

typedef struct {
    nt_graph *graph;
    nt_cursor payload;
    unsigned pointer_size;
} batch;

static uint64_t take_pointer(batch *b)
{
    return b->pointer_size == 4 ? nt_take_u32(&b->payload) : nt_take_u64(&b->payload);
}

static uint32_t type_number(nt_graph *g, uint64_t table)
{
    uint64_t *number = nt_map_at(&g->type_numbers, table);

    if (!*number) {
        NT_APPEND(g->types, g->type_count, g->type_capacity,
                  (nt_graph_type){table, .last_shape = UINT32_MAX});
        *number = g->type_count;
    }
    return (uint32_t)*number - 1;
}

static uint32_t shape_number(nt_graph *g, uint32_t type, uint64_t size)
{
    uint32_t *last = &g->types[type].last_shape;

    if (*last == UINT32_MAX || g->shapes[*last].size != size) {
        uint64_t *number = nt_map_at(&g->shape_numbers, (uint64_t)type << SIZE_BITS | size);

        if (!*number) {
            NT_APPEND(g->shapes, g->shape_count, g->shape_capacity, (nt_shape){size, 0, type});
            *number = g->shape_count;
        }
        *last = (uint32_t)*number - 1;
    }
    return *last;
}

static void place_object(nt_graph *g, uint64_t address)
{
    const block *last = g->count ? &g->blocks[g->block_count - 1] : NULL;

    g->offset[g->count] = (uint16_t)address;
    if (!last || last->high != address >> BLOCK_BITS ||
        g->offset[g->count - 1] >= g->offset[g->count]) {
        uint64_t *number = nt_map_at(&g->block_numbers, address >> BLOCK_BITS);
        uint32_t rank = *number ? g->blocks[*number - 1].rank + 1 : 0;

        g->is_partial |= rank >= MOST_BLOCKS_AT_AN_ADDRESS;
        NT_APPEND(g->blocks, g->block_count, g->block_capacity,
                  (block){address >> BLOCK_BITS, g->count, 0, (uint32_t)*number, rank});
        *number = g->block_count;
    }
    g->blocks[g->block_count - 1].end = g->count + 1;
}

/* For one more object, and for the one that is made up. */
static void make_room(nt_graph *g)
{
    bool is_first = !g->capacity;

    if (g->count + (size_t)3 <= g->capacity)
        return;
    NT_GROW(g->shape, g->count + (size_t)3, g->capacity);
    g->first = nt_realloc(g->first, g->capacity, sizeof(*g->first));
    g->offset = nt_realloc(g->offset, g->capacity, sizeof(*g->offset));
    if (is_first)
        g->first[0] = 0;
}

static void take_object(batch *b)
{
    nt_graph *g = b->graph;
    uint64_t address = take_pointer(b), size = nt_take_u64(&b->payload);
    uint64_t table = nt_take_u64(&b->payload), references = nt_take_u64(&b->payload);

    make_room(g);
    if (b->payload.failed || size >> (SIZE_BITS - 1) || g->count == MOST_ITEMS ||
        references > MOST_ITEMS - g->first[g->count] || g->type_count >= NT_MOST_HEAP_ROWS / 2) {
        nt_cursor_fail(&b->payload);
        return;
    }
    size += -size & (b->pointer_size - 1);
    g->shape[g->count] = shape_number(g, type_number(g, table), size);
    g->shapes[g->shape[g->count]].count++;
    g->first[g->count + 1] = g->first[g->count] + (uint32_t)references;
    place_object(g, address);
    g->count++;
}

static void take_reference(batch *b)
{
    nt_graph *g = b->graph;

    NT_APPEND(g->addresses, g->address_count, g->address_capacity, take_pointer(b));
    nt_take_u32(&b->payload); /* for a field, but always 0 */
}

static void take_dependent(batch *b)
{
    nt_graph *g = b->graph;

    for (int i = 0; i < 2; i++)
        NT_APPEND(g->dependents, g->dependent_count, g->dependent_capacity, take_pointer(b));
    take_pointer(b); /* the handle */
}

static void take_root(batch *b)
{
    nt_graph *g = b->graph;
    nt_root root = {take_pointer(b)};
    uint8_t kind = nt_take_u8(&b->payload);
    uint32_t flags = nt_take_u32(&b->payload);

    root.id = take_pointer(b);
    root.kind = kind == KIND_STACK       ? NT_ROOT_LOCAL
                : kind == KIND_FINALIZER ? NT_ROOT_FINALIZER
                                         : NT_ROOT_HANDLE;
    if (root.address && !(flags & IS_WEAK))
        NT_APPEND(g->roots, g->root_count, g->root_capacity, root);
}

static uint32_t take_name(batch *b)
{
    char *text = nt_take_text(&b->payload);
    uint32_t number = nt_intern_text(&b->graph->texts, text);

    free(text);
    return number;
}

static void take_static(batch *b)
{
    nt_graph *g = b->graph;
    nt_root root = {.id = nt_take_u64(&b->payload), .kind = NT_ROOT_STATIC};

    root.address = nt_take_u64(&b->payload);
    nt_take(&b->payload, 12); /* its type, and flags */
    root.name = take_name(b);
    NT_APPEND(g->roots, g->root_count, g->root_capacity, root);
}

static void take_type(batch *b)
{
    uint32_t type = type_number(b->graph, nt_take_u64(&b->payload)), name;

    b->graph->types[type].module = nt_take_u64(&b->payload);
    nt_take(&b->payload, 9); /* its token, flags and kind */
    name = take_name(b);
    b->graph->types[type].name = nt_pool_text(&b->graph->texts, name);
    nt_take(&b->payload, UINT64_C(8) * nt_take_u32(&b->payload)); /* its arguments */
}

/*
 * The collection that we ask for waits for any background one. Each that runs meanwhile sends all,
 * from batch 0, and so does another session's start or end. We keep the first.
 */
static bool is_next_batch(nt_graph *g, uint32_t id, uint32_t number)
{
    uint32_t *next = &g->next_batch[id - ROOTS];

    if (*next == ENDED || (*next && !number)) {
        *next = ENDED;
        return false;
    }
    g->is_partial |= number != *next;
    *next = number + 1;
    return true;
}

void nt_graph_add(nt_graph *graph, const nt_event *event)
{
    static void (*const takers[])(batch *) = {
        [TYPES] = take_type,     [ROOTS] = take_root,           [DEPENDENTS] = take_dependent,
        [OBJECTS] = take_object, [REFERENCES] = take_reference, [STATICS] = take_static};
    batch b = {graph, nt_payload_of(event), event->type->pointer_size};
    uint32_t id = event->type->id, count;

    if (id >= NT_COUNT(takers) || strcmp(event->type->provider, NT_RUNTIME_PROVIDER) != 0)
        return;
    if (id == COLLECTION && nt_take(&b.payload, 4)) /* its number */
        graph->has_garbage |= nt_take_u32(&b.payload) < OLDEST_GENERATION;
    if (!takers[id] || (id == STATICS && graph->count))
        return;
    if (id >= ROOTS && id <= REFERENCES && !is_next_batch(graph, id, nt_take_u32(&b.payload)))
        return;
    count = nt_take_u32(&b.payload);
    nt_take(&b.payload, id == STATICS ? 10 : 2); /* the ids of the domain and the runtime */
    while (count-- && !b.payload.failed)
        takers[id](&b);
    graph->is_partial |= b.payload.failed;
}

/* Objects mostly lie evenly in a block, so a guess saves the search most of its cache misses. */
static uint32_t find_in(const nt_graph *g, const block *run, uint16_t offset)
{
    size_t guess = run->first + ((size_t)(run->end - run->first) * offset >> BLOCK_BITS);
    size_t at = guess - NT_MIN(guess - run->first, NEARBY), end = NT_MIN(guess + NEARBY, run->end);

    if (g->offset[at] > offset) {
        end = at;
        at = run->first;
    } else if (g->offset[end - 1] < offset) {
        at = end;
        end = run->end;
    }
    for (size_t count = end - at; count > 1;
         count -= count / 2) /* without a branch to mispredict */
        at += g->offset[at + count / 2] <= offset ? count / 2 : 0;
    return at < end && g->offset[at] == offset ? (uint32_t)at : NT_NO_OBJECT;
}

uint32_t nt_object_at(const nt_graph *graph, uint64_t address)
{
    uint64_t number = nt_map_get(&graph->block_numbers, address >> BLOCK_BITS);
    uint32_t object = NT_NO_OBJECT;

    for (; number && object == NT_NO_OBJECT; number = graph->blocks[number - 1].twin)
        object = find_in(graph, &graph->blocks[number - 1], (uint16_t)address);
    return object;
}

uint64_t nt_address_of_object(const nt_graph *graph, uint32_t object)
{
    size_t at = 0;

    NT_SKIP_WHILE(at, graph->block_count, graph->blocks[at].end <= object);
    return graph->blocks[at].high << BLOCK_BITS | graph->offset[object];
}

/* Numbers take the place of the addresses. What is no object here, as a literal, is left out. */
static void resolve_references(nt_graph *g)
{
    char *numbers = (char *)g->addresses;
    uint32_t kept = 0;

    for (uint32_t object = 0, at = 0; object < g->count; object++) {
        for (; at < g->first[object + 1]; at++) {
            uint32_t target = nt_object_at(g, g->addresses[at]);

            if (target != NT_NO_OBJECT)
                memcpy(numbers + sizeof(target) * kept++, &target, sizeof(target));
        }
        g->first[object + 1] = kept;
    }
    g->target = nt_realloc(numbers, kept + g->dependent_count / 2 + g->root_count, sizeof(kept));
    g->addresses = NULL;
}

/* A dependent handle counts as a reference from its key to its value. */
static void add_dependents(nt_graph *g)
{
    uint64_t *pairs = g->dependents;
    uint32_t count = 0;

    for (size_t i = 0; i < g->dependent_count; i += 2) {
        uint32_t key = nt_object_at(g, pairs[i]), value = nt_object_at(g, pairs[i + 1]);

        if (key != NT_NO_OBJECT && value != NT_NO_OBJECT)
            pairs[count++] = (uint64_t)key << 32 | value;
    }
    NT_SORT(pairs, count, nt_compare_u64);
    for (uint32_t object = g->count; count && object--;) {
        uint32_t end = g->first[object + 1];

        g->first[object + 1] += count;
        for (; count && pairs[count - 1] >> 32 == object; count--)
            g->target[end + count - 1] = (uint32_t)pairs[count - 1];
        for (; end > g->first[object]; end--)
            g->target[end + count - 1] = g->target[end - 1];
    }
}

/* What no root leads to keeps its number, but no size, no references and no part in any count. */
static void drop_garbage(nt_graph *g)
{
    uint32_t *stack = nt_alloc(g->count + (size_t)1, sizeof(*stack)), depth = 1, kept = 0;
    bool *is_live = nt_alloc(g->count + (size_t)1, sizeof(*is_live));

    stack[0] = g->count;
    is_live[g->count] = true;
    while (depth) {
        uint32_t holder = stack[--depth];

        for (uint32_t at = g->first[holder]; at < g->first[holder + 1]; at++) {
            if (!is_live[g->target[at]])
                stack[depth++] = g->target[at];
            is_live[g->target[at]] = true;
        }
    }
    for (uint32_t object = 0, at = 0; object <= g->count; object++) {
        for (; at < g->first[object + 1]; at++)
            if (is_live[object])
                g->target[kept++] = g->target[at];
        g->first[object + 1] = kept;
        if (!is_live[object]) {
            g->shapes[g->shape[object]].count--;
            g->shape[object] = shape_number(g, nt_shape_of(g, object)->type, 0);
        }
    }
    free(stack);
    free(is_live);
}

void nt_graph_close(nt_graph *graph, bool has_lost_events)
{
    uint32_t end;

    make_room(graph);
    /* A buffer that had room to begin another list was not full before that. */
    graph->is_partial |= has_lost_events && graph->next_batch[OBJECTS - ROOTS] != ENDED;
    graph->is_partial |= graph->first[graph->count] != graph->address_count;
    if (graph->is_partial)
        return;
    resolve_references(graph);
    add_dependents(graph);
    end = graph->first[graph->count];
    for (size_t i = 0; i < graph->root_count; i++) {
        nt_root *root = &graph->roots[i];

        if ((root->object = nt_object_at(graph, root->address)) != NT_NO_OBJECT)
            graph->target[end++] = root->object;
    }
    graph->first[graph->count + 1] = end;
    if (graph->has_garbage)
        drop_garbage(graph);
}

void nt_graph_add_holder(nt_graph *graph, nt_root_kind kind, uint32_t object)
{
    NT_APPEND(graph->roots, graph->root_count, graph->root_capacity,
              (nt_root){.object = object, .kind = kind});
}

void nt_graph_free(nt_graph *graph)
{
    void *arrays[] = {graph->shape,     graph->first,     graph->target, graph->shapes,
                      graph->types,     graph->roots,     graph->offset, graph->blocks,
                      graph->addresses, graph->dependents};

    for (size_t i = 0; i < NT_COUNT(arrays); i++)
        free(arrays[i]);
    nt_pool_free(&graph->texts);
    nt_map_free(&graph->type_numbers);
    nt_map_free(&graph->shape_numbers);
    nt_map_free(&graph->block_numbers);
}
