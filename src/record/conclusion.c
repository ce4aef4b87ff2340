#include "conclusion.h"

#include "ntrace/os/memory.h"
#include "ntrace/os/self.h"

static nt_session_summary summary_of(const nt_conclusion *c)
{
    return (nt_session_summary){
        .session = nt_registration_name(c->registration),
        .stop_reason = c->facts.stop_reason,
        .command_exit_code = c->facts.job.exit_code,
        .cpu_time = c->facts.job.cpu_time,
        .outcome = c->outcome,
        .verdict = c->verdict.text ? &c->verdict : NULL,
    };
}

/* For a command that runs on: the outcome so far goes where `stop` finds it. */

static void note_published(nt_conclusion *c)
{
    c->is_published = true;
}

static void publish_files(nt_conclusion *c)
{
    nt_session_summary summary = summary_of(c);

    nt_registration_publish(c->registration, &summary, -1);
    c->next_step = note_published;
}

static void write_early_summary(nt_conclusion *c)
{
    nt_session_summary summary = summary_of(c);

    if (!c->facts.job.is_disturbed)
        nt_summary_file_write(c->summary_file, &summary);
    c->next_step = publish_files;
}

/* Once the command is over, or if there is none. */

static void note_ended(nt_conclusion *c)
{
    c->is_published = c->has_ended = true;
}

static void publish_exit_code(nt_conclusion *c)
{
    const nt_record_config *config = c->outcome->config;
    nt_session_summary summary = summary_of(c);

    if (nt_summary_file_has_failed(c->summary_file) && !c->exit_code &&
        (!config->command || config->strict))
        c->exit_code = NT_EXIT_TRACE;
    c->is_published = false;
    nt_registration_publish(c->registration, &summary, c->exit_code);
    c->next_step = note_ended;
}

static void write_summary(nt_conclusion *c)
{
    nt_session_summary summary = summary_of(c);

    nt_summary_file_write(c->summary_file, &summary);
    c->next_step = publish_exit_code;
}

static void read_verdict(void *context)
{
    nt_conclusion *c = context;
    char *workspace = nt_getenv("GITHUB_WORKSPACE");

    c->verdict = nt_verdict_read(&c->paths, c->standing, workspace);
    free(workspace);
}

static void on_verdict_read(void *context)
{
    nt_strings_free(&((nt_conclusion *)context)->paths);
    free(((nt_conclusion *)context)->standing);
    nt_memory_give_back();
}

static void ask_for_verdict(nt_conclusion *c)
{
    const nt_trace_results *traces = &c->outcome->traces;

    for (size_t i = 0; i < traces->count; i++)
        if (!traces->items[i].is_lost && traces->items[i].stamp.exists)
            nt_strings_add(&c->paths, traces->items[i].path);
    c->standing = nt_strdup(c->facts.standing);
    if (c->paths.count || c->standing)
        nt_work_queue_add(c->outcome->chores, read_verdict, on_verdict_read, c);
}

static void settle_exit_code(nt_conclusion *c)
{
    const nt_record_config *config = c->outcome->config;
    const nt_launch_state *job = &c->facts.job;
    nt_job_ending ending = {job->exit_code, job->terminated_by, nt_outcome_exit_code(c->outcome),
                            config->on_stop, config->strict};
    bool went_well;

    c->exit_code = config->command ? nt_fate_exit_code(ending) : ending.traces_exit_code;
    went_well = !c->exit_code && !job->is_disturbed && !c->facts.condition_fired &&
                !c->outcome->dumps.count && !c->outcome->snapshots.count;
    if (went_well && config->keep_on == NT_KEEP_ON_FAILURE) {
        nt_outcome_delete_all(c->outcome);
        nt_dumps_delete_reports(c->dumps);
    }
    if (!went_well && config->gives_verdict)
        ask_for_verdict(c);
    c->next_step = write_summary;
}

static void check_files(nt_conclusion *c)
{
    nt_outcome_check_files(c->outcome);
    if (c->facts.job.is_over)
        nt_dumps_find_crashes(c->dumps);
    c->next_step = c->facts.job.is_over ? settle_exit_code : write_early_summary;
}

void nt_conclusion_advance(nt_conclusion *conclusion, const nt_session_facts *facts)
{
    nt_conclusion *c = conclusion;

    c->facts = *facts;
    while (!c->has_ended && nt_work_queue_is_idle(c->outcome->chores)) {
        void (*step)(nt_conclusion *) = c->next_step ? c->next_step : check_files;

        if (!c->next_step && c->is_published && !facts->job.is_over)
            return;
        c->next_step = NULL;
        step(c);
    }
}

void nt_conclusion_abandon(nt_conclusion *conclusion)
{
    nt_registration_withdraw(conclusion->registration);
    conclusion->next_step = note_ended;
}

void nt_conclusion_free(nt_conclusion *conclusion)
{
    if (conclusion->verdict.text)
        nt_verdict_free(&conclusion->verdict);
}
