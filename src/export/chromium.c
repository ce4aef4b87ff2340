/*
 * The Trace Event Format of chrome://tracing and Perfetto: a "B" and an "E" event for each call, as
 * dotnet-trace writes them, and an instant event for each mark.
 */
#include "ntrace/export/convert.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/export/describe.h"
#include "ntrace/export/json.h"

typedef struct {
    uint32_t *open; /* outermost first */
    size_t depth, capacity;
    uint64_t end;
} track;

typedef struct {
    track *tracks;
    size_t count, capacity;
    nt_strings heads; /* by frame: an event up to its phase */
    nt_buf tail;      /* what follows the phase */
    uint32_t pid;
} chromium;

static void add_heads(chromium *c, const nt_frames *frames)
{
    while (c->heads.count < frames->count) {
        const nt_frame *frame = &frames->items[c->heads.count];
        nt_buf head = {0};

        nt_buf_puts(&head, ",\n{\"name\":");
        nt_json_string(&head, frame->name + (*frame->module ? strlen(frame->module) + 1 : 0));
        nt_buf_puts(&head, ",\"cat\":");
        nt_json_string(&head, frame->module);
        nt_buf_puts(&head, ",\"ph\":\"");
        nt_strings_adopt(&c->heads, nt_buf_detach(&head));
    }
}

static void set_tail(chromium *c, uint64_t thread, uint64_t time)
{
    nt_buf_resize(&c->tail, 0);
    nt_buf_puts(&c->tail, "?\",\"ts\":");
    nt_json_fixed(&c->tail, time, 3);
    nt_buf_puts(&c->tail, ",\"pid\":");
    nt_json_number(&c->tail, c->pid);
    nt_buf_puts(&c->tail, ",\"tid\":");
    nt_json_number(&c->tail, thread);
    nt_buf_putc(&c->tail, '}');
}

static void add_event(chromium *c, uint32_t frame, char phase, nt_buf *out)
{
    c->tail.data[0] = phase;
    nt_buf_puts(out, c->heads.items[frame]);
    nt_buf_add(out, c->tail.data, c->tail.length);
}

/* Ends and begins the calls that make `calls` the thread's stack from `time` on. */
static void move_to(chromium *c, track *t, nt_calls calls, uint64_t thread, uint64_t time,
                    nt_buf *out)
{
    size_t shared = 0;

    while (shared < NT_MIN(t->depth, calls.depth) &&
           t->open[shared] == calls.frames[calls.depth - 1 - shared])
        shared++;
    if (shared == NT_MAX(t->depth, calls.depth))
        return;
    set_tail(c, thread, time);
    while (t->depth > shared)
        add_event(c, t->open[--t->depth], 'E', out);
    NT_GROW(t->open, calls.depth, t->capacity);
    for (; t->depth < calls.depth; t->depth++) {
        t->open[t->depth] = calls.frames[calls.depth - 1 - t->depth];
        add_event(c, t->open[t->depth], 'B', out);
    }
}

static void add_name(chromium *c, const char *kind, uint64_t thread, const char *name, nt_buf *out)
{
    nt_buf_printf(out, "{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu64,
                  kind, c->pid, thread);
    nt_buf_puts(out, ",\"args\":{\"name\":");
    nt_json_string(out, name);
    nt_buf_puts(out, "}}");
}

static void begin(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    chromium *c = state;
    const nt_window *window = &analysis->window;
    char *name = nt_describe_program(analysis);

    c->pid = analysis->reading.tally.header.pid;
    nt_buf_puts(&sink->buf, "{\"otherData\":{\"exporter\":\"ntrace@" NT_VERSION "\"},"
                            "\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n");
    add_name(c, "process", 0, name, &sink->buf);
    free(name);
    for (size_t i = 0; i < window->mark_count && nt_sink_drain(sink); i++) {
        if (!nt_window_has(window, window->marks[i].time))
            continue;
        nt_buf_puts(&sink->buf, ",\n{\"name\":");
        nt_json_string(&sink->buf, window->marks[i].label);
        nt_buf_puts(&sink->buf, ",\"cat\":\"mark\",\"s\":\"g\",\"ph\":\"i");
        set_tail(c, 0, window->marks[i].time);
        nt_buf_puts(&sink->buf, c->tail.data + 1);
    }
}

static void add_batch(void *state, const nt_analysis *analysis, const nt_batch *batch,
                      nt_sink *sink)
{
    chromium *c = state;

    add_heads(c, &analysis->frames);
    NT_GROW(c->tracks, analysis->samples.thread_count, c->capacity);
    while (c->count < analysis->samples.thread_count)
        c->tracks[c->count++] = (track){0};
    for (size_t i = 0; i < batch->count && nt_sink_drain(sink); i++) {
        const nt_run *run = &batch->runs[i];
        track *t = &c->tracks[run->thread];
        uint64_t thread = analysis->samples.threads[run->thread].id;

        if (run->start > t->end)
            move_to(c, t, (nt_calls){0}, thread, t->end, &sink->buf);
        move_to(c, t, nt_calls_in(batch->stacks, run->stack), thread, run->start, &sink->buf);
        t->end = run->end;
    }
}

static void end(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    chromium *c = state;

    for (size_t i = 0; i < c->count && nt_sink_drain(sink); i++) {
        uint64_t thread = analysis->samples.threads[i].id;
        char *name = nt_format("Thread (%" PRIu64 ")", thread);

        move_to(c, &c->tracks[i], (nt_calls){0}, thread, c->tracks[i].end, &sink->buf);
        nt_buf_puts(&sink->buf, ",\n");
        add_name(c, "thread", thread, name, &sink->buf);
        free(name);
    }
    nt_buf_puts(&sink->buf, "\n]}\n");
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
