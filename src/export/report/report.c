#include "ntrace/export/report.h"

static bool on_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    nt_report *report = context;

    nt_summary_add(&report->summary, &profile->frames, batch);
    return true;
}

int nt_report_read(nt_report *report, const nt_query *query, nt_error *error)
{
    nt_batch_consumer consumer = {nt_metric_bit(query->metric), NT_DETAIL_TOTALS, on_batch, report};

    *report = (nt_report){.summary = {query->metric}};
    if (nt_analyse(&report->analysis, query, &consumer, error))
        return -1;
    nt_summary_close(&report->summary);
    report->diagnoses = nt_diagnose(&report->analysis);
    return 0;
}

void nt_report_free(nt_report *report)
{
    nt_diagnoses_free(&report->diagnoses);
    nt_summary_free(&report->summary);
    nt_analysis_free(&report->analysis);
}
