/* One metric of a trace, in the formats of other tools. */
#ifndef NT_EXPORT_CONVERT_H
#define NT_EXPORT_CONVERT_H

#include "ntrace/export/sink.h"
#include "ntrace/profile/analysis.h"

/* What a format's writer works with. It borrows the profile and the sink. */
typedef struct {
    const nt_profile *profile;
    nt_metric metric; /* a batch may have rows of others, too */
    size_t budget;    /* bytes, as in the query */
    nt_sink *sink;
} nt_conversion;

/* A format's writer. Its state starts zeroed. */
typedef struct {
    nt_detail detail;
    size_t state_size;
    void (*begin)(void *state, const nt_conversion *conversion); /* may be NULL */
    void (*batch)(void *state, const nt_conversion *conversion, const nt_batch *batch);
    void (*end)(void *state, const nt_conversion *conversion); /* may be NULL */
    void (*release)(void *state);                              /* may be NULL */
    bool has_lines_and_labels; /* without them, a label that tells much becomes a frame */
} nt_exporter;

extern const nt_exporter nt_speedscope_exporter, nt_chromium_exporter;
extern const nt_exporter nt_folded_exporter, nt_pprof_exporter;

/*
 * Writes to `sink` without committing it. A trace with no samples fails before anything is written.
 * The traces of `count` queries are merged. Call nt_analysis_free() afterwards, whatever the
 * result.
 */
int nt_export(const nt_exporter *exporter, const nt_query *query, size_t count, nt_sink *sink,
              nt_analysis *analysis, nt_error *error);

/* Writes the trace itself to `sink`, unpacked and masked, and fills in `reading`. */
int nt_copy_trace(const nt_query *query, nt_sink *sink, nt_reading *reading, nt_error *error);

#endif
