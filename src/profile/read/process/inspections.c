/* The collector of a window's last whole inspection. It joins the parts, and does not read them. */
#include "../collector.h"
#include "ntrace/nettrace/own_events.h"

typedef struct {
    nt_pass *pass;
    nt_buf growing, whole, texts;
    uint32_t next_part;
    uint64_t time; /* of the whole one */
} inspections;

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
        nt_buf_free(&self->whole);
        self->whole = self->growing;
        self->growing = (nt_buf){0};
        self->next_part = 0;
        self->time = time;
    }
}

static void close_inspections(void *state, nt_batch *rows)
{
    inspections *self = state;

    (void)rows;
    if (self->whole.length)
        self->pass->analysis->inspection =
            (nt_stored_inspection){nt_buf_detach(&self->whole), self->time};
}

static void free_inspections(void *state)
{
    inspections *self = state;

    nt_buf_free(&self->growing);
    nt_buf_free(&self->whole);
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
