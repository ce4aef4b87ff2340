#include "late_rows.h"

/* Widens the slices until they reach `time`. */
static void reach(nt_late_rows *late, uint64_t time)
{
    if (late->slicing.shift && nt_slice_of(late->slicing, time) < NT_MAX_SLICES)
        return;
    late->slicing = nt_slicing_reach(nt_finest_slicing(&late->source->settings), time);
    nt_rows_merge_again(&late->rows, late->slicing);
}

void nt_late_rows_add(nt_late_rows *late, nt_row row, uint64_t thread)
{
    row.thread = nt_address_rows_thread(late->source, thread);
    reach(late, row.start);
    if (row.thread != NT_NO_THREAD)
        nt_rows_merge(&late->rows, &row, late->slicing);
}

void nt_late_rows_add_span(nt_late_rows *late, nt_row row, uint64_t thread)
{
    const nt_window *window = &late->source->settings.profile->window;
    uint64_t end = NT_MIN(row.end, window->to);

    row.start = NT_MAX(row.start, window->from);
    if (!nt_address_rows_want(late->source, row.metric) || row.start >= end)
        return;
    reach(late, end);
    for (; row.start < end; row.start = row.end, row.count = 0) {
        uint64_t width = UINT64_C(1) << late->slicing.shift;

        row.weight = NT_MIN(end - row.start, width - (row.start - late->slicing.origin) % width);
        row.end = row.start + row.weight;
        nt_late_rows_add(late, row, thread);
    }
}

void nt_late_rows_free(nt_late_rows *late)
{
    nt_rows_free(&late->rows);
    nt_pool_free(&late->stacks);
    *late = (nt_late_rows){late->source};
}
