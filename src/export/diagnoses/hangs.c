/* Decides what counts as hung in a job, and follows each cause from process to process. */
#include <inttypes.h>
#include <string.h>

#include "inquiry.h"
#include "ntrace/export/inspection.h"

#define HANG_MARK "hang="

/* Where nobody has said how long is too long, a test must have run for this long. */
#define USUAL_LIMIT (60 * NT_SECOND)

enum {
    MOST_OF_PROCESS = 10,
    MOST_CHILDREN = 4,
    STANDING_ROWS = 6
};

static const struct {
    const char *name, *title;
} kinds[] = {
    [NT_CAUSE_WATCHER] = {"file-watcher", "file watcher"},
    [NT_CAUSE_SHUTDOWN] = {"shutdown", "shutdown"},
    [NT_CAUSE_CHILD] = {"child-wait", "child process"},
    [NT_CAUSE_BUSY] = {"busy-loop", "busy loop"},
    [NT_CAUSE_BLOCKED] = {"blocked", "blocked"},
    [NT_CAUSE_AWAIT] = {"endless-await", "endless await"},
    [NT_CAUSE_UNKNOWN] = {"stalled", "stalled"},
};

typedef struct {
    nt_inquiry *all;
    size_t count;
    bool has_fired; /* the condition `hang` */
    uint64_t limit; /* its time; 0 if that is not known */
    uint64_t age;   /* from which a case has hung */
} job_hang;

/* The condition leaves a mark with its limit. */
static void read_marks(job_hang *h, const nt_window *window)
{
    for (size_t i = 0; i < window->mark_count; i++) {
        const char *text = nt_skip_prefix(window->marks[i].label, HANG_MARK);
        nt_error error;

        if (text && window->marks[i].time <= window->to &&
            !nt_parse_duration(text, &h->limit, &error))
            h->has_fired = true;
    }
}

/* Ages are lower bounds, and a case that began with the one that met the limit is as suspect. */
static void find_limit(job_hang *h)
{
    uint64_t oldest = 0, limit;

    for (const nt_inquiry *q = h->all; q < h->all + h->count; q++) {
        uint32_t n;

        read_marks(h, &q->analysis->profile.window);
        h->has_fired |= q->member->facts.flags & NT_PROCESS_WAS_IN_HANG &&
                        q->analysis->profile.window.to >= q->analysis->duration;
        if (nt_count_cases(&q->end.inspection, &n))
            oldest = NT_MAX(oldest, q->end.inspection.nodes[n].steady);
    }
    limit = h->limit ? NT_MIN(h->limit, oldest) : oldest;
    h->age = h->has_fired ? limit - NT_MIN(limit / 4, NT_SECOND) : USUAL_LIMIT;
}

static bool has_ended_by_itself(const nt_inquiry *q)
{
    const nt_job_process *facts = &q->member->facts;
    const nt_last_moments *moments = &q->analysis->last_moments;

    if (q->end.is_fatal)
        return true;
    if (!q->end.is_stored)
        return moments->exited || moments->crashed;
    return !(facts->flags & NT_PROCESS_WAS_IN_HANG) &&
           (nt_has_passed(facts) || moments->crashed || (moments->exited && facts->ending));
}

/* A process that was traced only once the job had hung shows its tests, but not their ages. */
static bool has_ages(const nt_inquiry *q)
{
    const nt_last_seen *last = &q->analysis->last_seen;

    for (size_t i = 0; i < last->count; i++)
        if (last->threads[i].stack.depth && last->threads[i].first_time + NT_SECOND <= last->time)
            return true;
    return !last->seen_count;
}

/* A recording has seen its tests begin, so there a young one is not taken for the oldest. */
static uint64_t least_age(const job_hang *h, const nt_inquiry *q, bool was_in_hang)
{
    if (q->end.is_stored)
        return h->age;
    return was_in_hang && !has_ages(q) ? 0 : NT_MAX(h->age, h->limit / 2);
}

static nt_causes causes_in(const job_hang *h, const nt_inquiry *q, bool with_program)
{
    const nt_job_process *facts = &q->member->facts;
    bool was_there = h->has_fired && (facts->flags & NT_PROCESS_WAS_IN_HANG || !facts->ending);
    bool is_stale = !was_there && q->analysis->profile.window.to >= q->end.time + NT_RECENT;
    uint64_t age = is_stale ? NT_NEVER : least_age(h, q, was_there);

    if (q->is_told || has_ended_by_itself(q))
        return (nt_causes){0};
    return nt_causes_of(&q->end.inspection, &q->end.findings,
                        (nt_suspicion){age, with_program && was_there, is_stale});
}

