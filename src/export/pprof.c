/*
 * Go's pprof: a gzipped perftools.profiles.Profile. Protocol buffers take fields in any order, so
 * the samples are streamed and the tables that they refer to come last. Frame N is both location
 * and function N + 1.
 */
#include "ntrace/export/convert.h"

#include <string.h>

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME };

/* The first strings of the table. The names of the frames follow. */
enum { EMPTY, SAMPLES, COUNT, THREAD, STATE, WAITING, RUNNING, FIRST_NAME };
/* clang-format on */

static const char *const words[FIRST_NAME] = {"",      "samples", "count",  "thread",
                                              "state", "waiting", "running"};

typedef struct {
    nt_buf message, part;
} pprof;

static void add_number(nt_buf *out, unsigned field, uint64_t value)
{
    nt_buf_var(out, field << 3);
    nt_buf_var(out, value);
}

static void add_bytes(nt_buf *out, unsigned field, const char *bytes, size_t length)
{
    nt_buf_var(out, field << 3 | 2);
    nt_buf_var(out, length);
    nt_buf_add(out, bytes, length);
}

/* Leaves `message` empty, for the next one. */
static void add_message(nt_buf *out, unsigned field, nt_buf *message)
{
    add_bytes(out, field, message->data, message->length);
    nt_buf_resize(message, 0);
}

static void add_label(pprof *p, unsigned key, unsigned field, uint64_t value)
{
    add_number(&p->part, LABEL_KEY, key);
    add_number(&p->part, field, value);
    add_message(&p->message, SAMPLE_LABEL, &p->part);
}

static void begin(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    pprof *p = state;
    const nt_window *window = &analysis->window;
    uint64_t start = (uint64_t)analysis->reading.tally.header.start_time * 1000000;

    nt_sink_gzip(sink);
    add_number(&p->message, TYPE_NAME, SAMPLES);
    add_number(&p->message, TYPE_UNIT, COUNT);
    add_message(&sink->buf, PROFILE_SAMPLE_TYPE, &p->message);
    /* Without this, pprof looks for a binary to take names from. */
    add_number(&p->message, MAPPING_ID, 1);
    add_number(&p->message, MAPPING_HAS_FUNCTIONS, 1);
    add_message(&sink->buf, PROFILE_MAPPING, &p->message);
    add_number(&sink->buf, PROFILE_TIME, start + window->from);
    add_number(&sink->buf, PROFILE_DURATION, window->to - window->from);
}

static void add_batch(void *state, const nt_analysis *analysis, const nt_batch *batch,
                      nt_sink *sink)
{
    pprof *p = state;

    for (size_t i = 0; i < batch->count && nt_sink_drain(sink); i++) {
        const nt_run *run = &batch->runs[i];
        nt_calls calls = nt_calls_in(batch->stacks, run->stack);

        for (size_t call = 0; call < calls.depth; call++)
            nt_buf_var(&p->part, calls.frames[call] + 1);
        add_message(&p->message, SAMPLE_LOCATIONS, &p->part);
        add_number(&p->message, SAMPLE_VALUE, run->samples);
        add_label(p, THREAD, LABEL_NUMBER, analysis->samples.threads[run->thread].id);
        add_label(p, STATE, LABEL_TEXT, run->running ? RUNNING : WAITING);
        add_message(&sink->buf, PROFILE_SAMPLE, &p->message);
    }
}

static void end(void *state, const nt_analysis *analysis, nt_sink *sink)
{
    pprof *p = state;

    for (size_t i = 0; i < NT_COUNT(words); i++)
        add_bytes(&sink->buf, PROFILE_STRING, words[i], strlen(words[i]));
    for (size_t i = 0; i < analysis->frames.count && nt_sink_drain(sink); i++) {
        const char *name = analysis->frames.items[i].name;

        add_bytes(&sink->buf, PROFILE_STRING, name, strlen(name));
        add_number(&p->message, FUNCTION_ID, i + 1);
        add_number(&p->message, FUNCTION_NAME, FIRST_NAME + i);
        add_message(&sink->buf, PROFILE_FUNCTION, &p->message);
        add_number(&p->message, LOCATION_ID, i + 1);
        add_number(&p->message, LOCATION_MAPPING, 1);
        add_number(&p->part, LINE_FUNCTION, i + 1);
        add_message(&p->message, LOCATION_LINE, &p->part);
        add_message(&sink->buf, PROFILE_LOCATION, &p->message);
    }
}

static void release(void *state)
{
    pprof *p = state;

    nt_buf_free(&p->message);
    nt_buf_free(&p->part);
}

const nt_exporter nt_pprof_exporter = {
    NT_DETAIL_TOTALS, sizeof(pprof), begin, add_batch, end, release,
};
