/*
 * The collector of ASP.NET Core's requests. All the transitions of one request share an activity
 * id, on whichever thread they are taken. The time between two of them is classed by the one that
 * ends it.
 */
#include <string.h>

#include "../waits/waits.h"
#include "calls.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/shapes.h"
#include "ntrace/nettrace/trackers.h"
#include "ntrace/profile/requests.h"

/*
 * Latency by route. Where a request's end does not tell its route, that is a guess: a part that
 * looks like an id is {id}. Past a number of different parts in one place, the rest are *.
 */

enum {
    MOST_SIBLINGS = 64,
    MOST_PREFIXES = 4096,
    STEP_BITS = 4, /* the histogram has 2^4 buckets for each power of two */
    BUCKETS = 64 << STEP_BITS
};

typedef struct {
    uint32_t route;
    nt_route sums;
    uint32_t buckets[BUCKETS];
} route_times;

/* {0} is empty. */
typedef struct {
    nt_pool prefixes; /* of routes; a route's number is that of its whole text */
    nt_map children;  /* by prefix: how many longer ones there are */
    route_times *times;
    size_t count, capacity;
    nt_map indexes; /* by route: its place in `times` + 1 */
    nt_buf text;
} route_table;

static uint32_t extend(route_table *routes, uint32_t parent, const char *part, size_t length)
{
    nt_buf *text = &routes->text;
    size_t before = text->length;
    uint64_t *siblings = nt_map_at(&routes->children, parent);

    nt_buf_add(text, part, length);
    if (nt_pool_find(&routes->prefixes, text->data, text->length) == NT_NOT_INTERNED &&
        (++*siblings > MOST_SIBLINGS || routes->prefixes.count > MOST_PREFIXES)) {
        nt_buf_resize(text, routes->prefixes.count > MOST_PREFIXES ? 0 : before);
        nt_buf_putc(text, '*');
    }
    return nt_intern(&routes->prefixes, text->data, text->length);
}

/* Of "GET /orders/17". */
static uint32_t route_of(route_table *routes, const char *request)
{
    uint32_t route = UINT32_MAX;

    nt_buf_resize(&routes->text, 0);
    for (const char *part = request;; part++) {
        size_t length = strcspn(part, "/");

        route = nt_looks_like_id(part, length) ? extend(routes, route, "{id}", strlen("{id}"))
                                               : extend(routes, route, part, length);
        part += length;
        if (!*part || routes->text.data[0] == '*')
            return route;
        nt_buf_putc(&routes->text, '/');
    }
}

