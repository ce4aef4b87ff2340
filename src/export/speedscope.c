/*
 * speedscope's own format, with a "sampled" profile for each thread. The format wants a thread's
 * samples in one piece, so they wait in memory. When there are too many, more than the viewer could
 * load at once, each thread is written in several parts.
 */
#include "ntrace/export/convert.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/export/describe.h"
#include "ntrace/export/json.h"

typedef struct {
    nt_buf samples, weights;
    size_t last_at; /* where the last sample starts; its weight is still open */
    uint64_t start, since, end;
    uint64_t running;
    unsigned parts;
} track;

typedef struct {
    track *tracks;
    size_t count, capacity;
    size_t waiting; /* bytes */
    size_t profiles, busiest;
    uint64_t most_running;
} speedscope;

static void add_weight(track *t, uint64_t end)
{
    nt_json_fixed(&t->weights, end - t->since, 6);
    nt_buf_putc(&t->weights, ',');
    t->since = end;
}

/* Neighbours that differed only in their addresses or their state become one. */
static void add_sample(track *t, nt_calls calls, uint64_t start)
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
        add_weight(t, start);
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

static void write_track(speedscope *s, track *t, uint64_t id, bool last, nt_sink *sink)
{
    nt_buf *out = &sink->buf;

    if (t->running > s->most_running) {
        s->most_running = t->running;
        s->busiest = s->profiles;
    }
    add_weight(t, t->end);
    nt_buf_printf(out, "%s\n{\"type\":\"sampled\",\"name\":\"Thread (%" PRIu64 ")",
                  s->profiles++ ? "," : "", id);
    if (t->parts || !last)
        nt_buf_printf(out, ", part %u", t->parts + 1);
    nt_buf_puts(out, "\",\"unit\":\"milliseconds\",\"startValue\":");
    nt_json_fixed(out, t->start, 6);
    nt_buf_puts(out, ",\"endValue\":");
    nt_json_fixed(out, t->end, 6);
    write_list(sink, "samples", &t->samples);
    write_list(sink, "weights", &t->weights);
    nt_buf_putc(out, '}');
    *t = (track){.parts = t->parts + 1};
}

static void write_tracks(speedscope *s, const nt_analysis *analysis, bool last, nt_sink *sink)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->tracks[i].samples.length)
            write_track(s, &s->tracks[i], analysis->samples.threads[i].id, last, sink);
    s->waiting = 0;
}

static void begin(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    char *name = nt_describe_program(analysis);

    (void)state;
    nt_buf_puts(&sink->buf, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                            "\"exporter\":\"ntrace@" NT_VERSION "\",\"name\":");
    nt_json_string(&sink->buf, name);
    nt_buf_puts(&sink->buf, ",\"profiles\":[");
    free(name);
}

static void add_batch(void *state, const nt_analysis *analysis, const nt_batch *batch,
                      nt_sink *sink)
{
    speedscope *s = state;

    NT_GROW(s->tracks, analysis->samples.thread_count, s->capacity);
    while (s->count < analysis->samples.thread_count)
        s->tracks[s->count++] = (track){0};
    for (const nt_run *run = batch->runs; run < batch->runs + batch->count; run++) {
        track *t = &s->tracks[run->thread];
        size_t before;

        if (s->waiting > 2 * analysis->samples.settings.budget)
            write_tracks(s, analysis, false, sink);
        before = t->samples.length + t->weights.length;
        if (before && run->start > t->end)
            add_sample(t, (nt_calls){0}, t->end);
        add_sample(t, nt_calls_in(batch->stacks, run->stack), run->start);
        t->end = run->end;
        t->running += run->running ? run->samples : 0;
        s->waiting += t->samples.length + t->weights.length - before;
    }
}

static void end(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    speedscope *s = state;

    write_tracks(s, analysis, true, sink);
    nt_buf_printf(&sink->buf, "],\n\"activeProfileIndex\":%zu,\"shared\":{\"frames\":[",
                  s->busiest);
    for (size_t i = 0; i < analysis->frames.count && nt_sink_drain(sink); i++) {
        nt_buf_puts(&sink->buf, i ? ",\n{\"name\":" : "\n{\"name\":");
        nt_json_string(&sink->buf, analysis->frames.items[i].name);
        nt_buf_putc(&sink->buf, '}');
    }
    nt_buf_puts(&sink->buf, "]}}\n");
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
