/*
 * hang=TIME: one test has run that long, or the whole job has done next to nothing for that long.
 *
 * Only xUnit sends events about its tests; the others are known by their methods, which takes names
 * and stacks. So the watch asks what `report` would say of a copy of each live trace, at the first
 * moment at which a test could be overdue. A job that is over by then pays nothing.
 */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/profile/analysis.h"
#include "watch.h"

/* Of one core. Idle runtimes use a little, and being traced adds to that. */
#define IDLE_PERCENT 5
#define SHORTEST_STEP (100 * NT_MILLISECOND)

enum {
    STEPS = 20, /* readings within the condition's time */
    READINGS = STEPS + 4
};

typedef struct {
    uint64_t time, cpu;
} reading;

typedef struct {
    char *name; /* NULL if no test is running */
    uint64_t age;
    unsigned process;
} running_test;

typedef struct {
    nt_watch *watch; /* NULL once it has been stopped */
    uint64_t limit;  /* the condition's time */
    nt_timer *timer;
    reading readings[READINGS]; /* the newest first */
    uint64_t excused_cpu;       /* what the job has used to serve our checks */
    uint64_t next_check;        /* uv_hrtime() */
    char *awaited_test;         /* it was too young to blame when the job was found idle */

    /* During a check. */
    bool is_checking, was_idle;
    nt_work_queue work;
    nt_trace_results copies;
    running_test oldest;
} hang_watch;

static nt_job_activity activity_of(const hang_watch *h)
{
    return h->watch->job->activity(h->watch->job->owner);
}

static bool used_little(reading from, reading to, unsigned percent)
{
    return (to.cpu - from.cpu) * 100 <= (to.time - from.time) * percent;
}

/* Takes a reading. The latest step must be quiet too, or a job that has just woken would be hit. */
static bool is_idle(hang_watch *h)
{
    nt_job_activity activity = activity_of(h);
    reading now = {uv_hrtime(), activity.cpu - h->excused_cpu};

    memmove(h->readings + 1, h->readings, (READINGS - 1) * sizeof(*h->readings));
    h->readings[0] = now;
    for (size_t i = 1; i < READINGS && h->readings[i].time; i++)
        if (now.time - h->readings[i].time >= h->limit)
            return now.time - activity.changed_at >= h->limit &&
                   used_little(h->readings[i], now, IDLE_PERCENT) &&
                   used_little(h->readings[1], now, 4 * IDLE_PERCENT);
    return false;
}

static void find_oldest_test(void *context)
{
    hang_watch *h = context;

    for (size_t i = 0; i < h->copies.count; i++) {
        const nt_trace_result *copy = &h->copies.items[i];
        running_test test = {.process = copy->process};

        test.name = nt_longest_running_test(copy->path, &test.age);
        if (test.name && (!h->oldest.name || test.age > h->oldest.age)) {
            free(h->oldest.name);
            h->oldest = test;
        } else {
            free(test.name);
        }
        nt_file_remove(copy->path);
    }
    nt_trace_results_free(&h->copies);
}

static void free_watch(hang_watch *h)
{
    free(h->awaited_test);
    free(h->oldest.name);
    free(h);
}

static void fire(hang_watch *h, bool blames_test)
{
    nt_label time = nt_show_duration(h->limit);
    char *what = blames_test ? nt_format("a hang: %s has run for %s", h->oldest.name, time.text)
                             : nt_format("a hang: the job has done nothing for %s", time.text);

    h->watch->process = blames_test ? h->oldest.process : 0;
    h->watch->fire(h->watch, what);
    free(what);
}

static void schedule(hang_watch *h)
{
    nt_timer_start(h->timer, NT_MAX(h->limit / STEPS, SHORTEST_STEP));
}

/* A suite of tests that each sleep a little uses no CPU either, but goes from one to the next. */
static void judge(hang_watch *h)
{
    running_test *test = &h->oldest;
    bool is_same = test->name && h->awaited_test && strcmp(test->name, h->awaited_test) == 0;

    if (test->name && (test->age >= h->limit || (h->was_idle && is_same))) {
        fire(h, true);
    } else if (h->was_idle && !test->name && !h->awaited_test) {
        fire(h, false);
    } else {
        h->next_check = uv_hrtime() + h->limit - test->age;
        h->excused_cpu = activity_of(h).cpu - h->readings[0].cpu;
        free(h->awaited_test);
        h->awaited_test = h->was_idle ? nt_strdup(test->name) : NULL;
        schedule(h);
    }
}

static void on_checked(void *context)
{
    hang_watch *h = context;

    h->is_checking = false;
    if (h->watch)
        judge(h);
    free(h->oldest.name);
    h->oldest = (running_test){0};
}

static void on_queue_emptied(void *context)
{
    hang_watch *h = context;

    if (!h->watch)
        free_watch(h);
}

/* Without copies, as once the recording has stopped, idleness alone decides. */
static void on_copies(void *owner, const nt_trace_results *copies, const nt_error *error)
{
    hang_watch *h = owner;

    (void)error;
    for (size_t i = 0; i < copies->count; i++)
        nt_trace_results_add(&h->copies, nt_trace_result_copy(&copies->items[i]));
    nt_work_queue_add(&h->work, find_oldest_test, on_checked, h);
}

static void look(void *owner)
{
    hang_watch *h = owner;
    const nt_job_view *job = h->watch->job;

    h->was_idle = is_idle(h);
    h->is_checking = uv_hrtime() >= h->next_check || (h->was_idle && !h->awaited_test);
    if (h->is_checking)
        job->copy_traces(job->owner, on_copies, h);
    else
        schedule(h);
}

static int start(nt_watch *watch, nt_error *error)
{
    hang_watch *h = nt_alloc(1, sizeof(*h));

    (void)error;
    watch->state = h;
    h->watch = watch;
    h->limit = watch->condition->time;
    h->next_check = uv_hrtime() + h->limit;
    h->timer = nt_timer_new(watch->loop, look, h);
    nt_work_queue_init(&h->work, watch->loop, 1);
    h->work.emptied = on_queue_emptied;
    h->work.owner = h;
    nt_timer_start(h->timer, 0);
    return 0;
}

static void stop(nt_watch *watch)
{
    hang_watch *h = watch->state;

    h->watch = NULL;
    nt_timer_free(h->timer);
    if (!h->is_checking)
        free_watch(h);
}

static void require_events(const nt_condition *condition, nt_providers *providers)
{
    (void)condition;
    nt_providers_require(providers,
                         &(nt_provider){"xUnit.TestEventSource", .level = NT_LEVEL_VERBOSE});
}

const nt_condition_type nt_hang_condition = {
    .name = "hang",
    .value = NT_TAKES_TIME,
    .least_time = NT_SECOND,
    .marks_its_time = true,
    .stop_reason = NT_STOP_HANG,
    .require_events = require_events,
    .start = start,
    .stop = stop,
};
