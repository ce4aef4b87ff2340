/* Decides what counts as hung in each process of a job, and asks each kind of diagnosis in turn. */
#include "inquiry.h"

#define HANG_MARK "hang="

/* Where nobody has said how long is too long, a test must have run for this long. */
#define USUAL_LIMIT (60 * NT_SECOND)

enum {
    MOST_CHAINS = 64
};

/* The most certain first. */
static const nt_diagnosis_kind *const kinds[] = {
    &nt_stack_overflow, &nt_crashed,   &nt_killed,         &nt_lock_ring,     &nt_starved_pool,
    &nt_child_wait,     &nt_busy_loop, &nt_blocked_thread, &nt_endless_await, &nt_stalled,
};

/*
 * Returns the time by which a test must have begun to count as hung, or 0. The condition leaves a
 * mark with its limit. A test that began with the one that met the limit is as suspect as that.
 */
static uint64_t find_deadline(nt_inquiry *inquiry)
{
    const nt_window *window = &inquiry->analysis->profile.window;
    uint64_t time = window->to, limit = USUAL_LIMIT;

    for (const nt_timed_mark *mark = window->marks;
         mark && mark < window->marks + window->mark_count; mark++) {
        const char *text = nt_skip_prefix(mark->label, HANG_MARK);
        uint64_t asked;
        nt_error error;

        if (text && mark->time <= window->to && !nt_parse_duration(text, &asked, &error)) {
            inquiry->hang_fired = true;
            time = mark->time;
            limit = asked - NT_MIN(asked / 4, NT_SECOND);
        }
    }
    return time - NT_MIN(time, limit);
}

static void find_chains(nt_inquiry *inquiry)
{
    const nt_analysis *analysis = inquiry->analysis;
    const nt_test_list *running = &analysis->tests.running;
    uint64_t deadline = find_deadline(inquiry);
    bool is_alive = !analysis->last_moments.exited && !analysis->last_moments.crashed;
    nt_link program = nt_link_of_program(&inquiry->waits);

    inquiry->chains = nt_alloc(NT_MIN(running->count, MOST_CHAINS) + 1, sizeof(nt_chain));
    for (size_t i = 0; i < NT_MIN(running->count, MOST_CHAINS); i++) {
        const nt_test *test = &running->items[i];
        nt_chain *chain = &inquiry->chains[inquiry->chain_count++];
        nt_link first = {.await = test->await};

        if (test->thread)
            first = nt_link_of_thread(&inquiry->waits, nt_thread_id(analysis, test->thread));
        *chain = nt_chain_from(&inquiry->waits, first);
        chain->test = test;
        chain->is_hung = is_alive && test->start < deadline;
    }
    if (!running->count && nt_is_link(&program) &&
        !(inquiry->member->facts.flags & NT_PROCESS_IS_SDK)) {
        inquiry->chains[inquiry->chain_count++] = nt_chain_from(&inquiry->waits, program);
        inquiry->chains->is_hung = is_alive && inquiry->hang_fired;
    }
}

static bool has_firm_diagnosis(const nt_inquiry *inquiry)
{
    const nt_diagnoses *all = inquiry->diagnoses;

    return all->count > inquiry->first && !kinds[all->items[inquiry->first].doubt]->may_be_victim;
}

static void ask(nt_inquiry *inquiry, unsigned doubt)
{
    nt_diagnoses *all = inquiry->diagnoses;
    size_t before = all->count;

    inquiry->kind = kinds[doubt];
    if (inquiry->kind->may_be_victim && has_firm_diagnosis(inquiry))
        return;
    if (inquiry->kind->examine)
        inquiry->kind->examine(inquiry);
    for (size_t i = 0; i < inquiry->chain_count && inquiry->kind->explain; i++)
        if (inquiry->chains[i].is_hung && !inquiry->chains[i].is_explained)
            inquiry->kind->explain(inquiry, &inquiry->chains[i]);
    for (size_t i = before; i < all->count; i++)
        all->items[i].doubt = doubt;
}

static void inquire(const nt_traced_job *job, const nt_job_member *member, nt_diagnoses *diagnoses)
{
    static const nt_analysis untraced;
    const nt_analysis *analysis = member->trace_count ? nt_last_trace(member) : &untraced;
    nt_inquiry inquiry = {
        .job = job,
        .member = member,
        .analysis = analysis,
        .frames = &analysis->profile.frames,
        .waits = nt_waits_of(analysis),
        .diagnoses = diagnoses,
        .first = diagnoses->count,
    };

    find_chains(&inquiry);
    for (unsigned doubt = 0; doubt < NT_COUNT(kinds); doubt++)
        ask(&inquiry, doubt);
    free(inquiry.chains);
    nt_strings_free(&inquiry.texts);
    nt_waits_free(&inquiry.waits);
}

void nt_diagnosis_free(nt_diagnosis *diagnosis)
{
    free(diagnosis->process);
    free(diagnosis->outcome);
    free(diagnosis->threads);
    free(diagnosis->text);
    nt_frames_free(&diagnosis->frames);
    nt_strings_free(&diagnosis->evidence);
}

/*
 * When one test hangs, the job's other processes are stopped with it, wherever they happen to wait.
 * And that a process has stalled is worth saying only if nothing else is known.
 */
static void drop_bystanders(nt_diagnoses *all)
{
    bool has_test = false, has_cause = false;
    size_t kept = 0;

    for (size_t i = 0; i < all->count; i++) {
        has_test |= all->items[i].test != NULL;
        has_cause |= !all->items[i].is_last_resort;
    }
    for (nt_diagnosis *diagnosis = all->items; diagnosis && diagnosis < all->items + all->count;
         diagnosis++) {
        const nt_diagnosis_kind *kind = kinds[diagnosis->doubt];

        if ((has_test && !diagnosis->test && kind->explain) ||
            (has_cause && diagnosis->is_last_resort))
            nt_diagnosis_free(diagnosis);
        else
            all->items[kept++] = *diagnosis;
    }
    all->count = kept;
}

/* It keeps the order of equals, which qsort() need not. */
static nt_diagnosis *sorted_by_doubt(const nt_diagnoses *all)
{
    nt_diagnosis *sorted = nt_alloc(all->capacity + 1, sizeof(*sorted));
    size_t count = 0;

    for (unsigned doubt = 0; doubt < NT_COUNT(kinds); doubt++)
        for (size_t i = 0; i < all->count; i++)
            if (all->items[i].doubt == doubt)
                sorted[count++] = all->items[i];
    return sorted;
}

nt_diagnoses nt_diagnose(const nt_traced_job *job)
{
    nt_diagnoses all = {0};
    nt_diagnosis *sorted;

    for (size_t i = 0; i < job->member_count; i++)
        inquire(job, &job->members[i], &all);
    if (!all.count)
        return all;
    drop_bystanders(&all);
    sorted = sorted_by_doubt(&all);
    free(all.items);
    all.items = sorted;
    return all;
}

void nt_diagnoses_free(nt_diagnoses *diagnoses)
{
    for (size_t i = 0; i < diagnoses->count; i++)
        nt_diagnosis_free(&diagnoses->items[i]);
    free(diagnoses->items);
    *diagnoses = (nt_diagnoses){0};
}
