#include "ntrace/export/convert.h"

#include "ntrace/export/describe.h"

typedef struct {
    const nt_exporter *exporter;
    void *state;
    nt_sink *sink;
    bool begun;
} conversion;

static bool on_batch(void *context, nt_analysis *analysis, const nt_batch *batch)
{
    conversion *c = context;

    if (!c->begun && c->exporter->begin)
        c->exporter->begin(c->state, analysis, c->sink);
    c->begun = true;
    c->exporter->batch(c->state, analysis, batch, c->sink);
    return nt_sink_drain(c->sink);
}

int nt_export(const nt_exporter *exporter, const nt_query *query, nt_sink *sink,
              nt_analysis *analysis, nt_error *error)
{
    conversion c = {exporter, nt_alloc(1, exporter->state_size), sink};
    nt_batch_consumer consumer = {exporter->detail, on_batch, &c};
    int result = nt_analyse(analysis, query, &consumer, error);

    if (!result)
        result = nt_require_samples(analysis, error);
    if (!result && exporter->end)
        exporter->end(c.state, analysis, sink);
    if (exporter->release)
        exporter->release(c.state);
    free(c.state);
    return result;
}
