/*
 * A map names its method but not its code, of which a method that was compiled again has several.
 * What tells them apart is the order on a thread: a map comes straight after its code's load
 * event, and in a rundown straight before its code's event.
 */
#include "il_maps.h"

#include "ntrace/nettrace/payload.h"

enum {
    MOST_ENTRIES = 7000 /* the runtime cuts a map off there */
};

/* From here on, an IL offset stands for an epilog, a prolog or nothing. */
#define FIRST_MARKER (UINT32_MAX - 2)

/* The first event of such a pair. */
typedef struct nt_il_map_half {
    uint64_t method_id; /* 0 if there is none */
    bool is_map;
    uint64_t value; /* the start of the code, or the number of the map + 1 */
} half;

typedef struct {
    uint32_t native, il;
} entry;

static half *half_of(nt_il_maps *maps, uint64_t thread)
{
    uint64_t *number = nt_map_at(&maps->waiting, thread);

    if (!*number) {
        *number = maps->waiting.count;
        NT_GROW(maps->halves, maps->waiting.count, maps->half_capacity);
        maps->halves[*number - 1] = (half){0};
    }
    return &maps->halves[*number - 1];
}

static half take_map(nt_il_maps *maps, nt_cursor payload)
{
    uint64_t method_id = nt_take_u64(&payload);
    const uint8_t *offsets;
    size_t count;
    bool is_cold;

    nt_take_u64(&payload); /* the version of the code */
    is_cold = nt_take_u8(&payload);
    count = nt_take_u16(&payload);
    offsets = nt_take(&payload, count * 8);
    nt_take_u16(&payload);
    /* A version of the IL, if there is one, means that a profiler has rewritten it. */
    if (payload.failed || is_cold || count >= MOST_ENTRIES || nt_take_u64(&payload))
        return (half){0};
    return (half){method_id, true, 1 + (uint64_t)nt_intern(&maps->maps, offsets, count * 8)};
}

static half take_code(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    half code = {nt_take_u64(&payload)};

    nt_take_u64(&payload); /* its module */
    code.value = nt_take_code_address(&payload, event);
    return code;
}

static void join(nt_il_maps *maps, half code, half map)
{
    uint64_t body[] = {code.method_id, code.value};

    if (code.method_id && code.method_id == map.method_id && !code.is_map && map.is_map)
        *nt_map_at(&maps->by_body, nt_intern(&maps->bodies, body, sizeof(body))) = map.value;
}

void nt_il_maps_add(nt_il_maps *maps, const nt_event *event)
{
    nt_event_kind kind = event->type->kind;
    bool is_map = kind == NT_EVENT_IL_MAP;
    half *waiting, first, now;

    if (event->lost_before)
        *half_of(maps, event->capture_thread) = (half){0};
    if (!is_map && kind != NT_EVENT_METHOD_LOAD && kind != NT_EVENT_METHOD_RUNDOWN)
        return;
    waiting = half_of(maps, event->capture_thread);
    first = *waiting;
    now = is_map ? take_map(maps, nt_payload_of(event)) : take_code(event);
    *waiting = is_map == event->type->is_rundown ? now : (half){0};
    if (event->type->is_rundown)
        join(maps, now, first);
    else
        join(maps, first, now);
}

void nt_il_maps_free(nt_il_maps *maps)
{
    nt_pool_free(&maps->maps);
    nt_pool_free(&maps->bodies);
    nt_map_free(&maps->by_body);
    nt_map_free(&maps->waiting);
    free(maps->halves);
}

static int by_il(const void *left, const void *right)
{
    return NT_COMPARE(((const entry *)left)->il, ((const entry *)right)->il);
}

static int by_start(const void *left, const void *right)
{
    const nt_il_run *a = left, *b = right;

    return a->start != b->start ? NT_COMPARE(a->start, b->start)
                                : NT_COMPARE(a->first_il, b->first_il);
}

/* Gives each entry a run, with all but its end. */
static void span_il(entry *entries, size_t count, nt_il_run *runs)
{
    NT_SORT(entries, count, by_il);
    for (size_t first = 0, next = 0; first < count; first = next) {
        uint32_t il = entries[first].il, last;

        while (next < count && entries[next].il == il)
            next++;
        last = (next < count ? entries[next].il : FIRST_MARKER) - 1;
        for (size_t i = first; i < next; i++)
            runs[i] = (nt_il_run){entries[i].native, 0, il, last};
    }
}

/* Gives each run its end. Those that share a start become one, since the code may be of any. */
static size_t span_code(nt_il_run *runs, size_t count, uint32_t size)
{
    size_t kept = 0;

    NT_SORT(runs, count, by_start);
    if (count && runs[count - 1].start > size)
        return 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        nt_il_run run = runs[first];

        for (; next < count && runs[next].start == run.start; next++)
            if (runs[next].first_il < FIRST_MARKER)
                run.last_il = runs[next].last_il;
        run.end = next < count ? runs[next].start : size;
        if (run.first_il < FIRST_MARKER && run.start < run.end)
            runs[kept++] = run;
    }
    return kept;
}

/* The number of its map + 1, or 0. */
static uint64_t map_of(const nt_il_maps *maps, const nt_method *method)
{
    uint64_t body[] = {method->id, method->start};

    return nt_map_get(&maps->by_body, nt_pool_find(&maps->bodies, body, sizeof(body)));
}

bool nt_il_maps_have(const nt_il_maps *maps, const nt_method *method)
{
    return map_of(maps, method) != 0;
}

size_t nt_il_runs_of(const nt_il_maps *maps, const nt_method *method, nt_il_run **runs)
{
    uint64_t number = map_of(maps, method);
    const nt_interned *map = number ? &maps->maps.items[number - 1] : &(nt_interned){0};
    nt_cursor offsets = nt_cursor_over(map->bytes, map->length);
    size_t count = map->length / 8;
    entry *entries = nt_alloc(count, sizeof(*entries));

    for (size_t i = 0; i < count; i++)
        entries[i].il = nt_take_u32(&offsets);
    for (size_t i = 0; i < count; i++)
        entries[i].native = nt_take_u32(&offsets);
    *runs = nt_alloc(count, sizeof(**runs));
    span_il(entries, count, *runs);
    free(entries);
    return span_code(*runs, count, method->size);
}
