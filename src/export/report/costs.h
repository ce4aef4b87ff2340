/* The sections on allocations, lock contention, exceptions and awaits. */
#ifndef NT_EXPORT_REPORT_COSTS_H
#define NT_EXPORT_REPORT_COSTS_H

#include "text_report.h"

/* The metric that the report was asked for has more rows, and its callers and labels too. */
void nt_report_cost(nt_text_report *r, nt_report *source, nt_metric metric);
cJSON *nt_metrics_json(const nt_report *report);

#endif
