/* request=TIME: an ASP.NET Core request has taken that long, finished or not, and is no stream. */
#include "ntrace/base/units.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/payload.h"
#include "watch.h"

/* Longer than a runtime and the trace stream together keep an event back. */
#define LONGEST_DELAY (700 * NT_MILLISECOND)

/* A stream that has fallen behind may have lost events, which shows only with later ones. */
#define TIME_TO_SHOW_LOSS (5 * NT_SECOND)

/* Until a request is this old, it may only be that the news of its end is on its way. */
#define USUAL_DELAY (250 * NT_MILLISECOND)

/*
 * A runtime keeps 550 bytes for ever of each ended thread that has sent an event, and most new
 * threads wait for the lock that Thread.Start() holds. So lock waits must be asked for.
 */
static void require_events(const nt_condition *condition, nt_providers *providers)
{
    const nt_provider *runtime = nt_providers_find(providers, NT_RUNTIME_PROVIDER);
    bool has_locks = runtime && runtime->keywords & NT_KEYWORD_CONTENTION;
    nt_error never;

    (void)condition;
    nt_providers_add_named(providers, "requests", &never);
    if (!has_locks)
        nt_providers_find(providers, NT_RUNTIME_PROVIDER)->keywords &= ~NT_KEYWORD_CONTENTION;
}

static void set_age(nt_open_request *open, uint64_t time)
{
    open->age_before = open->age;
    open->age = NT_MAX(open->age, time - NT_MIN(time, open->request.start));
}

static void end_request(nt_open_requests *all, nt_open_request *open, uint64_t time)
{
    if (!open->request.is_stream) {
        all->ended = *open;
        set_age(&all->ended, time);
        open->request.name = NULL;
    }
    nt_request_end(&all->tracker, &open->request);
}

static void follow(nt_watched_process *process, const nt_trace_header *header,
                   const nt_event *event)
{
    nt_open_requests *open = &process->requests;
    nt_event_kind kind = event->type->kind;
    uint64_t activity = nt_activity_digest(event->activity);
    nt_open_request *found;

    (void)header;
    free(open->ended.request.name);
    open->ended.request.name = NULL;
    open->silent_looks = 0;
    open->heard_until = NT_MAX(open->heard_until, process->event_time);
    if (kind != NT_EVENT_REQUEST_START && kind != NT_EVENT_REQUEST_STOP &&
        kind != NT_EVENT_DIAGNOSTIC)
        return;
    found = nt_request_find(&open->tracker, activity);
    if (kind == NT_EVENT_REQUEST_START) {
        open->has_had_any = true;
        open->tracker.size = sizeof(nt_open_request);
        nt_request_begin(&open->tracker, activity, nt_request_name(event), process->event_time);
    } else if (found && kind == NT_EVENT_REQUEST_STOP) {
        end_request(open, found, process->event_time);
    } else if (found) {
        found->request.is_stream |= nt_read_request_note(event, NULL).is_stream;
    }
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
        nt_requests_forget(&open->tracker);
    open->lost = process->lost;
    if (++open->silent_looks > LONGEST_DELAY / NT_LOOK_PERIOD)
        open->heard_until = NT_MAX(open->heard_until, now - LONGEST_DELAY);
    for (size_t i = 0; i < open->tracker.count; i++) {
        nt_open_request *each = nt_request_at(&open->tracker, i);

        set_age(each,
                now < open->doubted_until || each->request.seems_stream ? 0 : open->heard_until);
    }
}

static bool is_ignored(const nt_watch *watch, const nt_open_request *open)
{
    return nt_request_is_ignored(watch->config->ignored_requests.data, open->request.name);
}

static bool has_become_slow(const nt_watch *watch, const nt_open_request *open)
{
    return open->age_before < watch->condition->time && open->age >= watch->condition->time &&
           !is_ignored(watch, open);
}

/* Such a request is judged only at its end, which shows what it was. */
static bool seems_stream(const nt_watched_process *process, nt_open_request *open)
{
    nt_web_request *request = &open->request;

    request->seems_stream =
        request->seems_stream || process->seems_stream(process->owner, request->activity);
    if (request->seems_stream)
        open->age = open->age_before;
    return request->seems_stream;
}

static void fire(nt_watch *watch, const nt_web_request *request)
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
    if (ended->request.name && has_become_slow(watch, ended))
        fire(watch, &ended->request);
}

/* It takes a second or two to be sure of a request and save it, and by then it may have ended. */
static void inspect_for(nt_watch *watch, nt_watched_process *process, nt_open_request *open)
{
    nt_open_requests *all = &process->requests;
    uint64_t now = uv_hrtime();

    if (!(watch->condition->actions & NT_ACTION_BIT(NT_ACTION_SNAPSHOT)) ||
        now < all->inspected_at + NT_SECOND ||
        !watch->job->wants_snapshot(watch->job->owner, process->number) ||
        is_ignored(watch, open) || seems_stream(process, open))
        return;
    all->inspected_at = now;
    process->inspect(process->owner);
}

/* Sparse thread samples would miss where a request blocks, so one is taken while there is time. */
static void look(nt_watch *watch, nt_watched_process *process)
{
    const nt_request_tracker *tracker = &process->requests.tracker;
    uint64_t now = uv_hrtime(), suspect_age = NT_MAX(watch->condition->time / 2, USUAL_DELAY);
    uint64_t slow_age = NT_MAX(watch->condition->time, USUAL_DELAY);

    for (size_t i = 0; i < tracker->count; i++) {
        nt_open_request *open = nt_request_at(tracker, i);

        if (!open->was_sampled && now >= open->request.start + suspect_age) {
            open->was_sampled = true;
            if (!is_ignored(watch, open) && !seems_stream(process, open))
                watch->job->sample_now(watch->job->owner, process->number);
        }
        if (!open->was_inspected &&
            now >= NT_MAX(open->request.start + slow_age, process->requests.doubted_until)) {
            open->was_inspected = true;
            inspect_for(watch, process, open);
        }
        if (has_become_slow(watch, open) && !seems_stream(process, open))
            fire(watch, &open->request);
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
