/* request=TIME: an ASP.NET Core request has taken that long, finished or not. */
#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"
#include "watch.h"

/* Longer than a runtime and the trace stream together keep an event back. */
#define LONGEST_DELAY (700 * NT_MILLISECOND)

/* A stream that has fallen behind may have lost events, which shows only with later ones. */
#define TIME_TO_SHOW_LOSS (5 * NT_SECOND)

/* Until a request is this old, it may only be that the news of its end is on its way. */
#define USUAL_DELAY (250 * NT_MILLISECOND)

enum {
    MOST_OPEN = 1 << 15,
    LONGEST_PATH = 100 /* UTF-16 units */
};

static void require_events(const nt_condition *condition, nt_providers *providers)
{
    nt_error never;

    (void)condition;
    nt_providers_add_named(providers, "requests", &never);
}

static void set_age(nt_open_request *request, uint64_t time)
{
    request->age_before = request->age;
    request->age = NT_MAX(request->age, time - NT_MIN(time, request->start));
}

static void begin_request(nt_open_requests *open, const nt_event *event, uint64_t time)
{
    uint64_t activity = nt_activity_digest(event->activity);

    open->has_had_any = true;
    if (!activity || open->count == MOST_OPEN || nt_map_get(&open->numbers, activity))
        return;
    NT_GROW(open->items, open->count + 1, open->capacity);
    open->items[open->count] =
        (nt_open_request){nt_request_name(event, LONGEST_PATH), activity, time};
    *nt_map_at(&open->numbers, activity) = ++open->count;
}

static void end_request(nt_open_requests *open, const nt_event *event, uint64_t time)
{
    uint64_t number = nt_map_get(&open->numbers, nt_activity_digest(event->activity));

    if (!number)
        return;
    open->ended = open->items[number - 1];
    set_age(&open->ended, time);
    open->items[number - 1] = open->items[--open->count];
    *nt_map_at(&open->numbers, open->items[number - 1].activity) = number;
    nt_map_remove(&open->numbers, open->ended.activity);
}

static void follow(nt_watched_process *process, const nt_trace_header *header,
                   const nt_event *event)
{
    nt_open_requests *open = &process->requests;
    nt_event_kind kind = event->type->kind;

    (void)header;
    free(open->ended.name);
    open->ended.name = NULL;
    open->silent_looks = 0;
    open->heard_until = NT_MAX(open->heard_until, process->event_time);
    if (kind == NT_EVENT_REQUEST_START)
        begin_request(open, event, process->event_time);
    else if (kind == NT_EVENT_REQUEST_STOP)
        end_request(open, event, process->event_time);
    else
        return;
    if (uv_hrtime() > process->event_time + LONGEST_DELAY)
        open->doubted_until = uv_hrtime() + TIME_TO_SHOW_LOSS;
}

/*
 * A request that seems unfinished may have ended among events that were lost, or are still on their
 * way. Silence is counted in looks, since the recorder itself may have stood still.
 */
static void update(nt_watched_process *process)
{
    nt_open_requests *open = &process->requests;
    uint64_t now = uv_hrtime();

    if (open->lost != process->lost)
        nt_watched_process_forget_requests(process);
    open->lost = process->lost;
    if (++open->silent_looks > LONGEST_DELAY / NT_LOOK_PERIOD)
        open->heard_until = NT_MAX(open->heard_until, now - LONGEST_DELAY);
    for (size_t i = 0; i < open->count; i++)
        set_age(&open->items[i], now < open->doubted_until ? 0 : open->heard_until);
}

static bool has_become_slow(const nt_watch *watch, const nt_open_request *request)
{
    return request->age_before < watch->condition->time && request->age >= watch->condition->time;
}

static void fire(nt_watch *watch, const nt_open_request *request)
{
    char *what = nt_format("a request of %s or more, %s",
                           nt_show_duration(watch->condition->time).text, request->name);

    watch->began = request->start;
    watch->fire(watch, what);
    free(what);
}

static void see(nt_watch *watch, nt_watched_process *process, const nt_event *event)
{
    const nt_open_request *ended = &process->requests.ended;

    (void)event;
    watch->has_met_event |= process->requests.has_had_any;
    if (ended->name && has_become_slow(watch, ended))
        fire(watch, ended);
}

/* Sparse thread samples would miss where a request blocks, so one is taken while there is time. */
static void look(nt_watch *watch, nt_watched_process *process)
{
    nt_open_requests *open = &process->requests;
    uint64_t now = uv_hrtime(), suspect_age = NT_MAX(watch->condition->time / 2, USUAL_DELAY);

    for (size_t i = 0; i < open->count; i++) {
        nt_open_request *request = &open->items[i];

        if (!request->was_sampled && now >= request->start + suspect_age) {
            request->was_sampled = true;
            watch->job->sample_now(watch->job->owner, process->number);
        }
        if (has_become_slow(watch, request))
            fire(watch, request);
    }
}

static void explain_silence(const nt_watch *watch)
{
    if (!watch->has_met_event)
        nt_note(watch->messages, "the condition `request` saw no ASP.NET Core request at all");
}

const nt_condition_type nt_request_condition = {
    .name = "request",
    .value = NT_TAKES_TIME,
    .least_time = NT_MILLISECOND,
    .stop_reason = NT_STOP_REQUEST,
    .require_events = require_events,
    .follow = follow,
    .see = see,
    .update = update,
    .look = look,
    .explain_silence = explain_silence,
};
