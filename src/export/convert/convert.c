#include "ntrace/export/convert.h"

#include "ntrace/export/describe.h"

typedef struct {
    const nt_exporter *exporter;
    void *state;
    nt_conversion conversion;
    bool begun;
} exporting;

static bool on_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    exporting *e = context;

    e->conversion.metric = nt_fair_metric(profile, e->conversion.metric);
    /* Nothing is written for a trace that turns out to have nothing to convert. */
    if (!profile->totals.all[e->conversion.metric])
        return true;
    if (!e->begun && e->exporter->begin)
        e->exporter->begin(e->state, &e->conversion);
    e->begun = true;
    e->exporter->batch(e->state, &e->conversion, batch);
    return nt_sink_drain(e->conversion.sink);
}

int nt_export(const nt_exporter *exporter, const nt_query *query, nt_sink *sink,
              nt_analysis *analysis, nt_error *error)
{
    exporting e = {exporter,
                   nt_alloc(1, exporter->state_size),
                   {&analysis->profile, query->metric, nt_query_budget(query), sink}};
    nt_batch_consumer consumer = {nt_metric_bit(query->metric), exporter->detail, on_batch, &e,
                                  exporter->has_lines ? NT_LINES_EVERYWHERE : NT_LINES_NOWHERE};
    int result = nt_analyse(analysis, query, &consumer, error);

    if (!result)
        result = nt_require_metric(analysis, e.conversion.metric, error);
    if (!result && exporter->end)
        exporter->end(e.state, &e.conversion);
    if (exporter->release)
        exporter->release(e.state);
    free(e.state);
    return result;
}
