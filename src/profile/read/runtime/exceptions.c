/*
 * The collector of exceptions, which makes the rows of the metric `exception`. The runtime reports
 * an exception anew at each `throw;` and at each await that passes it on. Here it counts once,
 * where it was first thrown.
 */
#include <string.h>

#include "ntrace/nettrace/payload.h"

#include "../collector.h"

enum {
    LONGEST_TEXT = 2000,  /* UTF-16 units of a name or a message */
    MOST_MESSAGES = 1024, /* after so many kinds, new ones are told apart by their type alone */
};

/* The events of one kind of exception with one stack. */
typedef struct {
    uint32_t stack, kind;
    bool is_again;  /* it throws what had been thrown before, or what a faulted task holds */
    bool is_sequel; /* its first event came right after another of that kind on its thread */
    bool counts;
    uint64_t count, first;
    uint32_t label, calls; /* of its rows, once it is named */
} throw_site;

typedef struct {
    nt_pass *pass;
    nt_own_rows rows; /* their stacks are indexes of `throws` */
    nt_pool kinds;    /* a type, a NUL and a message: all that tells one exception from another */
    nt_pool keys;     /* of `throws` */
    throw_site *throws;
    size_t capacity;
    nt_map latest; /* by thread: the kind + 1 of its latest exception */
    nt_buf text, scratch;
} exceptions;

static void add_text(exceptions *e, nt_utf16 text)
{
    text.count = NT_MIN(text.count, LONGEST_TEXT);
    nt_buf_puts(&e->text, nt_utf16_text(text, &e->scratch));
}

static uint32_t kind_of(exceptions *e, nt_exception thrown)
{
    size_t type_length;

    nt_buf_resize(&e->text, 0);
    add_text(e, thrown.type);
    nt_buf_putc(&e->text, '\0');
    type_length = e->text.length;
    add_text(e, thrown.message);
    if (e->kinds.count < MOST_MESSAGES ||
        nt_pool_find(&e->kinds, e->text.data, e->text.length) != NT_NOT_INTERNED)
        return nt_intern(&e->kinds, e->text.data, e->text.length);
    if (e->kinds.count < MOST_MESSAGES + NT_MAX_NAMES ||
        nt_pool_find(&e->kinds, e->text.data, type_length) != NT_NOT_INTERNED)
        return nt_intern(&e->kinds, e->text.data, type_length);
    return nt_intern(&e->kinds, NT_OTHER_NAMES, sizeof(NT_OTHER_NAMES));
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    exceptions *e = self;
    nt_exception thrown = nt_read_exception(event);
    uint32_t key[3], number;
    size_t known = e->keys.count;
    uint64_t *latest;

    key[0] = nt_stack_keep(&e->pass->stacks, event, NT_RUNTIME_DEPTH);
    key[1] = kind_of(e, thrown);
    key[2] = thrown.is_rethrown;
    number = nt_intern(&e->keys, key, sizeof(key));
    latest = nt_map_at(&e->latest, event->thread);
    if (number == known) {
        NT_GROW(e->throws, known + 1, e->capacity);
        e->throws[number] =
            (throw_site){key[0], key[1], thrown.is_rethrown, *latest == key[1] + 1, .first = time};
    }
    *latest = key[1] + 1;
    e->throws[number].count++;
    e->throws[number].first = NT_MIN(e->throws[number].first, time);
    nt_own_rows_add(&e->pass->rows, &e->rows,
                    (nt_row){time, time, 1, 1, number, .metric = NT_METRIC_EXCEPTION},
                    event->thread);
}

/* From .NET 9 on, the code that unwinds the stack is managed, and on that stack itself. */
static void name_throw(exceptions *e, throw_site *site, nt_address_names *names)
{
    nt_event_frames numbers;
    nt_calls calls = nt_name_kept(&e->pass->stacks, site->stack, numbers);

    for (;; calls = (nt_calls){calls.frames + 1, calls.depth - 1}) {
        const nt_function *innermost = nt_function_of(names->frames, calls.frames[0]);

        site->is_again |= (innermost->roles & NT_ROLE_RETHROWS) != 0;
        if (calls.depth == 1 || !(innermost->roles & NT_ROLE_UNWINDS))
            break;
    }
    site->calls = nt_calls_intern(&e->rows.stacks, calls);
    site->label = nt_profile_label(e->pass->profile, nt_pool_text(&e->kinds, site->kind));
}

