/* The collector of the last heap snapshot in the window. It makes the rows of the metric `heap`. */
#include "../collector.h"

typedef struct {
    nt_pass *pass;
    nt_heap_summary growing, whole;
    uint64_t time;
    nt_own_rows rows;
    uint32_t room[2 * NT_LONGEST_HEAP_PATH];
} heaps;

static void add(void *state, const nt_event *event, uint64_t time)
{
    heaps *self = state;

    if (!nt_heap_summary_load(&self->growing, nt_read_own_event(event, NULL)))
        return;
    nt_heap_summary_free(&self->whole);
    self->whole = self->growing;
    self->growing = (nt_heap_summary){0};
    self->time = time;
}

static nt_calls name_step(void *state, uint32_t step)
{
    heaps *self = state;

    return nt_calls_of_step(&self->pass->analysis->heap, step, &self->pass->profile->frames,
                            self->room);
}

static void close_heaps(void *state, nt_batch *rows)
{
    heaps *self = state;
    nt_pass *pass = self->pass;
    const nt_heap_summary *heap = &pass->analysis->heap;

    pass->analysis->heap = self->whole;
    self->whole = (nt_heap_summary){0};
    for (uint32_t i = 0; i < heap->step_count && nt_wants_rows(&pass->rows, NT_METRIC_HEAP); i++) {
        const nt_heap_step *step = &heap->steps[i];
        nt_row row = {self->time,  self->time, step->bytes,
                      step->count, i,          .metric = NT_METRIC_HEAP};

        row.label = nt_profile_label(pass->profile, heap->types[step->type].name);
        if (row.weight)
            nt_own_rows_add(&pass->rows, &self->rows, row, pass->header.pid);
    }
    *rows = nt_own_rows_finish(&self->rows, name_step, self);
}

static void free_heaps(void *state)
{
    heaps *self = state;

    nt_heap_summary_free(&self->growing);
    nt_heap_summary_free(&self->whole);
    nt_own_rows_free(&self->rows);
}

const nt_collector nt_heap_collector = {
    .size = sizeof(heaps),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(HEAP) | NT_KIND(LIVE_TYPE) | NT_KIND(HEAP_STEP),
    .add = add,
    .close = close_heaps,
    .free = free_heaps,
};
