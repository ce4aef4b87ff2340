/*
 * A trace is in time order only within each thread, but it says now and then that nothing older is
 * to come. Lines wait in a heap until then, or until they outgrow the budget.
 */
#include "ntrace/export/events.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/export/json.h"
#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/profile/address_names.h"

/* One event as a line of JSON. Its keys are a promise: add to them, and change none. */

/* What all events of a type share. The caller frees it. A pid of 0 is left out. */
static char *event_json_head(const nt_event_type *type, uint32_t pid)
{
    nt_buf head = {0};

    if (pid)
        nt_buf_printf(&head, ",\"pid\":%" PRIu32, pid);
    nt_buf_puts(&head, ",\"provider\":");
    nt_json_string(&head, type->provider);
    nt_buf_puts(&head, ",\"event\":");
    nt_json_string(&head, type->display_name);
    nt_buf_printf(&head, ",\"id\":%" PRIu32 ",\"thread\":", type->id);
    return nt_buf_detach(&head);
}

static void separate(nt_buf *out)
{
    char last = out->data[out->length - 1];

    if (last != '{' && last != '[')
        nt_buf_putc(out, ',');
}

static void add_hex(nt_buf *out, uint64_t value, size_t digits)
{
    char *text = nt_buf_reserve(out, digits);

    for (size_t i = digits; i--; value >>= 4)
        text[i] = "0123456789abcdef"[value & 15];
    nt_buf_resize(out, out->length + digits);
}

/* As text, because most readers of JSON round a number of more than 53 bits. */
static void add_address(nt_buf *out, uint64_t address)
{
    size_t digits = 1;

    while (digits < 16 && address >> 4 * digits)
        digits++;
    nt_buf_puts(out, "\"0x");
    add_hex(out, address, digits);
    nt_buf_putc(out, '"');
}

