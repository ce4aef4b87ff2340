/*
 * A look takes milliseconds, and a poll microseconds. So between looks the cases are polled, and
 * the end of one calls for a look at once, while the signs of a failure are still there.
 */
#include "lookout.h"

#include "crash_report.h"
#include "ntrace/base/text.h"
#include "ntrace/base/units.h"
#include "ntrace/diagnose/examine.h"
#include "ntrace/diagnose/failures.h"
#include "ntrace/export/inspection.h"
#include "ntrace/inspect/steady.h"
#include "ntrace/os/exit_hold.h"
#include "ntrace/os/mappings.h"
#include "ntrace/os/process.h"
#include "ntrace/os/thread_states.h"

#define POLL_PERIOD (25 * NT_MILLISECOND)
#define SHORTEST_PERIOD (250 * NT_MILLISECOND)
#define IDLE_PERIOD (60 * NT_MILLISECOND) /* of rounds without a case: shorter than any dump */
#define FIRST_LOOK (600 * NT_MILLISECOND) /* a short run ends unseen */
#define FIRST_PLAIN_LOOK (1500 * NT_MILLISECOND)
#define LONGEST_PERIOD (5 * NT_SECOND)
#define WHOLE_PERIOD (3 * NT_SECOND) /* of looks that stop running threads without a reason */
#define WORTH_TELLING (200 * NT_MILLISECOND) /* the least that a failed case was seen to run */
#define OVERDRAFT ((int64_t)(100 * NT_MILLISECOND)) /* for a look that cannot wait */

enum {
    MOST_FAILURES = 5,
    LOOKS_AT_STOP = 40,
    MOST_REFUSALS = 3 /* a runtime that is just starting cannot be read yet */
};

static void keep(nt_lookout *self)
{
    nt_inspection_present(&self->last, self->name, &self->secrets);
    nt_inspection_store(&self->json, &self->last);
    self->kept_at = self->last.time;
}

static bool open_inspector(nt_lookout *self)
{
    nt_error ignored;

    if (!self->inspector)
        self->inspector = nt_inspector_open(self->pid, &ignored);
    if (self->inspector && !self->meter)
        self->meter = nt_process_meter_open(self->pid, true);
    self->refusals += !self->inspector;
    self->looked_at = uv_hrtime();
    return self->inspector;
}

static void note_framework(void *context, const nt_mapping *mapping)
{
    char *stem = nt_is_program_path(mapping->path) ? nt_program_stem(mapping->path) : NULL;

    ((nt_lookout *)context)->is_host |= stem && nt_is_test_framework(stem);
    free(stem);
}

static void sum_up(nt_lookout *self)
{
    const nt_inspection *last = &self->last;
    nt_findings findings = nt_findings_of(last);

    self->oldest = NULL;
    self->age = self->cases = 0;
    self->is_stuck = false;
    for (size_t n = 0; n < last->count; n++) {
        const nt_node *node = &last->nodes[n];

        self->cases += nt_is_case(node);
        if (nt_is_case(node) && (!self->oldest || node->steady > self->age)) {
            self->oldest = node->label;
            self->age = node->steady;
        }
    }
    for (size_t i = 0; i < findings.count; i++)
        self->is_stuck |= findings.items[i].kind == NT_FOUND_DEADLOCK ||
                          findings.items[i].kind == NT_FOUND_TIMED_CYCLE ||
                          findings.items[i].kind == NT_FOUND_SUSPENSION;
    self->is_host |= self->oldest != NULL;
    self->lacks_stacks = last->gaps & NT_LACKS_STACKS;
    if (!self->age)
        self->watched = self->crowded = self->collecting = 0;
    self->has_moved = false;
    nt_map_free(&self->ended);
    nt_findings_free(&findings);
}

/* Stalls. */

typedef struct {
    uint64_t ran, queued;
} thread_times;

static void add_times(void *context, const nt_thread_usage *usage)
{
    thread_times *times = context;

    times->ran += usage->user + usage->kernel;
    times->queued = NT_MAX(times->queued, usage->queued);
}

