#include "heap.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/inspect/inspection.h"

/* The GC's description of itself is a versioned interface, and the same in every runtime. */
enum {
    GC_VERSION = 2,
    GC_GENERATION_SIZE = 8,
    GC_GENERATION_COUNT = 16,

    /* Each of these holds the address of a variable. */
    GC_GENERATIONS = 48,
    GC_YOUNGEST_REGION = 80,
    GC_ALLOCATED = 120,
    GC_HEAP_COUNT = 176,
    GC_HEAPS = 184,
    GC_IS_MOVING = 192,
    GC_HEAP_OFFSETS = 240,

    /* Server GC has several heaps, and lists where each keeps those. */
    OFFSET_OF_ALLOCATED = 0,
    OFFSET_OF_YOUNGEST_REGION = 1,
    OFFSET_OF_GENERATIONS = 18,

    GENERATION_FIRST_REGION = 56,
    REGION_END = 0,
    REGION_START = 32,
    REGION_NEXT = 48,

    GENERATIONS = 5
};

enum {
    WORD_SIZE = 8,
    SMALLEST_OBJECT = 24,
    MOST_SLOTS = 64,
    MOST_HEAPS = 1024,
    MOST_REGIONS = 1 << 20,
    MOST_INSTANCES = 1024,
    MOST_OF_THREADING = 1 << 16, /* instances of a type that a wait may lead to */
    MOST_MISSES = 1 << 16,       /* words in one region that should have begun an object */
    CHUNK = 128 << 10,
    LOOKAHEAD = 128, /* bytes of an object that the walk itself may read */
    CACHED_TYPES = 4096
};

#define LARGEST_REGION (UINT64_C(1) << 40)

struct nt_heap_type {
    const nt_type *type;
    bool is_task;
    size_t most;
    nt_addresses instances;
};

/* The addresses of one heap's variables. */
typedef struct {
    uint64_t generations, youngest_region, allocated;
} gc_heap;

uint64_t nt_find_gc(nt_clr *clr)
{
    for (unsigned slot = 0; slot < MOST_SLOTS; slot++) {
        uint64_t gc = nt_peek_word(clr, nt_listed_global(clr, slot));

        if (nt_peek(clr, gc, 1) == GC_VERSION &&
            nt_peek_word(clr, gc + GC_GENERATION_COUNT) == GENERATIONS &&
            nt_peek_word(clr, gc + GC_GENERATION_SIZE) - 128 < 512)
            return gc;
    }
    return 0;
}

static uint64_t variable(nt_clr *clr, uint64_t gc, unsigned which, size_t size)
{
    return nt_peek(clr, nt_peek_word(clr, gc + which), size);
}

/* False past the last. */
static bool heap_at(nt_clr *clr, uint64_t gc, uint64_t index, gc_heap *heap)
{
    uint64_t count = variable(clr, gc, GC_HEAP_COUNT, 4);
    uint64_t base = nt_peek_word(clr, variable(clr, gc, GC_HEAPS, WORD_SIZE) + index * WORD_SIZE);
    uint64_t offsets = nt_peek_word(clr, gc + GC_HEAP_OFFSETS);

    if (!count)
        *heap = (gc_heap){nt_peek_word(clr, gc + GC_GENERATIONS),
                          nt_peek_word(clr, gc + GC_YOUNGEST_REGION),
                          nt_peek_word(clr, gc + GC_ALLOCATED)};
    else
        *heap = (gc_heap){base + nt_peek(clr, offsets + UINT64_C(4) * OFFSET_OF_GENERATIONS, 4),
                          base + nt_peek(clr, offsets + UINT64_C(4) * OFFSET_OF_YOUNGEST_REGION, 4),
                          base + nt_peek(clr, offsets + UINT64_C(4) * OFFSET_OF_ALLOCATED, 4)};
    return index < NT_MIN(NT_MAX(count, 1), MOST_HEAPS);
}

nt_gc_state nt_heap_state(nt_clr *clr, uint64_t gc)
{
    uint32_t is_moving;

    if (!nt_peek_bytes(clr, nt_peek_word(clr, gc + GC_IS_MOVING), &is_moving, sizeof(is_moving)))
        return NT_GC_GONE;
    return is_moving ? NT_GC_AT_WORK : NT_GC_AT_REST;
}

