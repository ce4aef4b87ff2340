#include "ntrace/export/report.h"

typedef struct {
    nt_report *report;
    nt_metric asked;
    nt_report_form form;
    uint64_t server_started; /* as nt_last_server_start() has it */
} reading;

/* The text has every metric, but only one of the two that sum up the thread samples. */
static bool shows(const reading *r, nt_metric metric)
{
    if (r->form == NT_REPORT_JSON)
        return true;
    if (r->form == NT_REPORT_TEXT && metric >= NT_METRIC_CPU)
        return metric > NT_METRIC_CPU || r->asked != NT_METRIC_WALL;
    return metric == nt_fair_metric(&r->report->analysis.profile, r->asked);
}

static bool on_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    reading *r = context;

    r->server_started = nt_last_server_start(&profile->frames, batch, r->server_started);
    for (nt_summary *s = r->report->summaries; s && s < r->report->summaries + NT_METRIC_COUNT; s++)
        if (shows(r, s->metric))
            nt_summary_add(s, &profile->frames, batch);
    return true;
}

int nt_report_read(nt_report *report, const nt_query *query, nt_report_form form, nt_error *error)
{
    reading r = {report, query->metric, form};
    /* The thread samples are always read: the notes and the list of threads depend on them. */
    nt_batch_consumer consumer = {nt_metric_bit(NT_METRIC_WALL), NT_DETAIL_TOTALS, on_batch, &r,
                                  form == NT_REPORT_TOP ? NT_LINES_IN_FACTS : NT_LINES_EVERYWHERE};
    nt_ready ready;

    *report = (nt_report){0};
    for (int metric = 0; metric < NT_METRIC_COUNT; metric++) {
        report->summaries[metric].metric = (nt_metric)metric;
        if (shows(&r, (nt_metric)metric))
            consumer.metrics |= nt_metric_bit((nt_metric)metric);
    }
    if (nt_analyse(&report->analysis, query, &consumer, error))
        return -1;
    report->metric = nt_fair_metric(&report->analysis.profile, query->metric);
    for (size_t metric = 0; metric < NT_METRIC_COUNT; metric++)
        nt_summary_close(&report->summaries[metric]);
    report->groups = nt_group_threads(&report->analysis);
    report->alone = nt_job_report_of_trace(&report->analysis);
    ready = nt_find_ready(&report->analysis, r.server_started);
    if (form == NT_REPORT_JSON || (form == NT_REPORT_TEXT && nt_may_be_news(ready)))
        nt_startup_read(&report->startup, &report->analysis, query, ready);
    return 0;
}

void nt_report_free(nt_report *report)
{
    nt_startup_free(&report->startup);
    nt_job_report_free(&report->alone);
    nt_thread_groups_free(&report->groups);
    for (size_t metric = 0; metric < NT_METRIC_COUNT; metric++)
        nt_summary_free(&report->summaries[metric]);
    nt_analysis_free(&report->analysis);
}