static size_t bucket_of(uint64_t time)
{
    size_t shift = 0;

    while (time >> shift >= 2 << STEP_BITS)
        shift++;
    return (shift << STEP_BITS) + (size_t)(time >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = bucket < 2 << STEP_BITS ? 0 : (bucket >> STEP_BITS) - 1;

    return ((uint64_t)(bucket - (shift << STEP_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

static void routes_add(route_table *routes, uint32_t route, const nt_slow_request *request)
{
    uint64_t duration = request->duration;
    uint64_t *index = nt_map_at(&routes->indexes, route);
    route_times *times;

    if (!*index) {
        NT_APPEND(routes->times, routes->count, routes->capacity, (route_times){route});
        *index = routes->count;
    }
    times = &routes->times[*index - 1];
    times->sums.count++;
    times->sums.total += duration;
    times->sums.longest = NT_MAX(times->sums.longest, duration);
    times->sums.longest_queued = NT_MAX(times->sums.longest_queued, request->queued);
    times->buckets[bucket_of(duration)]++;
}

static uint64_t percentile(const route_times *times, uint64_t percent)
{
    uint64_t rank = (times->sums.count * percent + 99) / 100, seen = 0;

    for (size_t bucket = 0; bucket < BUCKETS && rank < times->sums.count; bucket++) {
        seen += times->buckets[bucket];
        if (seen >= rank)
            return NT_MIN(middle_of(bucket), times->sums.longest);
    }
    return times->sums.longest;
}

static int by_longest(const void *a, const void *b)
{
    const nt_route *first = a, *second = b;
    int order = NT_COMPARE(NT_MAX(second->longest, second->longest_queued),
                           NT_MAX(first->longest, first->longest_queued));

    return order ? order : strcmp(first->name, second->name);
}

/* Fills in the routes of `result`, and hands it the names, which the routes' numbers index. */
static void routes_close(route_table *routes, nt_requests *result)
{
    result->route_names = routes->prefixes;
    routes->prefixes = (nt_pool){0};
    result->routes = nt_alloc(routes->count + 1, sizeof(*result->routes));
    result->route_count = routes->count;
    for (size_t i = 0; i < routes->count; i++) {
        const route_times *times = &routes->times[i];
        nt_route *route = &result->routes[i];

        *route = times->sums;
        route->name = nt_pool_text(&result->route_names, times->route);
        route->median = percentile(times, 50);
        route->p99 = percentile(times, 99);
    }
    NT_SORT(result->routes, routes->count, by_longest);
}

static void routes_free(route_table *routes)
{
    nt_pool_free(&routes->prefixes);
    nt_map_free(&routes->children);
    nt_map_free(&routes->indexes);
    nt_buf_free(&routes->text);
    free(routes->times);
}

enum {
    PARTS = 8
};

/* Some of a request's time. Waits at one place are summed, and each stay on a thread is its own. */
typedef struct {
    nt_spending kind;
    uint32_t place; /* an await's chain, or a lock's stack */
    uint64_t amount;
    nt_thread_span span; /* the stay; or of a lock, its holder during the longest wait */
} part;

typedef struct {
    nt_web_request open; /* which has the name until the request ends */
    nt_slow_request request;
    nt_call_tallies calls; /* once it has ended */
    uint32_t route;
    bool has_route;
    nt_transition last; /* its latest transition, without the text */
    uint64_t paused;    /* the sum of all pauses at that transition */
    part parts[PARTS];  /* the largest */
} request_log;

typedef struct {
    nt_pass *pass;
    nt_request_tracker open;                  /* of request_log */
    request_log slowest[NT_SLOWEST_REQUESTS]; /* a heap with the quickest on top */
    size_t slowest_count;
    nt_map last_transitions; /* by thread: when it made its last one */
    uint64_t paused;         /* for collections, so far */
    uint64_t finished, unfinished, streams;
    route_table routes;
} collector;

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *logs = self;
    nt_event_kind kind = event->type->kind;
    nt_transition transition = {NT_TRANSITION_RESPONSE, time, event->thread};

    transition.activity = nt_activity_digest(event->activity);
    if (kind == NT_EVENT_REQUEST_START) {
        transition.kind = NT_TRANSITION_REQUEST;
        transition.text = nt_request_name(event);
    } else if (kind == NT_EVENT_STREAM) {
        transition.kind = NT_TRANSITION_SEEMS_STREAM;
        transition.activity = nt_read_own_event(event, NULL).stream_note.activity;
    } else if (kind == NT_EVENT_DIAGNOSTIC) {
        nt_buf route = {0};
        nt_request_note note = nt_read_request_note(event, &route);

        if (!note.is_stream && !note.queued && !route.data)
            return;
        transition.kind = note.is_stream ? NT_TRANSITION_IS_STREAM
                          : note.queued  ? NT_TRANSITION_QUEUED
                                         : NT_TRANSITION_ROUTE;
        transition.amount = note.queued;
        transition.text = route.data;
    }
    nt_transitions_add(&logs->pass->transitions, transition);
}

static void add_part(request_log *log, part added)
{
    part *least = log->parts;

    log->request.spent[added.kind] += added.amount;
    for (part *p = log->parts; p < log->parts + PARTS; p++) {
        if (p->amount && p->kind == added.kind && p->place == added.place &&
            added.kind != NT_SPENT_BLOCKED) {
            if (added.span.to - added.span.from > p->span.to - p->span.from)
                p->span = added.span;
            p->amount += added.amount;
            return;
        }
        least = p->amount < least->amount ? p : least;
    }
    if (added.amount > least->amount)
        *least = added;
}

/* A transition on another thread shows that it was resumed, unseen, after that thread's transition
 * before. */
static part stay_until(const collector *logs, const request_log *log,
                       const nt_transition *transition)
{
    uint64_t from = NT_MAX(log->last.time, nt_map_get(&logs->last_transitions, transition->thread));

    if (transition->thread != log->last.thread && from == log->last.time)
        return (part){NT_SPENT_UNSEEN};
    return (part){NT_SPENT_BLOCKED, .span = {transition->thread, from, transition->time}};
}

static part part_until(const collector *logs, const request_log *log,
                       const nt_transition *transition, nt_ended_await ended)
{
    const nt_transition *last = &log->last;
    nt_thread_span held = {last->amount, last->time, transition->time};

    if (last->kind == NT_TRANSITION_CONTEND && transition->thread == last->thread)
        return (part){NT_SPENT_LOCKS, last->stack, .span = held};
    if (ended.chain != NT_NO_CHAIN && (!ended.was_outer || transition->thread != last->thread))
        return (part){NT_SPENT_AWAITS, ended.chain};
    return stay_until(logs, log, transition);
}

static void advance(collector *logs, request_log *log, const nt_transition *transition,
                    nt_ended_await ended)
{
    /* Without its awaits, nothing tells when a request was on a thread. */
    part next = nt_was_not_recording(logs->pass->analysis, "awaits")
                    ? (part){NT_SPENT_UNSEEN}
                    : part_until(logs, log, transition, ended);
    uint64_t length = transition->time - log->last.time;
    uint64_t paused = NT_MIN(logs->paused - log->paused, length);

    next.amount = length - paused;
    if (next.kind == NT_SPENT_BLOCKED)
        next.amount = NT_MIN(next.amount, next.span.to - next.span.from);
    log->request.spent[NT_SPENT_GC] += paused;
    log->request.spent[NT_SPENT_UNSEEN] += length - paused - next.amount;
    add_part(log, next);
    log->last = *transition;
    log->paused = logs->paused;
}

/* What its client saw, as far as that is known. */
static uint64_t latency(const nt_slow_request *request)
{
    return request->queued + request->duration;
}

static void free_log(const request_log *log)
{
    free(log->request.name);
    free(log->calls.items);
}

/* Takes ownership of the log's name and calls. */
static void keep_if_slow(collector *logs, const request_log *log)
{
    request_log *heap = logs->slowest;
    size_t at = 0;

    if (logs->slowest_count < NT_SLOWEST_REQUESTS) {
        at = logs->slowest_count++;
        for (; at && latency(&heap[(at - 1) / 2].request) > latency(&log->request);
             at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
    } else if (latency(&heap->request) >= latency(&log->request)) {
        free_log(log);
        return;
    } else {
        free_log(heap);
        for (size_t child = 1; child < NT_SLOWEST_REQUESTS; at = child, child = 2 * at + 1) {
            child += child + 1 < NT_SLOWEST_REQUESTS &&
                     latency(&heap[child + 1].request) < latency(&heap[child].request);
            if (latency(&heap[child].request) >= latency(&log->request))
                break;
            heap[at] = heap[child];
        }
    }
    heap[at] = *log;
}

static void count_request(collector *logs, request_log *log)
{
    if (!log->request.is_unfinished)
        routes_add(&logs->routes, log->route, &log->request);
    ++*(log->request.is_unfinished ? &logs->unfinished : &logs->finished);
    if (nt_request_is_ignored(logs->pass->analysis->ignored_requests, log->open.name)) {
        free_log(log);
        return;
    }
    log->request.name = log->open.name;
    log->open.name = NULL;
    keep_if_slow(logs, log);
}

static void finish(collector *logs, request_log *log, uint64_t time)
{
    bool is_stream = log->open.is_stream || (log->request.is_unfinished && log->open.seems_stream);
    bool is_in_window = time >= logs->pass->profile->window.from;

    log->request.start = log->open.start;
    log->request.duration = time - log->open.start;
    if (is_in_window && !log->has_route)
        log->route = route_of(&logs->routes, log->open.name);
    log->calls = nt_calls_of_request(
        logs->pass, log->open.activity,
        is_in_window ? nt_pool_text(&logs->routes.prefixes, log->route) : NULL, time);
    logs->streams += is_in_window && is_stream;
    if (is_in_window && !is_stream)
        count_request(logs, log);
    else
        free_log(log);
    nt_request_end(&logs->open, &log->open);
}

static void begin(collector *logs, const nt_transition *transition)
{
    request_log *log;

    logs->open.size = sizeof(*log);
    log = nt_request_begin(&logs->open, transition->activity, nt_strdup(transition->text),
                           transition->time);
    if (!log)
        return;
    log->last = (nt_transition){NT_TRANSITION_REQUEST, transition->time, transition->thread};
    log->paused = logs->paused;
}

static void set_route(collector *logs, request_log *log, const char *path)
{
    char *route = nt_format("%.*s %s", (int)strcspn(log->open.name, " "), log->open.name, path);

    log->route = route_of(&logs->routes, route);
    log->has_route = true;
    free(route);
}

static bool is_of_call(nt_transition_kind kind)
{
    return kind >= NT_TRANSITION_CALL && kind <= NT_TRANSITION_TEST;
}

static void take(void *self, const nt_transition *transition)
{
    collector *logs = self;
    nt_ended_await ended = nt_await_just_ended(logs->pass);
    uint64_t activity = ended.chain == NT_NO_CHAIN ? transition->activity : ended.activity;
    request_log *log = nt_request_find(&logs->open, activity);

    if (is_of_call(transition->kind))
        return;
    if (!log && logs->open.count)
        log = nt_request_find(&logs->open, nt_activity_around(logs->pass, activity));
    if (log && transition->kind != NT_TRANSITION_REQUEST && transition->text)
        set_route(logs, log, transition->text);
    if (log && transition->kind == NT_TRANSITION_QUEUED)
        log->request.queued = transition->amount;
    if (transition->kind == NT_TRANSITION_ROUTE || transition->kind == NT_TRANSITION_QUEUED)
        return;
    if (transition->kind == NT_TRANSITION_PAUSE) {
        logs->paused += transition->amount;
    } else if (transition->kind == NT_TRANSITION_HOLE || transition->kind == NT_TRANSITION_GAP) {
        nt_requests_forget(&logs->open);
    } else if (transition->kind == NT_TRANSITION_REQUEST) {
        begin(logs, transition);
    } else if (log && transition->kind == NT_TRANSITION_SEEMS_STREAM) {
        log->open.seems_stream = true;
    } else if (log && transition->kind == NT_TRANSITION_IS_STREAM) {
        log->open.is_stream = true;
    } else if (log && transition->time >= log->last.time) {
        advance(logs, log, transition, ended);
        if (transition->kind == NT_TRANSITION_RESPONSE)
            finish(logs, log, transition->time);
    }
    if (logs->open.count)
        *nt_map_at(&logs->last_transitions, transition->thread) = transition->time;
}

static void end_unfinished(collector *logs, request_log *log)
{
    nt_transition end = {NT_TRANSITION_RESPONSE,
                         NT_MAX(logs->pass->profile->window.to, log->last.time), log->last.thread};
    nt_ended_await pending = {NT_NO_CHAIN};

    if (log->last.kind == NT_TRANSITION_AWAIT)
        pending.chain = nt_chain_pending_in(logs->pass, log->open.activity);
    advance(logs, log, &end, pending);
    log->request.is_unfinished = true;
    finish(logs, log, end.time);
}

static void end_requests(void *self)
{
    collector *logs = self;

    while (logs->open.count)
        end_unfinished(logs, nt_request_at(&logs->open, 0));
    for (size_t i = 0; i < logs->slowest_count; i++)
        for (const part *p = logs->slowest[i].parts; p < logs->slowest[i].parts + PARTS; p++)
            if (p->span.thread)
                nt_span_samples_want(&logs->pass->spans, p->span);
}

static void locate(nt_pass *pass, const part *largest, nt_slow_request *request)
{
    const nt_frames *frames = &pass->profile->frames;
    nt_event_frames numbers;

    if (largest->kind == NT_SPENT_BLOCKED) {
        request->site = nt_span_samples_site(&pass->spans, largest->span);
    } else if (largest->kind == NT_SPENT_AWAITS) {
        request->site = nt_call_site_of(frames, nt_name_chain(pass, largest->place));
    } else if (largest->kind == NT_SPENT_LOCKS) {
        request->site.place =
            nt_call_site_of(frames, nt_name_kept(&pass->stacks, largest->place, numbers)).place;
        request->holder = nt_span_samples_site(&pass->spans, largest->span);
    }
}

/* A place is named only if it accounts for half of what the request mostly did. */
static nt_slow_request explain(nt_pass *pass, const request_log *log)
{
    nt_slow_request request = log->request;
    uint64_t *spent = request.spent;
    const part *largest = NULL;
    nt_spending kind;

    for (const part *p = log->parts; p < log->parts + PARTS; p++)
        if (p->kind == NT_SPENT_BLOCKED)
            spent[NT_SPENT_CPU] += NT_MIN(nt_span_samples_cpu(&pass->spans, p->span), p->amount);
    spent[NT_SPENT_BLOCKED] -= spent[NT_SPENT_CPU];
    for (int i = 0; i < NT_SPENT_COUNT; i++)
        request.mostly = spent[i] > spent[request.mostly] ? (nt_spending)i : request.mostly;
    kind = request.mostly == NT_SPENT_CPU ? NT_SPENT_BLOCKED : request.mostly;
    for (const part *p = log->parts; p < log->parts + PARTS; p++)
        if (p->kind == kind && (!largest || p->amount > largest->amount))
            largest = p;
    request.site = request.holder = NT_UNKNOWN_SITE;
    if (largest && largest->amount >= spent[request.mostly] / 2)
        locate(pass, largest, &request);
    return request;
}

static int by_duration(const void *a, const void *b)
{
    const nt_slow_request *first = a, *second = b;
    int order = NT_COMPARE(latency(second), latency(first));

    return order ? order : NT_COMPARE(first->start, second->start);
}

static void close_requests(void *self, nt_batch *rows)
{
    collector *logs = self;
    nt_requests *result = &logs->pass->analysis->requests;

    (void)rows;
    *result = (nt_requests){logs->finished, logs->unfinished, logs->streams};
    routes_close(&logs->routes, result);
    result->slowest = nt_alloc(logs->slowest_count + 1, sizeof(*result->slowest));
    for (; logs->slowest_count; logs->slowest_count--) {
        const request_log *log = &logs->slowest[logs->slowest_count - 1];
        nt_slow_request *request = &result->slowest[result->slowest_count++];

        *request = explain(logs->pass, log);
        request->calls = nt_name_calls(logs->pass, &log->calls);
        request->in_calls = log->calls.busy;
        free(log->calls.items);
        request->route = nt_pool_text(&result->route_names, log->route);
    }
    NT_SORT(result->slowest, result->slowest_count, by_duration);
}

static void free_requests(void *self)
{
    collector *logs = self;

    nt_requests_forget(&logs->open);
    for (size_t i = 0; i < logs->slowest_count; i++)
        free_log(&logs->slowest[i]);
    nt_map_free(&logs->last_transitions);
    routes_free(&logs->routes);
}

const nt_collector nt_requests_collector = {
    .size = sizeof(collector),
    .scope = NT_UP_TO_WINDOW_END,
    .events =
        NT_KIND(REQUEST_START) | NT_KIND(REQUEST_STOP) | NT_KIND(DIAGNOSTIC) | NT_KIND(STREAM),
    .add = add,
    .take = take,
    .ask = end_requests,
    .close = close_requests,
    .free = free_requests,
};