/* A process that crowds itself has a core all the while. */
static void read_crowding(nt_lookout *self, uint64_t elapsed)
{
    thread_times times = {0};

    if (self->clocks)
        nt_thread_clocks_read(self->clocks, true, add_times, &times);
    else
        self->clocks = nt_thread_clocks_new(self->pid, false);
    self->crowded += NT_MIN(times.queued, elapsed - NT_MIN(times.ran, elapsed));
}

/* Cases. */

typedef struct {
    bool goes_on;        /* some case does */
    bool has_just_ended; /* one that is worth telling of */
} poll_result;

static poll_result poll_cases(nt_lookout *self, uint64_t now)
{
    poll_result result = {0};

    for (size_t n = 0; n < self->last.count; n++) {
        const nt_node *node = &self->last.nodes[n];

        if (!nt_is_case(node) || nt_map_get(&self->ended, node->id))
            continue;
        if (nt_case_seems_to_go_on(self->inspector, node->id)) {
            result.goes_on = true;
        } else if (nt_gc_state_of(self->inspector) != NT_GC_GONE) {
            *nt_map_at(&self->ended, node->id) = now;
            result.has_just_ended |= node->steady + (now - self->last.time) >= WORTH_TELLING;
        }
    }
    return result;
}

/* Gives each case of the last look the age at which it ended, or was last known to run. */
static void age_cases(nt_lookout *self)
{
    for (size_t n = 0; n < self->last.count; n++) {
        nt_node *node = &self->last.nodes[n];
        uint64_t end = nt_map_get(&self->ended, node->id);

        if (nt_is_case(node))
            node->steady += (end ? end : self->polled_at) - self->last.time;
    }
}

static void keep_failures(nt_lookout *self, const nt_inspection *later)
{
    size_t failed = self->failures < MOST_FAILURES ? nt_mark_failures(&self->last, later) : 0;

    if (!failed)
        return;
    self->failures += (unsigned)failed;
    self->last.stalls.watched = self->watched;
    self->last.stalls.crowded = NT_MIN(self->crowded, self->watched);
    self->last.stalls.collecting = self->collecting;
    age_cases(self);
    keep(self);
}

/*
 * A case that ended before its process is passed off as a plain task. So is an async one after a
 * collection, since the polls may have seen an old copy.
 */
static void keep_last_moments(nt_lookout *self)
{
    nt_process_usage usage = {0};
    bool has_case = false;

    if (self->meter)
        nt_process_meter_read(self->meter, &usage);
    if (self->meter && !self->is_host && !usage.has_ended) /* its memory goes first */
        return;
    age_cases(self);
    for (size_t n = 0; n < self->last.count; n++) {
        nt_node *node = &self->last.nodes[n];

        if (nt_is_case(node) &&
            (nt_map_get(&self->ended, node->id) ||
             (self->has_moved && self->last.nodes[*node->edges].kind != NT_NODE_THREAD)))
            *node = (nt_node){NT_NODE_TASK, .label = "", .edges = node->edges};
        node->flags |= nt_is_case(node) ? NT_IS_ENDED : 0U;
        has_case |= nt_is_case(node);
    }
    if (has_case || (self->last.count && self->last.time != self->kept_at &&
                     (self->was_held || (usage.was_signalled && !self->is_host))))
        keep(self);
    self->oldest = NULL;
    self->is_stuck = false;
    self->rest = 0;
}

static bool has_news(const nt_lookout *self, const nt_inspection *later)
{
    size_t old = 0;

    for (size_t n = 0; n < later->count; n++) {
        if (nt_is_case(&later->nodes[n]) && !later->nodes[n].steady)
            return true;
        old += nt_is_case(&later->nodes[n]);
    }
    return old < self->cases;
}

/* Looks. */

/* What has been the same for long is looked at less often. */
static uint64_t period_of(const nt_lookout *self)
{
    uint64_t age =
        self->is_host || !self->inspector ? self->age / 4 : (self->looked_at - self->met_at) / 2;
    uint64_t period = NT_MIN(SHORTEST_PERIOD + age, LONGEST_PERIOD);

    return self->limit ? NT_MAX(NT_MIN(period, self->limit / 8), SHORTEST_PERIOD) : period;
}

