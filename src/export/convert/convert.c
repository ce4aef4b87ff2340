#include "ntrace/export/convert.h"

#include "ntrace/export/describe.h"

typedef struct {
    const nt_exporter *exporter;
    void *state;
    nt_conversion conversion;
    bool begun;
} exporting;

static uint32_t label_frame(nt_profile *profile, const nt_row *row)
{
    char *name = nt_format("[%s %s]", nt_metrics[row->metric].label_as_frame,
                           nt_label_text(profile, row->label));
    uint32_t frame = nt_frame_placeholder(&profile->frames, name);

    free(name);
    return frame;
}

/* Which thread had an event says little, so all become one. Each stack ends in its row's label. */
static void export_flat(exporting *e, nt_profile *profile, const nt_batch *batch)
{
    nt_rows rows = {0};
    nt_pool stacks = {0};
    nt_buf frames = {0};

    for (size_t i = 0; i < batch->count; i++) {
        nt_row row = batch->rows[i];
        nt_calls calls = nt_calls_in(batch->stacks, row.stack);

        nt_buf_resize(&frames, 0);
        if (nt_metrics[row.metric].label_as_frame)
            nt_buf_add(&frames, &(uint32_t){label_frame(profile, &row)}, sizeof(uint32_t));
        nt_buf_add(&frames, calls.frames, calls.depth * sizeof(*calls.frames));
        row.stack = nt_intern(&stacks, frames.data, frames.length);
        row.thread = 0;
        nt_rows_append(&rows, &row);
    }
    e->exporter->batch(e->state, &e->conversion, &(nt_batch){rows.items, rows.count, &stacks});
    nt_buf_free(&frames);
    nt_pool_free(&stacks);
    nt_rows_free(&rows);
}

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
    if (e->conversion.metric > NT_METRIC_CPU && !e->exporter->has_lines_and_labels)
        export_flat(e, profile, batch);
    else
        e->exporter->batch(e->state, &e->conversion, batch);
    return nt_sink_drain(e->conversion.sink);
}

/* The analysis is that of the first trace, but with the rows of them all. */
static int analyse_all(exporting *e, const nt_query *queries, size_t count,
                       nt_batch_consumer consumer, nt_analysis *analysis, nt_error *error)
{
    nt_batch all;
    int result;

    if (count == 1)
        return nt_analyse(analysis, queries, &consumer, error);
    consumer.batch = NULL;
    result = nt_analyse(analysis, queries, &consumer, error);
    for (size_t i = 1; i < count && !result; i++) {
        nt_analysis other;

        result = nt_analyse(&other, &queries[i], &consumer, error);
        if (!result)
            nt_profile_merge(&analysis->profile, &other.profile);
        nt_analysis_free(&other);
    }
    all = nt_profile_batch(&analysis->profile);
    if (!result)
        on_batch(e, &analysis->profile, &all);
    return result;
}

int nt_export(const nt_exporter *exporter, const nt_query *query, size_t count, nt_sink *sink,
              nt_analysis *analysis, nt_error *error)
{
    exporting e = {exporter,
                   nt_alloc(1, exporter->state_size),
                   {&analysis->profile, query->metric, nt_query_budget(query), sink}};
    nt_batch_consumer consumer = {nt_metric_bit(query->metric),
                                  exporter->detail,
                                  on_batch,
                                  &e,
                                  exporter->has_lines_and_labels ? NT_LINES_EVERYWHERE
                                                                 : NT_LINES_NOWHERE,
                                  true};
    int result = analyse_all(&e, query, count, consumer, analysis, error);

    if (!result)
        result = nt_require_metric(analysis, e.conversion.metric, error);
    if (!result && exporter->end)
        exporter->end(e.state, &e.conversion);
    if (exporter->release)
        exporter->release(e.state);
    free(e.state);
    return result;
}

static bool pass_on(void *sink, const void *bytes, size_t length)
{
    nt_sink_write(sink, bytes, length);
    return nt_sink_drain(sink);
}

int nt_copy_trace(const nt_query *query, nt_sink *sink, nt_reading *reading, nt_error *error)
{
    return nt_read_trace(query->path, &(nt_read_options){{.context = sink}, .bytes = pass_on},
                         reading, error);
}
