#include "rows.h"

enum {
    INDEX_OVERHEAD = 40 /* roughly the bytes of a merged row beside its own */
};

uint32_t nt_thread_index(nt_row_store *store, uint64_t id)
{
    nt_profile *profile = &store->analysis->profile;
    uint64_t known = nt_map_get(&store->thread_indexes, id);

    if (!known && profile->thread_count == NT_MAX_THREADS) {
        store->too_many_threads = true;
        return NT_NO_THREAD;
    }
    if (!known)
        known = *nt_map_at(&store->thread_indexes, id) = 1 + nt_profile_thread(profile, 0, id);
    return (uint32_t)(known - 1);
}

/* The estimate of CPU time needs its rows one by one and in order. */
static void put(const nt_row_store *store, nt_sliced_rows *set, const nt_row *row)
{
    if (set == &store->waiting && (store->detail == NT_DETAIL_ORDER || store->stacks->names_vary ||
                                   (row->metric == NT_METRIC_CPU && !nt_is_kernel_sample(row))))
        nt_rows_append(&set->rows, row);
    else
        nt_rows_merge(&set->rows, row, set->slicing);
}

static void widen(const nt_row_store *store, nt_sliced_rows *set, uint64_t time)
{
    nt_slicing finest = {store->analysis->profile.window.from,
                         store->detail == NT_DETAIL_SLICES ? NT_FINEST_SHIFT : NT_ALL_OF_TIME};
    size_t count = set->rows.count;

    set->slicing = nt_slicing_reach(finest, time);
    nt_map_free(&set->rows.index);
    set->rows.count = 0;
    for (size_t i = 0; i < count; i++)
        put(store, set, &set->rows.items[i]);
}

/* Widens the slices until they reach `time`. */
static void reach(const nt_row_store *store, nt_sliced_rows *set, uint64_t time)
{
    if (!set->slicing.shift || nt_slice_of(set->slicing, time) >= NT_MAX_SLICES)
        widen(store, set, time);
}

uint64_t nt_slice_end(nt_row_store *store, uint64_t time)
{
    const nt_slicing *slicing = &store->waiting.slicing;

    reach(store, &store->waiting, time);
    return slicing->origin + ((nt_slice_of(*slicing, time) + 1) << slicing->shift);
}

void nt_add_row(nt_row_store *store, const nt_row *row)
{
    if (!nt_wants_rows(store, row->metric))
        return;
    reach(store, &store->waiting, row->start);
    put(store, &store->waiting, row);
}

void nt_add_row_at(nt_row_store *store, nt_row row, const nt_event *event)
{
    if (!nt_wants_rows(store, row.metric) || store->has_overflowed)
        return;
    row.thread = nt_thread_index(store, event->thread);
    row.stack = (uint32_t)nt_stack_tag(store->stacks, event->stack);
    if (row.thread != NT_NO_THREAD)
        nt_add_row(store, &row);
}

size_t nt_row_store_size(const nt_row_store *store)
{
    const nt_rows *rows = &store->waiting.rows;

    return rows->count * sizeof(nt_row) + rows->index.count * INDEX_OVERHEAD + store->stacks->bytes;
}

/* What a stack was last named as. */
typedef struct {
    uint32_t number; /* of the named stack, + 1; 0 until it is named, and if its names vary */
    uint32_t depth, named;
    bool from_kernel;
} known_stack;

static void name_row(nt_row_store *store, nt_row *row, known_stack *known, nt_pool *stacks)
{
    bool from_kernel = nt_is_kernel_sample(row);

    if (known->number && known->from_kernel == from_kernel) {
        row->stack = known->number - 1;
    } else {
        unsigned how = (store->lines == NT_LINES_EVERYWHERE ? NT_NAME_LINES : 0U) |
                       (from_kernel || row->label == NT_LABEL_RUNNING ? NT_NAME_RUNNING : 0U) |
                       (from_kernel ? NT_NAME_KERNEL : 0U);
        nt_named_sample sample = nt_name_sample(store->stacks, row->stack, row->start, how);

        row->stack = nt_calls_intern(stacks, sample.calls);
        *known = (known_stack){sample.varies ? 0 : row->stack + 1, sample.depth, sample.named,
                               from_kernel};
    }
    if (row->metric == (nt_wants_rows(store, NT_METRIC_WALL) ? NT_METRIC_WALL : NT_METRIC_CPU)) {
        store->analysis->frame_count += known->depth * row->count;
        store->analysis->named_count += known->named * row->count;
    }
}

size_t nt_name_rows(nt_row_store *store, size_t first, size_t budget, nt_pool *stacks)
{
    nt_rows *rows = &store->waiting.rows;
    known_stack *known = nt_alloc(store->stacks->stacks.count, sizeof(*known));
    size_t next = first, bytes = 0;

    for (; next < rows->count && bytes <= budget; next++) {
        size_t before = stacks->count;

        name_row(store, &rows->items[next], &known[rows->items[next].stack], stacks);
        if (stacks->count > before)
            bytes += stacks->items[before].length + 2 * sizeof(nt_interned);
    }
    free(known);
    return next - first;
}

void nt_row_store_free(nt_row_store *store)
{
    nt_rows_free(&store->waiting.rows);
    nt_map_free(&store->thread_indexes);
    *store =
        (nt_row_store){store->analysis, store->stacks, store->metrics, store->detail, store->lines};
}

void nt_own_rows_add(nt_row_store *store, nt_own_rows *own, nt_row row, uint64_t thread)
{
    if (!nt_wants_rows(store, row.metric))
        return;
    row.thread = nt_thread_index(store, thread);
    reach(store, &own->sums, row.start);
    if (row.thread != NT_NO_THREAD)
        put(store, &own->sums, &row);
}

void nt_own_rows_add_span(nt_row_store *store, nt_own_rows *own, nt_row row, uint64_t thread)
{
    const nt_window *window = &store->analysis->profile.window;
    const nt_slicing *slicing = &own->sums.slicing;
    uint64_t end = NT_MIN(row.end, window->to);

    row.start = NT_MAX(row.start, window->from);
    if (!nt_wants_rows(store, row.metric) || row.start >= end)
        return;
    reach(store, &own->sums, end);
    for (; row.start < end; row.start = row.end, row.count = 0) {
        uint64_t width = UINT64_C(1) << slicing->shift;

        row.weight = NT_MIN(end - row.start, width - (row.start - slicing->origin) % width);
        row.end = row.start + row.weight;
        nt_own_rows_add(store, own, row, thread);
    }
}

nt_batch nt_own_rows_finish(nt_own_rows *own, nt_calls (*name)(void *context, uint32_t stack),
                            void *context)
{
    nt_rows *rows = &own->sums.rows;
    nt_map named = {0};

    for (size_t i = 0; i < rows->count; i++) {
        uint64_t *stack = nt_map_at(&named, rows->items[i].stack);

        if (!*stack)
            *stack = 1 + nt_calls_intern(&own->stacks, name(context, rows->items[i].stack));
        rows->items[i].stack = (uint32_t)(*stack - 1);
    }
    nt_map_free(&named);
    return (nt_batch){rows->items, rows->count, &own->stacks};
}

void nt_own_rows_free(nt_own_rows *own)
{
    nt_rows_free(&own->sums.rows);
    nt_pool_free(&own->stacks);
}
