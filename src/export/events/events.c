/*
 * A trace is in time order only within each thread, but it says now and then that nothing older is
 * to come. Lines wait in a heap until then, or until they outgrow the budget.
 */
#include "ntrace/export/events.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/catalog.h"

#include "event_json.h"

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
        state->head = nt_event_json_head(type, l->filter->with_pid ? l->header.pid : 0);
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
    nt_event_json(&l->text, event, time, head, l->filter->stacks ? &l->addresses : NULL);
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