/* An exception that only a task held, as with Task.FromException, is first thrown by an await. */
static void choose_throws(exceptions *e)
{
    bool *has_origin = nt_alloc(e->kinds.count + 1, sizeof(*has_origin));

    for (size_t i = 0; i < e->keys.count; i++)
        has_origin[e->throws[i].kind] |= !e->throws[i].is_again;
    for (size_t i = 0; i < e->keys.count; i++) {
        throw_site *site = &e->throws[i];

        site->counts = has_origin[site->kind] ? !site->is_again : !site->is_sequel;
    }
    free(has_origin);
}

static int by_first_time(const void *a, const void *b)
{
    const throw_site *first = a, *second = b;
    int order = NT_COMPARE(first->first, second->first);

    return order ? order : NT_COMPARE(first->stack, second->stack);
}

static void list_throw(exceptions *e, const throw_site *site, const nt_frames *frames,
                       nt_event_stats *stats, nt_map *places)
{
    const char *name = nt_pool_text(&e->kinds, site->kind), *message = name + strlen(name) + 1;
    nt_calls calls = nt_calls_in(&e->rows.stacks, site->calls);
    uint32_t frame = calls.frames[nt_telling_call(frames, calls)];
    nt_event_sum *type = nt_event_sums_add(&stats->exceptions, name, site->count, 0);
    uint64_t *place;

    if (nt_function_of(frames, frame)->origin == NT_ORIGIN_NONE)
        frame = NT_NO_FRAME;
    place = nt_map_at(places, (uint64_t)type->number << 32 | frame);
    if (!*place) {
        message = nt_pool_keep(&stats->exceptions.details, message);
        *place = ++stats->throw_place_count;
        NT_GROW(stats->throw_places, stats->throw_place_count, stats->throw_place_capacity);
        stats->throw_places[*place - 1] = (nt_throw_place){type->name, message, frame};
    }
    stats->throw_places[*place - 1].count += site->count;
    if (type->count == site->count) {
        type->detail = message;
        type->frame = frame;
    }
}

static int by_count(const void *a, const void *b)
{
    const nt_throw_place *first = a, *second = b;
    int order = NT_COMPARE(second->count, first->count);

    if (!order)
        order = strcmp(first->type, second->type);
    return order ? order : NT_COMPARE(first->frame, second->frame);
}

static void list_throws(exceptions *e, const nt_frames *frames, nt_event_stats *stats)
{
    nt_map places = {0};

    NT_SORT(e->throws, e->keys.count, by_first_time);
    for (size_t i = 0; i < e->keys.count; i++) {
        if (e->throws[i].counts)
            list_throw(e, &e->throws[i], frames, stats, &places);
        else
            stats->rethrown += e->throws[i].count;
    }
    nt_map_free(&places);
    nt_event_sums_sort(&stats->exceptions);
    NT_SORT(stats->throw_places, stats->throw_place_count, by_count);
}

static void close_exceptions(void *self, nt_batch *batch)
{
    exceptions *e = self;
    nt_address_names *names = &e->pass->names;
    nt_rows *rows = &e->rows.sums.rows;
    size_t kept = 0;

    for (size_t i = 0; i < e->keys.count; i++)
        name_throw(e, &e->throws[i], names);
    choose_throws(e);
    for (size_t i = 0; i < rows->count; i++) {
        nt_row row = rows->items[i];
        const throw_site *site = &e->throws[row.stack];

        row.stack = site->calls;
        row.label = site->label;
        if (site->counts)
            rows->items[kept++] = row;
    }
    *batch = (nt_batch){rows->items, kept, &e->rows.stacks};
    if (e->keys.count)
        list_throws(e, names->frames, &e->pass->analysis->stats);
}

static void free_exceptions(void *self)
{
    exceptions *e = self;

    nt_own_rows_free(&e->rows);
    nt_pool_free(&e->kinds);
    nt_pool_free(&e->keys);
    free(e->throws);
    nt_map_free(&e->latest);
    nt_buf_free(&e->text);
    nt_buf_free(&e->scratch);
}

const nt_collector nt_exceptions_collector = {
    .size = sizeof(exceptions),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(EXCEPTION),
    .add = add,
    .close = close_exceptions,
    .free = free_exceptions,
};