static void cite_process(nt_diagnosis *diagnosis, const nt_job_process *process)
{
    nt_buf line = {0};

    nt_buf_printf(&line, "process %s (pid %" PRIu32 ")", process->name, process->pid);
    if (process->idle >= NT_SECOND)
        nt_buf_printf(&line, ", idle for %s", nt_show_duration(process->idle).text);
    if (*process->command)
        nt_buf_printf(&line, ": %s", process->command);
    nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}

/* Samples do not say which child a wait is for. */
static void tell_children(nt_inquiry *q, nt_diagnosis *diagnosis, nt_buf *text)
{
    const nt_job_process *child = NULL;
    size_t count = 0;

    for (nt_inquiry *other = q; (other = nt_next_child(q, other, NT_NEVER));)
        if (count++ < MOST_CHILDREN)
            cite_process(diagnosis, child = &other->member->facts);
    if (count == 1)
        nt_buf_printf(text, "; its only child is %s (pid %" PRIu32 ")", child->name, child->pid);
}

static nt_inquiry *inquiry_of(const job_hang *h, const nt_inspection *inspection, uint32_t n)
{
    const nt_node *node = &inspection->nodes[n];

    for (size_t i = 0; node->kind == NT_NODE_PROCESS && i < h->count; i++)
        if (h->all[i].member->facts.pid == node->id &&
            nt_was_alive(&h->all[i].member->facts, NT_NEVER))
            return &h->all[i];
    return NULL;
}

/*
 * It calls itself for the next process on the path, or else for a child beside it, and so at most
 * once for each member.
 */
static void tell_across(const job_hang *h, nt_inquiry *q, const nt_cause *cause,
                        nt_diagnosis *diagnosis, nt_buf *text)
{
    q->is_told = true;
    nt_tell_cause(diagnosis, text, &q->end, cause, false);
    if (cause->kind == NT_CAUSE_CHILD && q->end.inspection.gaps & NT_LACKS_OUTSIDE)
        tell_children(q, diagnosis, text);
    for (size_t at = 0; at <= cause->length; at++) {
        nt_inquiry *next = at < cause->length ? inquiry_of(h, &q->end.inspection, cause->path[at])
                                              : nt_tell_child(q, text, &q->end, cause);
        nt_causes causes;

        if (!next || next <= q)
            continue;
        cite_process(diagnosis, &next->member->facts);
        causes = causes_in(h, next, true);
        if (causes.count && causes.items->kind != NT_CAUSE_UNKNOWN) {
            nt_buf_printf(text, "; in %s, ", next->member->facts.name);
            tell_across(h, next, causes.items, diagnosis, text);
            at = cause->length;
        }
        nt_causes_free(&causes);
    }
}

static char *outcome_of(const job_hang *h, uint64_t age)
{
    if (age < NT_SECOND / 2)
        return nt_strdup(h->has_fired ? "hung" : "had been stuck");
    return nt_format("%s for %s", h->has_fired ? "hung" : "had been stuck",
                     nt_show_duration(age).text);
}

static void cite_standing(nt_diagnosis *diagnosis, const nt_look_back *look)
{
    bool *only = nt_alloc(look->inspection.count, sizeof(*only));

    for (size_t n = 0; n < look->inspection.count; n++)
        only[n] = nt_users_frame(&look->inspection, &look->inspection.nodes[n]) != NT_NO_FRAME;
    nt_describe_chains(&(nt_inspection_view){&look->inspection, &look->findings,
                                             .rows = STANDING_ROWS, .only = only},
                       &diagnosis->evidence);
    free(only);
}

