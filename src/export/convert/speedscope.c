/*
 * speedscope's own format, with a "sampled" profile for each thread. The format wants a thread's
 * samples in one piece, so they wait in memory. When there are too many, more than the viewer could
 * load at once, each thread is written in several parts.
 */
#include "ntrace/export/convert.h"

#include <string.h>

#include "ntrace/export/describe.h"
#include "ntrace/export/json.h"

/*
 * A thread's samples lie end to end on an axis. For wall time that is the trace's clock, with an
 * empty stack for each gap. For another metric it is the sum of the weights so far.
 */
typedef struct {
    nt_buf samples, weights; /* JSON, each item followed by a comma */
    size_t last_at; /* where the last sample's text starts; its weight is not written yet */
    uint64_t start, since, end; /* on the axis: the track's start, and the last sample's two ends */
    uint64_t running;           /* the weight that is not labelled as waiting */
    unsigned parts;             /* that have been written */
} track;

typedef struct {
    track *tracks; /* by thread */
    size_t count, capacity;
    const char *unit;
    unsigned decimals; /* from the metric's unit to the format's */
    size_t held;       /* bytes, in all the tracks */
    size_t profiles, busiest;
    uint64_t most_running;
} speedscope;

static void add_weight(const speedscope *s, track *t, uint64_t end)
{
    nt_json_fixed(&t->weights, end - t->since, s->decimals);
    nt_buf_putc(&t->weights, ',');
    t->since = end;
}

/* Neighbours that differed only in their addresses or their state become one. */
static void add_sample(const speedscope *s, track *t, nt_calls calls, uint64_t start)
{
    size_t at = t->samples.length, length;
    char *text = nt_buf_reserve(&t->samples, calls.depth * 11 + 3), *end = text;

    *end++ = '[';
    for (size_t i = calls.depth; i--;) {
        end = nt_put_number(end, calls.frames[i]);
        *end++ = ',';
    }
    end -= calls.depth != 0;
    *end++ = ']';
    *end++ = ',';
    length = (size_t)(end - text);
    if (at - t->last_at == length && memcmp(text - length, text, length) == 0)
        return;
    if (at)
        add_weight(s, t, start);
    else
        t->start = t->since = start;
    t->last_at = at;
    nt_buf_resize(&t->samples, at + length);
}

static void write_list(nt_sink *sink, const char *key, nt_buf *items)
{
    nt_buf_printf(&sink->buf, ",\"%s\":[", key);
    nt_sink_write(sink, items->data, items->length - 1);
    nt_buf_putc(&sink->buf, ']');
    nt_buf_free(items);
}

static void write_track(speedscope *s, const nt_conversion *c, size_t thread, bool last)
{
    track *t = &s->tracks[thread];
    char *title = nt_describe_track(&c->profile->threads[thread], c->metric);
    char *name =
        t->parts || !last ? nt_format("%s, part %u", title, t->parts + 1) : nt_strdup(title);
    nt_sink *sink = c->sink;
    nt_buf *out = &sink->buf;

    if (t->running > s->most_running) {
        s->most_running = t->running;
        s->busiest = s->profiles;
    }
    add_weight(s, t, t->end);
    nt_buf_printf(out, "%s\n{\"type\":\"sampled\",\"name\":", s->profiles++ ? "," : "");
    nt_json_string(out, name);
    nt_buf_printf(out, ",\"unit\":\"%s\",\"startValue\":", s->unit);
    nt_json_fixed(out, t->start, s->decimals);
    nt_buf_puts(out, ",\"endValue\":");
    nt_json_fixed(out, t->end, s->decimals);
    write_list(sink, "samples", &t->samples);
    write_list(sink, "weights", &t->weights);
    nt_buf_putc(out, '}');
    *t = (track){.parts = t->parts + 1};
    free(title);
    free(name);
}

static void write_tracks(speedscope *s, const nt_conversion *c, bool last)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->tracks[i].samples.length)
            write_track(s, c, i, last);
    s->held = 0;
}

static void begin(void *state, const nt_conversion *c)
{
    static const char *const units[] = {[NT_UNIT_COUNT] = "none",
                                        [NT_UNIT_NANOSECONDS] = "milliseconds",
                                        [NT_UNIT_BYTES] = "bytes"};
    nt_unit unit = nt_metrics[nt_metrics[c->metric].rows].unit;
    speedscope *s = state;
    nt_buf *out = &c->sink->buf;

    s->unit = units[unit];
    s->decimals = unit == NT_UNIT_NANOSECONDS ? 6 : 0;
    nt_buf_puts(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                     "\"exporter\":\"ntrace@" NT_VERSION "\",\"name\":");
    nt_json_string(out, c->profile->processes[0].name);
    nt_buf_puts(out, ",\"profiles\":[");
}

static void add_row(speedscope *s, const nt_conversion *c, const nt_row *row, nt_calls calls)
{
    track *t = &s->tracks[row->thread];
    size_t before = t->samples.length + t->weights.length;
    uint64_t start = row->metric == NT_METRIC_WALL ? row->start : t->end;

    if (before && start > t->end)
        add_sample(s, t, (nt_calls){0}, t->end);
    add_sample(s, t, calls, start);
    t->end = start + row->weight;
    t->running += row->label == NT_LABEL_WAITING ? 0 : nt_row_weight(row, c->metric);
    s->held += t->samples.length + t->weights.length - before;
}

static void add_batch(void *state, const nt_conversion *c, const nt_batch *batch)
{
    speedscope *s = state;

    while (s->count < c->profile->thread_count)
        NT_APPEND(s->tracks, s->count, s->capacity, (track){0});
    for (const nt_row *row = batch->rows; row && row < batch->rows + batch->count; row++) {
        if (!nt_row_has(row, c->metric))
            continue;
        if (s->held > 2 * c->budget)
            write_tracks(s, c, false);
        add_row(s, c, row, nt_calls_in(batch->stacks, row->stack));
    }
}

static void add_frame(nt_buf *out, const nt_frames *frames, uint32_t number)
{
    char *name = nt_format("%s%s", nt_function_of(frames, number)->name,
                           frames->items[number].is_inlined ? NT_INLINED : "");

    nt_buf_puts(out, number ? ",\n{\"name\":" : "\n{\"name\":");
    nt_json_string(out, name);
    nt_buf_putc(out, '}');
    free(name);
}

static void end(void *state, const nt_conversion *c)
{
    speedscope *s = state;
    nt_buf *out = &c->sink->buf;

    write_tracks(s, c, true);
    nt_buf_printf(out, "],\n\"activeProfileIndex\":%zu,\"shared\":{\"frames\":[", s->busiest);
    for (uint32_t i = 0; i < c->profile->frames.count && nt_sink_drain(c->sink); i++)
        add_frame(out, &c->profile->frames, i);
    nt_buf_puts(out, "]}}\n");
}

static void release(void *state)
{
    speedscope *s = state;

    for (size_t i = 0; i < s->count; i++) {
        nt_buf_free(&s->tracks[i].samples);
        nt_buf_free(&s->tracks[i].weights);
    }
    free(s->tracks);
}

const nt_exporter nt_speedscope_exporter = {
    NT_DETAIL_ORDER, sizeof(speedscope), begin, add_batch, end, release,
};
