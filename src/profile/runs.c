#include "ntrace/profile/runs.h"

void nt_runs_append(nt_runs *runs, const nt_run *run)
{
    nt_run copy = *run;

    if (runs->count == runs->capacity)
        NT_GROW(runs->items, runs->count + 1, runs->capacity);
    runs->items[runs->count++] = copy;
}

void nt_runs_merge(nt_runs *runs, const nt_run *run, nt_slicing slicing)
{
    uint64_t where = (uint64_t)run->thread << NT_SLICE_BITS | nt_slice_of(slicing, run->start);
    uint64_t *row = nt_map_at(&runs->index, (uint64_t)run->stack << 32 | where << 1 | run->running);
    nt_run *same;

    if (!*row) {
        nt_runs_append(runs, run);
        *row = runs->count;
        return;
    }
    same = &runs->items[*row - 1];
    same->start = NT_MIN(same->start, run->start);
    same->end = NT_MAX(same->end, run->end);
    same->samples += run->samples;
}

void nt_runs_merge_again(nt_runs *runs, nt_slicing slicing)
{
    size_t count = runs->count;

    nt_map_free(&runs->index);
    runs->count = 0;
    for (size_t i = 0; i < count; i++)
        nt_runs_merge(runs, &runs->items[i], slicing);
}

void nt_runs_free(nt_runs *runs)
{
    free(runs->items);
    nt_map_free(&runs->index);
    *runs = (nt_runs){0};
}