static void add_hang(const job_hang *h, nt_inquiry *q, const nt_cause *cause)
{
    const nt_inspection *inspection = &q->end.inspection;
    const nt_finding *finding =
        cause->kind == NT_CAUSE_FINDING ? &q->end.findings.items[cause->finding] : NULL;
    uint64_t age = cause->blamed != NT_NO_NODE ? inspection->nodes[cause->blamed].steady
                   : h->limit                  ? h->limit
                   : finding && finding->count ? inspection->nodes[*finding->nodes].steady
                                               : 0;
    nt_diagnosis *diagnosis = nt_add_diagnosis(
        q, finding ? nt_finding_name(finding->kind) : kinds[cause->kind].name,
        finding ? nt_finding_title(finding->kind) : kinds[cause->kind].title, outcome_of(h, age));
    nt_buf text = {0};

    nt_set_case(diagnosis, inspection, cause->blamed);
    tell_across(h, q, cause, diagnosis, &text);
    diagnosis->text = nt_buf_detach(&text);
}

static void add_hangs(const job_hang *h, nt_inquiry *q, const nt_causes *causes)
{
    size_t count = NT_MIN(causes->count, MOST_OF_PROCESS), blamed = 0;

    for (size_t i = 0; i < count; i++) {
        add_hang(h, q, &causes->items[i]);
        blamed += causes->items[i].blamed != NT_NO_NODE;
    }
    if (count && causes->hung > blamed)
        nt_strings_format(&q->diagnoses->items[q->diagnoses->count - 1].evidence,
                          "tests that had run as long, and may only be held up: %zu",
                          causes->hung - blamed);
}

static bool is_suspect(const nt_job_process *facts)
{
    return nt_was_alive(facts, NT_NEVER) && !(facts->flags & NT_PROCESS_IS_SDK);
}

/*
 * With no case to start from, the program whose wait tells most stands for the job. Of those that
 * tell alike that is the first, since the processes that it has started are its helpers.
 */
static void add_program(const job_hang *h)
{
    nt_causes best = {0};
    nt_inquiry *chosen = NULL;

    for (nt_inquiry *q = h->all; q < h->all + h->count; q++) {
        nt_causes causes = is_suspect(&q->member->facts) ? causes_in(h, q, true) : (nt_causes){0};

        if (causes.count && causes.items->kind != NT_CAUSE_UNKNOWN &&
            (!chosen || causes.items->doubt < best.items->doubt)) {
            nt_causes_free(&best);
            best = causes;
            chosen = q;
        } else {
            nt_causes_free(&causes);
        }
    }
    if (chosen)
        add_hangs(h, chosen, &best);
    nt_causes_free(&best);
}

/* All that is known then is which processes are idle, and wait for no other. */
static void add_if_stalled(const job_hang *h, nt_inquiry *q)
{
    const nt_job_process *facts = &q->member->facts;
    nt_diagnosis *diagnosis;

    if (!is_suspect(facts) || !(facts->flags & NT_PROCESS_WAS_IN_HANG) || facts->idle < NT_SECOND)
        return;
    /* A member's descendants follow it at once. */
    for (const nt_inquiry *d = q + 1; d < h->all + h->count && d->member->depth > q->member->depth;
         d++)
        if (is_suspect(&d->member->facts))
            return;
    diagnosis = nt_add_diagnosis(q, kinds[NT_CAUSE_UNKNOWN].name, kinds[NT_CAUSE_UNKNOWN].title,
                                 outcome_of(h, facts->idle));
    diagnosis->text = nt_format(
        "I do not know why: it is idle and has no child to wait for, and %s",
        q->end.inspection.count ? "no test is known to be running" : "there are no stacks of it");
    cite_process(diagnosis, facts);
    cite_standing(diagnosis, &q->end);
}

static void add_found(const job_hang *h, bool of_sdk)
{
    for (nt_inquiry *q = h->all; q < h->all + h->count; q++) {
        nt_causes causes = {0};

        if (of_sdk == !!(q->member->facts.flags & NT_PROCESS_IS_SDK))
            causes = causes_in(h, q, false);
        add_hangs(h, q, &causes);
        nt_causes_free(&causes);
    }
}

void nt_diagnose_hangs(nt_inquiry *all, size_t count)
{
    job_hang h = {all, count};
    size_t before;

    if (!count)
        return;
    before = all->diagnoses->count;
    find_limit(&h);
    add_found(&h, false);
    if (!h.has_fired)
        return;
    if (all->diagnoses->count == before)
        add_program(&h);
    if (all->diagnoses->count == before)
        add_found(&h, true);
    before = all->diagnoses->count;
    for (size_t i = 0; i < count && !before; i++)
        add_if_stalled(&h, &all[i]);
}
