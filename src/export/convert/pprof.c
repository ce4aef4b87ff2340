/*
 * Go's pprof: a gzipped perftools.profiles.Profile. Protocol buffers take fields in any order, so
 * the samples are streamed and the tables that they refer to come last. Its ids start at 1, so
 * frame N is location N + 1, and likewise for functions. A method with the calls that were inlined
 * into it is one location, from FIRST_GROUP on.
 */
#include "ntrace/export/convert.h"

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

enum {
    LONGEST_ID = 5 /* bytes of LEB128 */
};

#define FIRST_GROUP (UINT32_C(1) << 31)

typedef struct {
    nt_pool strings, groups;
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

/* Adds a field that refers to the table of strings. */
static void add_text(pprof *p, nt_buf *out, unsigned field, const char *text)
{
    add_number(out, field, nt_intern_text(&p->strings, text));
}

static void begin(void *state, const nt_conversion *c)
{
    pprof *p = state;
    const nt_window *window = &c->profile->window;
    uint64_t start = (uint64_t)c->profile->start_time * 1000000;
    nt_buf *out = &c->sink->buf;

    nt_sink_gzip(c->sink);
    nt_intern_text(&p->strings, ""); /* The format wants this one first. */
    add_text(p, &p->message, TYPE_NAME, nt_metrics[c->metric].name);
    add_text(p, &p->message, TYPE_UNIT, nt_unit_name(nt_metrics[c->metric].unit));
    add_message(out, PROFILE_SAMPLE_TYPE, &p->message);
    /* Without this, pprof looks for a binary to take names from. */
    add_number(&p->message, MAPPING_ID, 1);
    add_number(&p->message, MAPPING_HAS_FUNCTIONS, 1);
    add_message(out, PROFILE_MAPPING, &p->message);
    add_number(out, PROFILE_TIME, start + window->from);
    add_number(out, PROFILE_DURATION, window->to - window->from);
}

static void add_labels(pprof *p, const nt_conversion *c, const nt_row *row)
{
    add_text(p, &p->part, LABEL_KEY, "thread");
    add_number(&p->part, LABEL_NUMBER, c->profile->threads[row->thread].id);
    add_message(&p->message, SAMPLE_LABEL, &p->part);
    if (c->profile->threads[row->thread].name) {
        add_text(p, &p->part, LABEL_KEY, "thread_name");
        add_text(p, &p->part, LABEL_TEXT, c->profile->threads[row->thread].name);
        add_message(&p->message, SAMPLE_LABEL, &p->part);
    }
    add_text(p, &p->part, LABEL_KEY, nt_metrics[c->metric].label);
    add_text(p, &p->part, LABEL_TEXT, nt_label_text(c->profile, row->label));
    add_message(&p->message, SAMPLE_LABEL, &p->part);
}

/* Most of a profile is these, so room is made for a whole stack at once. */
static void add_locations(pprof *p, const nt_frames *frames, nt_calls calls)
{
    nt_buf *out = &p->part;
    uint8_t *start = (uint8_t *)nt_buf_reserve(out, calls.depth * LONGEST_ID), *end = start;

    for (size_t call = 0; call < calls.depth; call++) {
        uint32_t id = calls.frames[call] + 1;
        size_t first = call;

        while (call + 1 < calls.depth && frames->items[calls.frames[call]].is_inlined)
            call++;
        if (call > first)
            id = FIRST_GROUP +
                 nt_calls_intern(&p->groups, (nt_calls){calls.frames + first, call - first + 1});
        for (; id >= 0x80; id >>= 7)
            *end++ = (uint8_t)(id | 0x80);
        *end++ = (uint8_t)id;
    }
    nt_buf_resize(out, out->length + (size_t)(end - start));
}

static void add_batch(void *state, const nt_conversion *c, const nt_batch *batch)
{
    pprof *p = state;

    for (size_t i = 0; i < batch->count && nt_sink_drain(c->sink); i++) {
        const nt_row *row = &batch->rows[i];
        nt_calls calls = nt_calls_in(batch->stacks, row->stack);

        if (!nt_row_weight(row, c->metric))
            continue;
        add_locations(p, &c->profile->frames, calls);
        add_message(&p->message, SAMPLE_LOCATIONS, &p->part);
        add_number(&p->message, SAMPLE_VALUE, nt_row_weight(row, c->metric));
        add_labels(p, c, row);
        add_message(&c->sink->buf, PROFILE_SAMPLE, &p->message);
    }
}

static void add_function(pprof *p, const nt_frames *frames, size_t number, const char *file,
                         nt_buf *out)
{
    add_number(&p->message, FUNCTION_ID, number + 1);
    add_text(p, &p->message, FUNCTION_NAME, frames->functions[number].name);
    if (file)
        add_text(p, &p->message, FUNCTION_FILE, file);
    add_message(out, PROFILE_FUNCTION, &p->message);
}

/* The format has no way to say "about here", so it gets only the lines that are certain. */
static void add_location(pprof *p, uint32_t id, const nt_frames *frames, nt_calls calls,
                         const char **files, nt_buf *out)
{
    add_number(&p->message, LOCATION_ID, id);
    add_number(&p->message, LOCATION_MAPPING, 1);
    for (size_t i = 0; i < calls.depth; i++) {
        const nt_frame *frame = &frames->items[calls.frames[i]];
        const nt_source_lines *source = &frame->source;

        add_number(&p->part, LINE_FUNCTION, frame->function + 1);
        if (source->file && source->file == files[frame->function] &&
            source->line == source->last_line && !source->is_approximate)
            add_number(&p->part, LINE_NUMBER, source->line);
        add_message(&p->message, LOCATION_LINE, &p->part);
    }
    add_message(out, PROFILE_LOCATION, &p->message);
}

/* The format keeps a file with its function, so a function gets the first that a frame names. */
static void end(void *state, const nt_conversion *c)
{
    pprof *p = state;
    const nt_frames *frames = &c->profile->frames;
    const char **files = nt_alloc(frames->function_count, sizeof(*files));
    nt_buf *out = &c->sink->buf;

    for (uint32_t i = 0; i < frames->count && nt_sink_drain(c->sink); i++) {
        const nt_frame *frame = &frames->items[i];

        if (!files[frame->function])
            files[frame->function] = frame->source.file;
        add_location(p, i + 1, frames, (nt_calls){&i, 1}, files, out);
    }
    for (uint32_t i = 0; i < p->groups.count && nt_sink_drain(c->sink); i++)
        add_location(p, FIRST_GROUP + i, frames, nt_calls_in(&p->groups, i), files, out);
    for (size_t i = 0; i < frames->function_count && nt_sink_drain(c->sink); i++)
        add_function(p, frames, i, files[i], out);
    free(files);
    for (size_t i = 0; i < p->strings.count && nt_sink_drain(c->sink); i++)
        add_bytes(out, PROFILE_STRING, p->strings.items[i].bytes, p->strings.items[i].length);
}

static void release(void *state)
{
    pprof *p = state;

    nt_pool_free(&p->strings);
    nt_pool_free(&p->groups);
    nt_buf_free(&p->message);
    nt_buf_free(&p->part);
}

const nt_exporter nt_pprof_exporter = {
    NT_DETAIL_TOTALS, sizeof(pprof), begin, add_batch, end, release, .has_lines_and_labels = true,
};