/* Only a collection adds to generations 1 and 2, so only one changes what is known of them. */
uint64_t nt_heap_epoch(nt_clr *clr, uint64_t gc)
{
    uint64_t size = nt_peek_word(clr, gc + GC_GENERATION_SIZE), epoch = 0;
    gc_heap heap;

    for (uint64_t index = 0; heap_at(clr, gc, index, &heap); index++) {
        uint64_t words[128] = {0};

        nt_peek_bytes(clr, heap.generations + size, words, (size_t)NT_MIN(2 * size, sizeof(words)));
        for (size_t i = 0; i < NT_COUNT(words); i++)
            epoch = (epoch ^ words[i]) * UINT64_C(0x9E3779B97F4A7C15) + (epoch >> 32);
    }
    return nt_heap_state(clr, gc) == NT_GC_AT_WORK ? 0 : epoch | 1;
}

typedef struct {
    uint64_t table;
    uint32_t base_size, element_size;
    uint32_t number; /* in the heap's `types` */
    bool is_wanted;
} cached_type;

typedef struct {
    nt_clr *clr;
    nt_heap heap;
    const nt_type *task;
    uint32_t task_flags; /* their place in an object */
    nt_map numbers;      /* a method table to its index in the heap's `types` + 1 */
    nt_map regions;      /* that have been walked */
    cached_type cache[CACHED_TYPES];
    uint64_t objects, chunk_start, chunk_size;
    uint8_t chunk[CHUNK + LOOKAHEAD];
} heap_walker;

static bool derives(const nt_type *type, const nt_type *ancestor)
{
    while (type && type != ancestor)
        type = type->parent;
    return type;
}

static NT_OUT_OF_LINE bool load_type(heap_walker *self, uint64_t table, cached_type *cached)
{
    const nt_type *type = table ? nt_type_at(self->clr, table) : NULL;
    nt_heap *heap = &self->heap;
    uint64_t *number = type ? nt_map_at(&self->numbers, table) : NULL;

    if (!type)
        return false;
    if (!*number) {
        NT_APPEND(heap->types, heap->type_count, heap->type_capacity,
                  (struct nt_heap_type){type, derives(type, self->task), MOST_INSTANCES});
        *number = heap->type_count;
    }
    *cached = (cached_type){table, type->base_size, type->element_size, (uint32_t)*number - 1,
                            type->has_references && !type->element_size};
    return true;
}

static uint32_t u32_at(const uint8_t *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof(value));
    return value;
}

static void keep(heap_walker *self, cached_type *cached, uint64_t object, const uint8_t *bytes)
{
    struct nt_heap_type *type = &self->heap.types[cached->number];
    nt_addresses *list = type->is_task ? &self->heap.tasks : &type->instances;

    if (type->is_task && u32_at(bytes + self->task_flags) & (NT_TASK_ENDED - NT_TASK_FAULTED))
        return;
    if (list->count == MOST_INSTANCES && !type->is_task &&
        nt_skip_prefix(nt_type_definition(self->clr, type->type), "System.Threading."))
        type->most = MOST_OF_THREADING;
    if (list->count < (type->is_task ? NT_MOST_NODES : type->most))
        NT_APPEND(list->items, list->count, list->capacity, object);
    else if (type->is_task)
        self->heap.is_partial = true;
    else
        cached->is_wanted = false;
}

/* After a large object comes another, as often as not, so then it reads little. */
static bool load_chunk(heap_walker *self, uint64_t at, uint64_t end)
{
    bool has_leapt = self->chunk_size && at - self->chunk_start > self->chunk_size + CHUNK / 16;
    size_t wanted = (size_t)NT_MIN(end - at, has_leapt ? CHUNK / 32 : CHUNK);
    size_t got = nt_peek_bytes(self->clr, at, self->chunk, wanted + LOOKAHEAD);

    self->chunk_start = at;
    self->chunk_size = NT_MIN(got, wanted);
    return got;
}

/*
 * Memory that a thread has been given to allocate from is zeros until it does. There, and wherever
 * the process has changed something meanwhile, the walk goes word by word to the next object.
 */
