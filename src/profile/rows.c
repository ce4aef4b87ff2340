#include "ntrace/profile/rows.h"

void nt_rows_append(nt_rows *rows, const nt_row *row)
{
    nt_row copy = *row; /* it may lie in the array, which may move */

    NT_APPEND(rows->items, rows->count, rows->capacity, copy);
}

/* What tells rows apart is wider than a key, so two different rows may share one. */
static uint64_t key_of(const nt_row *row, uint64_t slice)
{
    uint64_t kind = (uint64_t)row->label * NT_METRIC_COUNT + row->metric;

    return ((uint64_t)row->stack << 32 | (uint64_t)row->thread << NT_SLICE_BITS | slice) +
           kind * UINT64_C(0x9E3779B97F4A7C15);
}

static bool are_alike(const nt_row *a, const nt_row *b, nt_slicing slicing)
{
    return a->stack == b->stack && a->thread == b->thread && a->label == b->label &&
           a->metric == b->metric &&
           nt_slice_of(slicing, a->start) == nt_slice_of(slicing, b->start);
}

void nt_rows_merge(nt_rows *rows, const nt_row *row, nt_slicing slicing)
{
    uint64_t *number = nt_map_at(&rows->index, key_of(row, nt_slice_of(slicing, row->start)));
    nt_row *same;

    if (!*number || !are_alike(&rows->items[*number - 1], row, slicing)) {
        nt_rows_append(rows, row);
        *number = rows->count;
        return;
    }
    same = &rows->items[*number - 1];
    same->start = NT_MIN(same->start, row->start);
    same->end = NT_MAX(same->end, row->end);
    same->weight += row->weight;
    same->count += row->count;
}

void nt_rows_merge_again(nt_rows *rows, nt_slicing slicing)
{
    size_t count = rows->count;

    nt_map_free(&rows->index);
    rows->count = 0;
    for (size_t i = 0; i < count; i++)
        nt_rows_merge(rows, &rows->items[i], slicing);
}

void nt_rows_free(nt_rows *rows)
{
    free(rows->items);
    nt_map_free(&rows->index);
    *rows = (nt_rows){0};
}

uint64_t *nt_batch_weights(const nt_batch *batch, nt_metric metric)
{
    uint64_t *weights = nt_alloc(batch->stacks->count + 1, sizeof(*weights));

    for (const nt_row *row = batch->rows; row && row < batch->rows + batch->count; row++)
        weights[row->stack] += nt_row_weight(row, metric);
    return weights;
}
