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
    nt_watch *watch; /* NULL once it has been stopped */
    uint64_t limit;  /* the condition's time */
    nt_timer *timer;

    /* Times are from uv_hrtime(). */
    reading readings[READINGS]; /* the newest first */
    uint64_t excused_cpu;       /* what the job has used during our checks */
    uint64_t next_check, next_idle_check;
    uint64_t begun, begun_at; /* the count of tests, and the check that first found it so */
    bool has_had_tests;
    bool is_suspect; /* the last check found no sign of life */

    /* During a check. */
    bool is_checking, was_idle, has_failed;
    nt_work_queue work;
    nt_trace_results copies;

    /* Its result, for all processes together. */
    nt_test_progress tests;
    unsigned process; /* of the oldest test */
} hang_watch;

static nt_job_state state_of(const hang_watch *h)
{
    return h->watch->job->state(h->watch->job->owner);
}

static bool used_little(reading from, reading to, unsigned percent)
{
    return (to.cpu - from.cpu) * 100 <= (to.time - from.time) * percent;
}

/* Takes a reading. The latest step must be quiet too, or a job that has just woken would be hit. */
static bool is_idle(hang_watch *h, const nt_job_state *job)
{
    reading now = {uv_hrtime(), job->activity.cpu - h->excused_cpu};
    uint64_t quiet_since = NT_MAX(job->activity.changed_at, job->paused_at);

    memmove(h->readings + 1, h->readings, (READINGS - 1) * sizeof(*h->readings));
    h->readings[0] = now;
    if (!job->is_measured || now.time - quiet_since < h->limit)
        return false;
    for (size_t i = 1; i < READINGS && h->readings[i].time; i++)
        if (now.time - h->readings[i].time >= h->limit)
            return used_little(h->readings[i], now, IDLE_PERCENT) &&
                   used_little(h->readings[1], now, 4 * IDLE_PERCENT);
    return false;
}

/* A check makes the job work, so neither its CPU time nor its length tells whether that is idle. */
static void excuse_check(hang_watch *h, const nt_job_state *job)
{
    uint64_t length = uv_hrtime() - h->readings[0].time;

    h->excused_cpu = job->activity.cpu - h->readings[0].cpu;
    for (size_t i = 0; i < READINGS && h->readings[i].time; i++)
        h->readings[i].time += length;
}

static void read_copies(void *context)
{
    hang_watch *h = context;

    free(h->tests.oldest);
    h->tests = (nt_test_progress){0};
    h->process = 0;
    for (size_t i = 0; i < h->copies.count; i++) {
        const nt_trace_result *copy = &h->copies.items[i];
        nt_test_progress one = nt_read_test_progress(copy->path);

        h->tests.begun += one.begun;
        if (one.oldest && (!h->tests.oldest || one.age > h->tests.age)) {
            free(h->tests.oldest);
            h->tests = (nt_test_progress){h->tests.begun, one.oldest, one.age};
            h->process = copy->process;
        } else {
            free(one.oldest);
        }
        nt_file_remove(copy->path);
    }
    nt_trace_results_free(&h->copies);
}

static void free_watch(hang_watch *h)
{
    free(h->tests.oldest);
    free(h);
}

/* The oldest test may only be queued behind the guilty one, so only the verdict names a test. */
static void fire(hang_watch *h)
{
    nt_label time = nt_show_duration(h->limit);
    char *what = h->tests.oldest ? nt_format("a hang: a test has run for %s", time.text)
                                 : nt_format("a hang: the job has done nothing for %s", time.text);

    h->watch->process = h->process;
    h->watch->fire(h->watch, what);
    free(what);
}

static void schedule(hang_watch *h)
{
    nt_timer_start(h->timer, NT_MAX(h->limit / STEPS, SHORTEST_STEP));
}

/*
 * A suite of tests that each sleep a little uses no CPU either, but goes from one to the next. So
 * an idle job has hung only if no test has begun lately, and if we can still see that.
 */
static void judge(hang_watch *h)
{
    nt_job_state job = state_of(h);
    uint64_t now = uv_hrtime(), age = NT_MIN(h->tests.age, now - job.paused_at);
    bool is_blind = h->has_failed || !job.is_recording;

    if (h->tests.oldest && age >= h->limit) {
        fire(h);
        return;
    }
    if (h->tests.begun != h->begun && !is_blind) {
        h->begun = h->tests.begun;
        h->begun_at = now;
        h->has_had_tests = true;
    }
    h->is_suspect =
        h->was_idle && now - h->begun_at >= h->limit / 2 && !(is_blind && h->has_had_tests);
    h->next_check = now + h->limit - NT_MIN(age, h->limit);
    h->next_idle_check = h->was_idle ? now + h->limit / 2 : 0;
    excuse_check(h, &job);
    schedule(h);
}

static void on_checked(void *context)
{
    hang_watch *h = context;

    h->is_checking = false;
    if (h->watch)
        judge(h);
}

static void on_queue_emptied(void *context)
{
    hang_watch *h = context;

    if (!h->watch)
        free_watch(h);
}

static void on_copies(void *owner, const nt_trace_results *copies, const nt_error *error)
{
    hang_watch *h = owner;

    h->has_failed = error && error->kind != NT_E_NO_SESSION;
    for (size_t i = 0; i < copies->count; i++)
        nt_trace_results_add(&h->copies, nt_trace_result_copy(&copies->items[i]));
    nt_work_queue_add(&h->work, read_copies, on_checked, h);
}

/* A check takes a while, so a suspect job gets one more step in which to show that it has woken. */
static void look(void *owner)
{
    hang_watch *h = owner;
    const nt_job_view *view = h->watch->job;
    nt_job_state job = state_of(h);
    uint64_t now = uv_hrtime();

    h->was_idle = is_idle(h, &job);
    if (h->is_suspect && h->was_idle) {
        fire(h);
        return;
    }
    h->is_suspect = false;
    h->is_checking = now - job.paused_at >= h->limit &&
                     (now >= h->next_check || (h->was_idle && now >= h->next_idle_check));
    if (h->is_checking)
        view->copy_traces(view->owner, on_copies, h);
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
    nt_error never;

    (void)condition;
    nt_providers_add_named(providers, "tests", &never);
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
