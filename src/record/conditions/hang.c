/*
 * hang=TIME: one case or a cycle of waits has lasted that long, or the whole job has shown no
 * progress for that long. The watch takes readings of its own, so it does not matter what is
 * recorded, or whether anything is.
 */
#include <inttypes.h>

#include "../job/progress.h"
#include "ntrace/base/units.h"
#include "watch.h"

enum {
    MOST_LISTED = 8 /* processes */
};

typedef struct {
    nt_watch *watch;
    nt_hang_rule rule;
    nt_timer *timer;
    nt_test_hosts *hosts;
    nt_progress_meter *meter;
    nt_test_status tests;
    nt_buf standing;
    size_t listed;
} hang_watch;

static void note_traced(void *context, nt_watched_process *process)
{
    hang_watch *h = context;

    nt_progress_meter_note_sampler(h->meter, process->pid, process->sampler_thread);
    if (process->pid && process->pid == h->tests.pid)
        h->watch->process = process->number;
}

static void list_process(void *context, const nt_job_process *process)
{
    hang_watch *h = context;

    if (h->listed++ < MOST_LISTED)
        nt_buf_printf(&h->standing, "%s %s (pid %" PRIu32 ")",
                      h->listed == 1 ? "still running:" : ",", process->name, process->pid);
}

/* The oldest test may only be queued behind the guilty one, so only a verdict names it. */
static void fire(hang_watch *h, nt_hang hang)
{
    static const char *const phrases[] = {
        [NT_HANG_OF_TEST] = "a test has run",
        [NT_HANG_OF_CYCLE] = "threads or tasks have been stuck on each other",
        [NT_HANG_OF_JOB] = "the job has made no progress",
    };
    char *what =
        nt_format("a hang: %s for %s", phrases[hang], nt_show_duration(h->rule.limit).text);

    if (h->tests.oldest)
        nt_buf_printf(&h->standing, "the oldest test, %s, had run for at least %s; ",
                      h->tests.oldest, nt_show_duration(h->tests.age).text);
    nt_census_list(h->watch->job->census, list_process, h);
    if (h->listed > MOST_LISTED)
        nt_buf_printf(&h->standing, " and %zu more", h->listed - MOST_LISTED);
    h->watch->standing = nt_buf_text(&h->standing);
    h->watch->fire(h->watch, what);
    free(what);
}

static void look(void *owner)
{
    hang_watch *h = owner;
    const nt_job_view *job = h->watch->job;
    nt_patrol_status seen = nt_patrol_status_of(job->patrol);
    uint64_t unseen = 0;
    nt_job_reading now;
    nt_hang hang;

    h->tests = nt_test_hosts_status(h->hosts);
    if (seen.oldest && seen.age - seen.unseen >= h->tests.age) {
        h->tests.oldest = seen.oldest;
        h->tests.age = seen.age;
        unseen = seen.unseen;
    }
    h->watch->process = 0;
    job->visit_processes(job->owner, note_traced, h);
    now = nt_progress_meter_read(h->meter);
    /* A test that spins is then known by its age, and the host's work may be many short ones. */
    if (seen.sees_host) {
        now.cpu += now.host_cpu;
        now.host_cpu = 0;
    }
    now.time = uv_hrtime();
    now.test_age = h->tests.age;
    now.test_unseen = unseen;
    h->tests.age -= unseen;
    now.takes_turns = seen.is_crowded || h->tests.is_crowded;
    now.cycle_unseen = seen.cycle_unseen;
    now.is_stuck = seen.is_stuck;
    now.runs_tests = seen.has_host;
    now.may_have_progressed |= seen.has_news || h->tests.has_news || h->tests.has_remote ||
                               h->watch->config->awaits_device;
    hang = nt_hang_rule_step(&h->rule, now);
    if (hang)
        fire(h, hang);
    else
        nt_timer_start(h->timer, nt_hang_rule_period(&h->rule));
}

static int start(nt_watch *watch, nt_error *error)
{
    hang_watch *h = nt_alloc(1, sizeof(*h));

    (void)error;
    watch->state = h;
    *h = (hang_watch){watch, {watch->condition->time}, nt_timer_new(watch->loop, look, h)};
    h->hosts = nt_test_hosts_new(watch->job->chores, watch->job->patrol);
    h->meter = nt_progress_meter_new(watch->job->census, h->hosts);
    nt_timer_start(h->timer, 0);
    return 0;
}

static void meet(nt_watch *watch, nt_runtime *runtime, const nt_identity *identity)
{
    hang_watch *h = watch->state;

    if (nt_timer_is_running(h->timer))
        nt_test_hosts_meet(h->hosts, runtime, identity);
}

static void stop(nt_watch *watch)
{
    hang_watch *h = watch->state;

    nt_timer_free(h->timer);
    nt_progress_meter_free(h->meter);
    nt_test_hosts_free(h->hosts);
    nt_buf_free(&h->standing);
    free(h);
}

const nt_condition_type nt_hang_condition = {
    .name = "hang",
    .value = NT_TAKES_TIME,
    .least_time = NT_SECOND,
    .marks_its_time = true,
    .stop_reason = NT_STOP_HANG,
    .start = start,
    .meet = meet,
    .stop = stop,
};
