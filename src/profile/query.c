#include "ntrace/profile/analysis.h"

#include <string.h>

#include "ntrace/base/units.h"

#define USUAL_BUDGET ((size_t)(32 * NT_MB))

int nt_query_read(const nt_query *query, nt_read_options options, nt_reading *reading,
                  nt_error *error)
{
    options.series = query->series;
    options.consumer.pid = query->pid;
    options.progress = query->progress;
    return nt_read_trace(query->path, &options, reading, error);
}

const char *nt_query_name(const nt_query *query)
{
    return strcmp(query->path, "-") == 0 ? "stdin" : query->path;
}

size_t nt_query_budget(const nt_query *query)
{
    return query->budget ? query->budget : USUAL_BUDGET;
}