/* On a crowded machine, a thread may not stop in time. That must not make its case young again. */
static bool has_lost_sight(nt_lookout *self, const nt_inspection *later)
{
    for (size_t n = 0; later->gaps & NT_LACKS_STACKS && n < self->last.count; n++) {
        const nt_node *node = &self->last.nodes[n];
        const nt_node *body = nt_is_case(node) ? &self->last.nodes[*node->edges] : NULL;

        for (size_t k = 0; body && body->kind == NT_NODE_THREAD && k < later->count; k++)
            if (later->nodes[k].kind == NT_NODE_THREAD && later->nodes[k].id == body->id &&
                !later->nodes[k].stack.depth && nt_case_seems_to_go_on(self->inspector, node->id))
                return true;
    }
    return false;
}

typedef enum {
    GENTLE,
    WHOLE,
    EITHER
} manner;

static bool look(nt_lookout *self, uint64_t now, manner how)
{
    uint64_t patience = self->limit ? NT_MIN(self->limit / 4, WHOLE_PERIOD) : WHOLE_PERIOD;
    bool is_whole = how == WHOLE || (how == EITHER && self->is_host && self->lacks_stacks &&
                                     now - self->whole_look_at >= patience);
    nt_inspection later = {0};
    nt_error ignored;

    if (nt_inspect(self->inspector, !is_whole, &later, &ignored))
        return false;
    if (is_whole || !self->last.count)
        self->whole_look_at = now;
    if (has_lost_sight(self, &later)) {
        nt_inspection_free(&later);
        return true;
    }
    nt_carry_steady(&self->last, &later);
    nt_renew_cases(&later, &self->ended);
    if (self->oldest || self->clocks)
        read_crowding(self, now - self->looked_at);
    self->has_news |= has_news(self, &later);
    keep_failures(self, &later);
    nt_inspection_free(&self->last);
    self->last = later;
    sum_up(self);
    return true;
}

static void find_framework(nt_lookout *self, uint64_t now)
{
    if (self->is_host || self->inspector || now - self->mapped_at < (now - self->met_at) / 4)
        return;
    nt_each_mapping(self->pid, 0, note_framework, self);
    self->mapped_at = now;
}

/* Whatever it costs, `hang` must know whether tests go on, and whether a suspect is still there. */
static bool is_due(const nt_lookout *self, poll_result poll, int64_t credit, uint64_t now)
{
    uint64_t since = now - self->looked_at;
    bool is_suspect =
        self->is_stuck || (poll.goes_on && self->age + (now - self->last.time) >= self->limit / 2);
    bool is_needed = self->limit && (is_suspect || (self->is_host && since >= self->limit / 4));

    /* Only a test host is looked at early, since most other processes soon end. */
    if (credit == NT_NO_CREDIT || self->has_crashed ||
        now - self->met_at < (self->is_host ? FIRST_LOOK : FIRST_PLAIN_LOOK))
        return false;
    if (poll.has_just_ended && credit > -OVERDRAFT)
        return true;
    return (credit > 0 || is_needed) && since >= period_of(self);
}

/* A crashed process is held while its dump or its report is written. That is its last moment. */
void nt_lookout_round(nt_lookout *self, int64_t credit)
{
    uint64_t now = uv_hrtime(), spent = nt_own_thread_time();
    nt_process_state state = nt_process_state_of(self->pid);
    nt_gc_state gc = self->last.count ? nt_gc_state_of(self->inspector) : NT_GC_AT_REST;
    bool has_gone = self->last.count ? gc == NT_GC_GONE : state == NT_PROCESS_GONE;
    bool is_held = state == NT_PROCESS_FROZEN && nt_process_is_debugged(self->pid);
    bool is_first = !self->last.count;
    poll_result poll = has_gone ? (poll_result){0} : poll_cases(self, now);

    self->has_news = poll.has_just_ended;
    if (self->oldest && !has_gone) {
        self->watched += now - self->polled_at;
        self->collecting += gc == NT_GC_AT_WORK ? now - self->polled_at : 0;
        self->has_moved |= gc != NT_GC_AT_REST;
        self->polled_at = now;
    }
    find_framework(self, now);
    if (!has_gone && (is_held ? !self->was_held : is_due(self, poll, credit, now)) &&
        open_inspector(self)) {
        has_gone = !look(self, now, is_held ? GENTLE : poll.goes_on ? WHOLE : EITHER);
        self->was_held = has_gone ? self->was_held : is_held;
        self->looked_at = now;
        self->polled_at = NT_MAX(self->polled_at, self->last.time);
    }
    /* What a host's first look learns makes all the others cheap, so they need not wait for it. */
    self->cost = is_first && self->is_host ? 0 : nt_own_thread_time() - spent;
    self->rest = self->refusals >= MOST_REFUSALS ? 0 : self->oldest ? POLL_PERIOD : IDLE_PERIOD;
    if (has_gone)
        keep_last_moments(self);
}