static void walk_region(heap_walker *self, uint64_t at, uint64_t end)
{
    size_t misses = 0;

    for (self->chunk_size = 0; at < end && misses < MOST_MISSES;) {
        const uint8_t *bytes;
        cached_type *type;
        uint64_t table, size;

        if (at - self->chunk_start >= self->chunk_size && !load_chunk(self, at, end))
            break;
        bytes = self->chunk + (at - self->chunk_start);
        memcpy(&table, bytes, sizeof(table));
        table &= ~(uint64_t)(WORD_SIZE - 1); /* the GC's marks */
        type = &self->cache[table / WORD_SIZE % CACHED_TYPES];
        if (!table || (type->table != table && !load_type(self, table, type))) {
            misses += table != 0;
            at += WORD_SIZE;
            continue;
        }
        self->objects++;
        if (type->is_wanted)
            keep(self, type, at, bytes);
        size = type->base_size + (uint64_t)type->element_size * u32_at(bytes + WORD_SIZE);
        at += NT_MAX((size + WORD_SIZE - 1) / WORD_SIZE * WORD_SIZE, SMALLEST_OBJECT);
    }
    self->heap.is_partial |= at < end;
}

static void walk_generation(heap_walker *self, const gc_heap *heap, uint64_t generation)
{
    nt_clr *clr = self->clr;
    nt_addresses *nursery = generation == heap->generations ? &self->heap.nursery : NULL;
    uint64_t region = nt_peek_word(clr, generation + GENERATION_FIRST_REGION);

    for (; region && self->regions.count < MOST_REGIONS && !(*nt_map_at(&self->regions, region))++;
         region = nt_peek_word(clr, region + REGION_NEXT)) {
        bool is_youngest = region == nt_peek_word(clr, heap->youngest_region);
        uint64_t start = nt_peek_word(clr, region + REGION_START);
        uint64_t end = nt_peek_word(clr, is_youngest ? heap->allocated : region + REGION_END);

        if (nursery) {
            NT_APPEND(nursery->items, nursery->count, nursery->capacity, start);
            NT_APPEND(nursery->items, nursery->count, nursery->capacity, end);
        }
        if (end - start < LARGEST_REGION)
            walk_region(self, start, end);
        else
            self->heap.is_partial = true;
    }
}

nt_heap nt_heap_walk(nt_clr *clr, uint64_t gc)
{
    heap_walker *self = nt_alloc(1, sizeof(*self));
    const nt_type *task = nt_core_type(clr, "System.Threading.Tasks.Task");
    const nt_clr_field *flags = task ? nt_type_field(clr, task, "m_stateFlags") : NULL;
    uint64_t size = nt_peek_word(clr, gc + GC_GENERATION_SIZE);
    nt_heap result;
    gc_heap heap;

    self->clr = clr;
    self->heap.epoch = nt_heap_epoch(clr, gc);
    if (flags && flags->offset < LOOKAHEAD - 2 * WORD_SIZE) {
        self->task = task;
        self->task_flags = WORD_SIZE + flags->offset;
    }
    /* The oldest go first, since what is stuck is old, and a flood of new tasks fills the lists. */
    for (uint64_t generation = GENERATIONS; generation--;) {
        self->heap.survivors = self->objects;
        for (uint64_t index = 0; heap_at(clr, gc, index, &heap); index++)
            walk_generation(self, &heap, heap.generations + generation * size);
    }
    result = self->heap;
    nt_map_free(&self->numbers);
    nt_map_free(&self->regions);
    free(self);
    return result;
}

void nt_heap_free(nt_heap *heap)
{
    for (size_t i = 0; i < heap->type_count; i++)
        free(heap->types[i].instances.items);
    free(heap->types);
    free(heap->tasks.items);
    free(heap->nursery.items);
    *heap = (nt_heap){0};
}

uint64_t nt_heap_era_of(const nt_heap *heap, uint64_t object)
{
    for (size_t i = 0; i < heap->nursery.count; i += 2)
        if (object >= heap->nursery.items[i] && object < heap->nursery.items[i + 1])
            return heap->epoch;
    return 0;
}

void nt_heap_instances(const nt_heap *heap, nt_clr *clr, const char *name, nt_addresses *found)
{
    for (size_t i = 0; i < heap->type_count; i++) {
        const nt_addresses *some = &heap->types[i].instances;

        if (some->count && nt_type_is(clr, heap->types[i].type, name))
            for (size_t k = 0; k < some->count; k++)
                NT_APPEND(found->items, found->count, found->capacity, some->items[k]);
    }
}
