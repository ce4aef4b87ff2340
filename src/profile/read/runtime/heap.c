/* The collector of the last heap snapshot in the window. It makes the rows of the metric `heap`. */
#include "../collector.h"

typedef struct {
    nt_pass *pass;
    nt_heap_summary growing, whole;
    uint64_t time;
    nt_own_rows rows;
    struct {
        uint32_t type, field;
    } * frames; /* by step */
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

static void add_frames(heaps *self, const nt_heap_summary *heap)
{
    nt_frames *frames = &self->pass->profile->frames;

    self->frames = nt_alloc(heap->step_count, sizeof(*self->frames));
    for (size_t i = 0; i < heap->step_count; i++) {
        const nt_live_type *type = &heap->types[heap->steps[i].type];
        char *field = nt_format(".%s", heap->steps[i].field);

        self->frames[i].type = nt_frame_add(
            frames, &(nt_function){type->name, type->label, "", nt_origin_of_live_type(type)});
        self->frames[i].field = field[1] ? nt_frame_placeholder(frames, field) : NT_NO_FRAME;
        free(field);
    }
}

/* A path is a stack, in which a field is a frame of its own, such as ".Changed". */
static nt_calls name_step(void *state, uint32_t step)
{
    heaps *self = state;
    const nt_heap_summary *heap = &self->pass->analysis->heap;
    size_t depth = 0;

    if (!self->frames)
        add_frames(self, heap);
    do {
        self->room[depth++] = self->frames[step].type;
        if (self->frames[step].field != NT_NO_FRAME)
            self->room[depth++] = self->frames[step].field;
        step = heap->steps[step].parent;
    } while (step);
    return (nt_calls){self->room, depth};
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
    free(self->frames);
}

const nt_collector nt_heap_collector = {
    .size = sizeof(heaps),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(HEAP) | NT_KIND(LIVE_TYPE) | NT_KIND(HEAP_STEP),
    .add = add,
    .close = close_heaps,
    .free = free_heaps,
};