/* Most hosts end as they should, and have nothing more to tell. */
void nt_lookout_see_off(nt_lookout *self)
{
    uint64_t now = uv_hrtime();
    poll_result poll = poll_cases(self, now);

    self->cost = 0;
    if (!poll.goes_on && !poll.has_just_ended && nt_exit_is_from_main(self->pid))
        return;
    if (!open_inspector(self) || !look(self, now, GENTLE))
        return;
    self->polled_at = self->last.time;
    /* It is we who stop the threads, and hold up the exit. */
    for (nt_node *node = self->last.nodes; node < self->last.nodes + self->last.count; node++) {
        node->flags &= ~(unsigned)NT_IS_STOPPED;
        node->edge_count = node->kind == NT_NODE_EXIT_HANDLERS ? 0 : node->edge_count;
    }
}

static bool has_stopped_thread(uv_pid_t pid)
{
    nt_live_thread *threads;
    size_t count = nt_thread_states(pid, NULL, NULL, NULL, false, &threads);
    bool found = false;

    for (size_t i = 0; i < count; i++)
        found |= threads[i].is_stopped;
    free(threads);
    return found;
}

/*
 * Its dump will fail, but Wine's writer takes minutes to notice. One that has stopped the process
 * must live to let it go on. If it did so just now, that stop lasts, unlike a GC's or a sampler's.
 */
static void dismiss(uv_pid_t reporter, uv_pid_t pid)
{
    if (nt_process_parent(reporter) != pid || has_stopped_thread(pid))
        return;
    uv_kill(reporter, SIGKILL);
    for (int looks = 0; looks < LOOKS_AT_STOP; looks++) {
        if (nt_process_state_of(reporter) == NT_PROCESS_GONE && !has_stopped_thread(pid))
            return;
        uv_sleep(POLL_PERIOD / NT_MILLISECOND);
    }
    nt_resume_threads(pid);
}

/* Its reporter may have stopped its threads, and no later look could tell more. */
void nt_lookout_see_crash(nt_lookout *self, uv_pid_t reporter, const char *stem)
{
    char *path = nt_crash_report_path(stem, self->pid);
    nt_crash_site site;

    self->cost = 0;
    if (open_inspector(self) && look(self, uv_hrtime(), WHOLE)) {
        for (size_t n = 0; n < self->last.count; n++)
            self->last.nodes[n].flags &= ~(unsigned)NT_IS_STOPPED;
        self->polled_at = self->last.time;
        self->was_held = self->has_crashed = true;
        site = nt_find_crash(self->inspector, reporter);
        if (site.thread)
            nt_crash_report_save(path, &self->last, site);
    }
    dismiss(reporter, self->pid);
    free(path);
}

void nt_lookout_inspect(nt_lookout *self)
{
    nt_error ignored;

    self->cost = 0;
    if (!open_inspector(self))
        return;
    if (!nt_examine(self->inspector, &self->last, &ignored))
        keep(self);
    self->polled_at = self->last.time;
    sum_up(self);
}

void nt_lookout_free(nt_lookout *self)
{
    nt_inspector_close(self->inspector);
    nt_inspection_free(&self->last);
    nt_thread_clocks_free(self->clocks);
    nt_process_meter_close(self->meter);
    nt_map_free(&self->ended);
    nt_secrets_free(&self->secrets);
    nt_buf_free(&self->json);
    free(self->name);
}
