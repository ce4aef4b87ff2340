/* The collector of a window's inspections. It joins their parts, and does not read them. */
#include "../collector.h"
#include "ntrace/nettrace/own_events.h"

/* Beyond either, each inspection takes the place of the one before it. */
#define MOST_BYTES (4 * NT_LARGEST_INSPECTION)
#define MOST_KEPT 100

typedef struct {
    nt_pass *pass;
    nt_buf growing, texts;
    uint32_t next_part;
    nt_stored_inspection kept[MOST_KEPT];
    size_t count, bytes;
} inspections;

static void keep(inspections *self, uint64_t time)
{
    if (self->count == MOST_KEPT || self->bytes > MOST_BYTES)
        free(self->kept[--self->count].json);
    else
        self->bytes += self->growing.length;
    self->kept[self->count++] = (nt_stored_inspection){nt_buf_detach(&self->growing), time};
}

static void add(void *state, const nt_event *event, uint64_t time)
{
    inspections *self = state;
    nt_inspection_part part = nt_read_own_event(event, &self->texts).inspection_part;

    if (!part.number) {
        nt_buf_resize(&self->growing, 0);
    } else if (part.number != self->next_part) {
        self->next_part = 0;
        return;
    }
    nt_buf_puts(&self->growing, part.json);
    self->next_part = part.number + 1;
    if (self->growing.length > NT_LARGEST_INSPECTION) {
        self->next_part = 0;
    } else if (part.is_last) {
        keep(self, time);
        self->next_part = 0;
    }
}

static void close_inspections(void *state, nt_batch *rows)
{
    inspections *self = state;
    nt_analysis *analysis = self->pass->analysis;

    (void)rows;
    for (size_t i = 0; i < self->count; i++)
        NT_APPEND(analysis->inspections, analysis->inspection_count, analysis->inspection_capacity,
                  self->kept[i]);
    self->count = 0;
}

static void free_inspections(void *state)
{
    inspections *self = state;

    nt_buf_free(&self->growing);
    while (self->count)
        free(self->kept[--self->count].json);
    nt_buf_free(&self->texts);
}

const nt_collector nt_inspections_collector = {
    .size = sizeof(inspections),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(INSPECTION),
    .add = add,
    .close = close_inspections,
    .free = free_inspections,
};
