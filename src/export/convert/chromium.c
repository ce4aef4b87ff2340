/*
 * The Trace Event Format of chrome://tracing and Perfetto: a "B" and an "E" event for each call, as
 * dotnet-trace writes them, and an instant event for each mark.
 */
#include "ntrace/export/convert.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/json.h"

typedef struct {
    uint32_t pid;
    uint64_t thread;
    uint32_t *open; /* the frames that have begun and not ended, outermost first */
    size_t depth, capacity;
    uint64_t end; /* of its last row */
} track;

typedef struct {
    track *tracks; /* by thread */
    size_t count, capacity;
    nt_strings heads; /* by frame: the text of an event, up to its phase */
    nt_buf tail;      /* the phase, and the text that follows it */
} chromium;

static void add_heads(chromium *c, const nt_frames *frames)
{
    while (c->heads.count < frames->count) {
        const nt_function *function = nt_function_of(frames, (uint32_t)c->heads.count);
        char *name = nt_format(
            "%s%s", function->name + (*function->module ? strlen(function->module) + 1 : 0),
            frames->items[c->heads.count].is_inlined ? NT_INLINED : "");
        nt_buf head = {0};

        nt_buf_puts(&head, ",\n{\"name\":");
        nt_json_string(&head, name);
        free(name);
        nt_buf_puts(&head, ",\"cat\":");
        nt_json_string(&head, function->module);
        nt_buf_puts(&head, ",\"ph\":\"");
        nt_strings_adopt(&c->heads, nt_buf_detach(&head));
    }
}

static void set_tail(chromium *c, const track *t, uint64_t time)
{
    nt_buf_resize(&c->tail, 0);
    nt_buf_puts(&c->tail, "?\",\"ts\":");
    nt_json_fixed(&c->tail, time, 3);
    nt_buf_puts(&c->tail, ",\"pid\":");
    nt_json_number(&c->tail, t->pid);
    nt_buf_puts(&c->tail, ",\"tid\":");
    nt_json_number(&c->tail, t->thread);
    nt_buf_putc(&c->tail, '}');
}

static void add_event(chromium *c, uint32_t frame, char phase, nt_buf *out)
{
    c->tail.data[0] = phase;
    nt_buf_puts(out, c->heads.items[frame]);
    nt_buf_add(out, c->tail.data, c->tail.length);
}

/* Ends and begins the calls that make `calls` the thread's stack from `time` on. */
static void move_to(chromium *c, track *t, nt_calls calls, uint64_t time, nt_buf *out)
{
    size_t shared = 0;

    while (shared < NT_MIN(t->depth, calls.depth) &&
           t->open[shared] == calls.frames[calls.depth - 1 - shared])
        shared++;
    if (shared == NT_MAX(t->depth, calls.depth))
        return;
    set_tail(c, t, time);
    while (t->depth > shared)
        add_event(c, t->open[--t->depth], 'E', out);
    NT_GROW(t->open, calls.depth, t->capacity);
    for (; t->depth < calls.depth; t->depth++) {
        t->open[t->depth] = calls.frames[calls.depth - 1 - t->depth];
        add_event(c, t->open[t->depth], 'B', out);
    }
}

static void add_name(const char *kind, const track *t, const char *name, nt_buf *out)
{
    nt_buf_printf(out, "{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu64,
                  kind, t->pid, t->thread);
    nt_buf_puts(out, ",\"args\":{\"name\":");
    nt_json_string(out, name);
    nt_buf_puts(out, "}}");
}

static void begin(void *state, const nt_conversion *conversion)
{
    chromium *c = state;
    const nt_profile *profile = conversion->profile;
    const nt_window *window = &profile->window;
    nt_buf *out = &conversion->sink->buf;

    nt_buf_puts(out, "{\"otherData\":{\"exporter\":\"ntrace@" NT_VERSION "\"},"
                     "\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    for (size_t i = 0; i < profile->process_count; i++) {
        nt_buf_puts(out, i ? ",\n" : "\n");
        add_name("process", &(track){profile->processes[i].pid}, profile->processes[i].name, out);
    }
    for (size_t i = 0; i < window->mark_count && nt_sink_drain(conversion->sink); i++) {
        if (!nt_window_has(window, window->marks[i].time))
            continue;
        nt_buf_puts(out, ",\n{\"name\":");
        nt_json_string(out, window->marks[i].label);
        nt_buf_puts(out, ",\"cat\":\"mark\",\"s\":\"g\",\"ph\":\"i");
        set_tail(c, &(track){profile->processes[0].pid}, window->marks[i].time);
        nt_buf_puts(out, c->tail.data + 1);
    }
}

/*
 * A row lasts as long as its weight, and never overlaps the one before. CPU samples come at
 * slightly uneven times, and a gap that is only that would cut every call in two, so it is closed.
 */
static void add_row(chromium *c, const nt_row *row, nt_calls calls, nt_buf *out)
{
    track *t = &c->tracks[row->thread];
    uint64_t slack = row->metric == NT_METRIC_WALL || !t->depth ? 0 : row->weight / 2;
    uint64_t start = row->start > t->end + slack ? row->start : t->end;

    if (start > t->end)
        move_to(c, t, (nt_calls){0}, t->end, out);
    move_to(c, t, calls, start, out);
    t->end = start + row->weight;
}

static void add_batch(void *state, const nt_conversion *conversion, const nt_batch *batch)
{
    chromium *c = state;
    const nt_profile *profile = conversion->profile;

    add_heads(c, &profile->frames);
    NT_GROW(c->tracks, profile->thread_count, c->capacity);
    for (; c->count < profile->thread_count; c->count++)
        c->tracks[c->count] =
            (track){nt_process_of(profile, (uint32_t)c->count)->pid, profile->threads[c->count].id};
    for (size_t i = 0; i < batch->count && nt_sink_drain(conversion->sink); i++) {
        const nt_row *row = &batch->rows[i];

        if (nt_row_has(row, conversion->metric))
            add_row(c, row, nt_calls_in(batch->stacks, row->stack), &conversion->sink->buf);
    }
}

static void end(void *state, const nt_conversion *conversion)
{
    chromium *c = state;
    nt_buf *out = &conversion->sink->buf;

    for (size_t i = 0; i < c->count && nt_sink_drain(conversion->sink); i++) {
        track *t = &c->tracks[i];
        char *name;

        if (!t->end && conversion->metric == NT_METRIC_CPU)
            continue;
        name = nt_describe_track(&conversion->profile->threads[i], conversion->metric);
        move_to(c, t, (nt_calls){0}, t->end, out);
        nt_buf_puts(out, ",\n");
        add_name("thread", t, name, out);
        free(name);
    }
    nt_buf_puts(out, "\n]}\n");
}

static void release(void *state)
{
    chromium *c = state;

    for (size_t i = 0; i < c->count; i++)
        free(c->tracks[i].open);
    free(c->tracks);
    nt_strings_free(&c->heads);
    nt_buf_free(&c->tail);
}

const nt_exporter nt_chromium_exporter = {
    NT_DETAIL_ORDER, sizeof(chromium), begin, add_batch, end, release,
};