static void add_value(void *context, const nt_value *value)
{
    nt_buf *out = context;

    if (value->kind == NT_VALUE_STRUCT_END || value->kind == NT_VALUE_ARRAY_END) {
        nt_buf_putc(out, value->kind == NT_VALUE_STRUCT_END ? '}' : ']');
        return;
    }
    separate(out);
    if (value->name) {
        nt_json_string(out, value->name);
        nt_buf_putc(out, ':');
    }
    if (value->kind == NT_VALUE_STRUCT || value->kind == NT_VALUE_ARRAY)
        nt_buf_putc(out, value->kind == NT_VALUE_STRUCT ? '{' : '[');
    else if (value->kind == NT_VALUE_TEXT)
        nt_json_string(out, value->text);
    else if (value->kind == NT_VALUE_UNSIGNED)
        nt_json_number(out, value->natural);
    else if (value->kind == NT_VALUE_ADDRESS)
        add_address(out, value->natural);
    else if (value->kind == NT_VALUE_REAL && isnan(value->real))
        nt_buf_puts(out, "\"NaN\"");
    else if (value->kind == NT_VALUE_REAL && isinf(value->real))
        nt_buf_puts(out, value->real < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    else
        nt_buf_add_value(out, value);
}

static void add_payload(nt_buf *out, const nt_event *event)
{
    bool understood;
    size_t start;

    nt_buf_puts(out, ",\"payload\":{");
    start = out->length;
    understood = nt_payload_walk(event, add_value, out);
    if (!understood) {
        nt_buf_resize(out, start);
        nt_payload_walk_sound(event, add_value, out);
    }
    nt_buf_putc(out, '}');
    if (understood || !event->payload_size)
        return;
    nt_buf_puts(out, ",\"raw\":\"");
    for (size_t i = 0; i < event->payload_size; i++)
        add_hex(out, event->payload[i], 2);
    nt_buf_putc(out, '"');
}

static void add_activity(nt_buf *out, const char *key, const uint8_t guid[16])
{
    static const uint8_t none[16] = {0};
    static const uint8_t order[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};

    if (memcmp(guid, none, sizeof(none)) == 0)
        return;
    nt_buf_puts(out, key);
    for (size_t i = 0; i < sizeof(order); i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            nt_buf_putc(out, '-');
        add_hex(out, guid[order[i]], 2);
    }
    nt_buf_putc(out, '"');
}

static void add_stack(nt_buf *out, const nt_event *event, nt_address_names *names)
{
    nt_buf_puts(out, ",\"stack\":[");
    for (size_t i = 0; i < event->stack->depth; i++) {
        uint32_t frame = nt_frame_at(names, event->stack->frames[i], event->timestamp);

        separate(out);
        nt_json_string(out, nt_function_of(names->frames, frame)->name);
    }
    if (event->stack->depth == NT_RUNTIME_DEPTH &&
        event->capture_thread != NT_OUTSIDE_ROUNDS_THREAD)
        nt_buf_puts(out, ",\"" NT_CUT_STACK "\"");
    nt_buf_putc(out, ']');
}

static bool is_interrupted(const nt_event *event)
{
    nt_event_kind kind = event->type->kind;

    return kind == NT_EVENT_CPU_SAMPLE || (kind == NT_EVENT_SAMPLE && nt_sample_is_managed(event));
}

/* One for each frame of the stack, unless none is known. */
static void add_lines(nt_buf *out, const nt_event *event, nt_address_names *names)
{
    size_t before = out->length;
    bool was_interrupted = is_interrupted(event);
    bool has_any = false;

    nt_buf_puts(out, ",\"lines\":[");
    for (size_t i = 0; i < event->stack->depth; i++) {
        uint32_t frame =
            nt_line_frame_at(names, event->stack->frames[i], event->timestamp, was_interrupted);
        char *place = nt_frame_place(&names->frames->items[frame]);

        separate(out);
        if (place)
            nt_json_string(out, place);
        else
            nt_buf_puts(out, "null");
        was_interrupted &= nt_function_of(names->frames, frame)->code == NT_CODE_KERNEL;
        has_any |= place != NULL;
        free(place);
    }
    nt_buf_putc(out, ']');
    if (!has_any)
        nt_buf_resize(out, before);
}

/* Leaves out the last of the frames, which the stack has itself. */
static void add_inlined_calls(nt_buf *out, const nt_frames *frames, size_t index, nt_calls calls)
{
    for (size_t i = 0; i + 1 < calls.depth; i++) {
        char *place = nt_frame_place(&frames->items[calls.frames[i]]);

        separate(out);
        nt_buf_printf(out, "{\"frame\":%zu,\"name\":", index);
        nt_json_string(out, nt_function_of(frames, calls.frames[i])->name);
        nt_buf_puts(out, place ? ",\"line\":" : ",\"line\":null");
        if (place)
            nt_json_string(out, place);
        nt_buf_putc(out, '}');
        free(place);
    }
}

/* The calls that were inlined into the frames of the stack, unless none is known. */
static void add_inlined(nt_buf *out, const nt_event *event, nt_address_names *names)
{
    size_t before = out->length;
    bool was_interrupted = is_interrupted(event);

    nt_buf_puts(out, ",\"inlined\":[");
    for (size_t i = 0; i < event->stack->depth; i++) {
        uint64_t address = event->stack->frames[i];
        nt_inlined_frames room;
        size_t depth =
            nt_inlined_frames_at(names, address, event->timestamp, was_interrupted, true, room);

        add_inlined_calls(out, names->frames, i, (nt_calls){room, depth});
        if (was_interrupted) {
            uint32_t frame = nt_frame_at(names, address, event->timestamp);

            was_interrupted = nt_function_of(names->frames, frame)->code == NT_CODE_KERNEL;
        }
    }
    if (out->data[out->length - 1] == '[')
        nt_buf_resize(out, before);
    else
        nt_buf_putc(out, ']');
}

/* With `names`, it has the event's stack too. */
static void event_json(nt_buf *out, const nt_event *event, uint64_t time, const char *head,
                       nt_address_names *names)
{
    nt_buf_puts(out, "{\"time_s\":");
    nt_json_fixed(out, time, 9);
    if (event->pid)
        nt_buf_printf(out, ",\"pid\":%" PRIu32, event->pid);
    nt_buf_puts(out, head);
    nt_json_number(out, event->thread);
    add_activity(out, ",\"activity\":\"", event->activity);
    add_activity(out, ",\"related_activity\":\"", event->related_activity);
    add_payload(out, event);
    if (names && event->stack)
        add_stack(out, event, names);
    if (names && event->stack && nt_address_names_have_lines(names))
        add_lines(out, event, names);
    if (names && event->stack)
        add_inlined(out, event, names);
    nt_buf_puts(out, "}\n");
}

#define USUAL_BUDGET ((size_t)(128 * NT_MB))

/* A mark is put in by the recorder, which may be a little behind the runtime. */
#define GRACE (200 * NT_MILLISECOND)

typedef struct {
    uint64_t time, arrival;
    char *text;
} line;

typedef struct {
    bool seen;
    char *head; /* NULL if the filter refuses the type */
} type_state;

typedef struct {
    const nt_query *query;
    const nt_event_filter *filter;
    nt_sink *sink;
    nt_event_listing *listing;
    nt_trace_header header;
    nt_frames frames;
    nt_address_names addresses;
    unsigned pass;
    type_state *types;
    size_t type_count, type_capacity;
    nt_pool providers, names;
    line *heap;
    size_t count, capacity, bytes;
    uint64_t arrivals, judged, settled, last_written;
    nt_buf text;
} lister;

static bool precedes(const line *a, const line *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void push(lister *l, line item)
{
    size_t at = l->count++;

    NT_GROW(l->heap, l->count, l->capacity);
    for (; at && precedes(&item, &l->heap[(at - 1) / 2]); at = (at - 1) / 2)
        l->heap[at] = l->heap[(at - 1) / 2];
    l->heap[at] = item;
}

static line pop(lister *l)
{
    line first = l->heap[0], last = l->heap[--l->count];
    size_t at = 0;

    for (size_t child = 1; child < l->count; at = child, child = 2 * at + 1) {
        child += child + 1 < l->count && precedes(&l->heap[child + 1], &l->heap[child]);
        if (!precedes(&l->heap[child], &last))
            break;
        l->heap[at] = l->heap[child];
    }
    l->heap[at] = last;
    l->heap[l->count].text = NULL;
    return first;
}

static size_t cost(size_t length)
{
    return length + 2 * sizeof(line);
}

static void write_until(lister *l, uint64_t time)
{
    size_t budget = l->query->budget ? l->query->budget : USUAL_BUDGET;

    while (l->count && (l->heap[0].time <= time || l->bytes > budget)) {
        line next = pop(l);
        size_t length = strlen(next.text);

        /* A mark that came meanwhile may have moved an edge. */
        if (nt_window_has(&l->listing->window, next.time)) {
            l->listing->written++;
            l->listing->out_of_order += next.time < l->last_written;
            l->last_written = NT_MAX(l->last_written, next.time);
            nt_sink_write(l->sink, next.text, length);
        }
        l->bytes -= cost(length);
        free(next.text);
    }
}

static void note(nt_pool *seen, nt_strings *list, const char *text)
{
    if (nt_intern_text(seen, text) == list->count)
        nt_strings_add(list, text);
}

static bool wants_provider(const nt_strings *providers, const nt_event_type *type)
{
    for (size_t i = 0; i < providers->count; i++)
        if (nt_same_word(providers->items[i], type->provider))
            return true;
    return !providers->count;
}

static bool wants_event(const nt_strings *events, const nt_event_type *type)
{
    for (size_t i = 0; i < events->count; i++) {
        nt_error not_a_number;
        uint64_t id;

        if (nt_event_is_named(type, events->items[i]) ||
            (!nt_parse_number(events->items[i], UINT32_MAX, &id, &not_a_number) && id == type->id))
            return true;
    }
    return !events->count;
}

static const char *head_for(lister *l, const nt_event_type *type)
{
    type_state *state;

    while (l->type_count <= type->index)
        NT_APPEND(l->types, l->type_count, l->type_capacity, (type_state){0});
    state = &l->types[type->index];
    if (state->seen)
        return state->head;
    state->seen = true;
    note(&l->providers, &l->listing->providers, type->provider);
    if (!wants_provider(l->filter->providers, type))
        return NULL;
    note(&l->names, &l->listing->names, type->display_name);
    if (wants_event(l->filter->events, type))
        state->head = event_json_head(type, l->filter->with_pid ? l->header.pid : 0);
    return state->head;
}

static void note_time(lister *l, const nt_event *event, uint64_t time)
{
    if (event->type->kind == NT_EVENT_MARK && l->pass == 1)
        nt_window_add_mark(&l->listing->window, event, time, l->judged);
    l->judged = NT_MAX(l->judged, time);
}

static void on_event(void *context, const nt_event *event)
{
    lister *l = context;
    uint64_t time = nt_event_time(&l->header, event);
    const char *head = head_for(l, event->type);

    note_time(l, event, time);
    if (event->sorted)
        l->settled = NT_MAX(l->settled, time);
    if (!head || !nt_window_has(&l->listing->window, time))
        return;
    nt_buf_resize(&l->text, 0);
    event_json(&l->text, event, time, head, l->filter->stacks ? &l->addresses : NULL);
    push(l, (line){time, l->arrivals++, nt_strndup(l->text.data, l->text.length)});
    l->bytes += cost(l->text.length);
    write_until(l, l->settled - NT_MIN(l->settled, GRACE));
}

static void on_sequence_point(void *context, uint64_t timestamp)
{
    lister *l = context;

    l->settled = NT_MAX(l->settled, nt_trace_time(&l->header, timestamp));
}

/* The pass before the real one, for names and marks. */
static void on_survey_event(void *context, const nt_event *event)
{
    lister *l = context;

    note_time(l, event, nt_event_time(&l->header, event));
    if (l->filter->stacks && nt_methods_want(event))
        nt_methods_add(l->addresses.methods, event);
}

static void on_header(void *context, const nt_trace_header *header)
{
    ((lister *)context)->header = *header;
}

static bool on_block(void *context, const nt_block *block)
{
    (void)block;
    return !((lister *)context)->sink->failure;
}

static int read_pass(lister *l, bool survey, nt_reading *reading, nt_error *error)
{
    nt_read_options options = {
        .consumer = {.event = survey ? on_survey_event : on_event,
                     .sequence_point = survey ? NULL : on_sequence_point,
                     .context = l,
                     .keep_stacks = !survey && l->filter->stacks},
        .header = on_header,
        .block = on_block,
        .pass = l->pass + 1,
        .will_repeat = survey,
        .earlier = l->pass ? &l->listing->reading : NULL,
    };

    l->pass++;
    if (nt_query_read(l->query, options, reading, error))
        return -1;
    if (l->pass > 1 || l->sink->failure)
        return 0;
    if (survey && !reading->can_repeat)
        return nt_fail(error, NT_E_IO,
                       "%s must be read twice, and TMPDIR has no room for a copy of it",
                       nt_query_name(l->query));
    return nt_window_close(&l->listing->window, l->header.start_time, l->judged, survey, error);
}

static bool is_plain(const nt_edge *edge)
{
    return !edge->label && !edge->clock;
}

static int list(lister *l, nt_error *error)
{
    nt_window *window = &l->listing->window;
    nt_reading again = {0};
    bool surveys;
    int result;

    if (nt_window_open(window, l->query->from, l->query->to, error))
        return -1;
    surveys = l->filter->stacks || !is_plain(&window->from_edge) || !is_plain(&window->to_edge);
    result = read_pass(l, surveys, &l->listing->reading, error);
    if (!result && surveys) {
        nt_methods_index(l->addresses.methods);
        result = read_pass(l, false, &again, error);
    }
    if (!result)
        write_until(l, NT_NEVER);
    nt_reading_free(&again);
    return result;
}

int nt_list_events(const nt_query *query, const nt_event_filter *filter, nt_sink *sink,
                   nt_event_listing *listing, nt_error *error)
{
    lister l = {query, filter, sink, listing, .addresses = {&l.frames, nt_methods_new()}};
    int result;

    *listing = (nt_event_listing){0};
    result = list(&l, error);
    for (size_t i = 0; i < l.count; i++)
        free(l.heap[i].text);
    for (size_t i = 0; i < l.type_count; i++)
        free(l.types[i].head);
    free(l.heap);
    free(l.types);
    nt_pool_free(&l.providers);
    nt_pool_free(&l.names);
    nt_address_names_free(&l.addresses);
    nt_frames_free(&l.frames);
    nt_buf_free(&l.text);
    return result;
}

void nt_event_listing_free(nt_event_listing *listing)
{
    nt_reading_free(&listing->reading);
    nt_window_free(&listing->window);
    nt_strings_free(&listing->providers);
    nt_strings_free(&listing->names);
}
