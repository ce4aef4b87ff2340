/*
 * Reads a trace for its samples and findings.
 *
 * Names come at the end of a trace, so samples wait in memory until then. That takes one pass.
 * When they outgrow the budget, a file is read to its end for the names alone, and then again,
 * with each budget's worth of samples handed on as a batch. A pipe cannot be, and takes what
 * memory it needs.
 */
#ifndef NT_PROFILE_ANALYSIS_H
#define NT_PROFILE_ANALYSIS_H

#include "ntrace/nettrace/reader.h"
#include "ntrace/profile/findings.h"
#include "ntrace/profile/samples.h"

/* What every command that reads a trace is told. It borrows the texts. */
typedef struct {
    const char *path; /* "-" is stdin */
    const char *from, *to;
    bool managed_only;
    size_t budget; /* bytes; 0 for the usual */
    nt_progress progress;
} nt_query;

bool nt_query_can_repeat(const nt_query *query);
const char *nt_query_name(const nt_query *query); /* its path, or "stdin" */

/* What ran. Each text is NULL if the trace does not say. */
typedef struct {
    char *command;
    char *platform; /* "Linux x64" */
    char *runtime;  /* "8.0.15" */
    char *seal_reason;
} nt_process_facts;

typedef struct {
    const char *path; /* nt_query_name() */
    nt_reading reading;
    uint64_t duration;
    nt_window window;
    nt_process_facts process;
    nt_frames frames;
    /* These two cover the window. */
    nt_samples samples;
    nt_findings findings;
} nt_analysis;

/*
 * Gets the samples. By its first batch the reading, duration, window and process are final, and
 * the frames and threads that the batch refers to exist. False gives up the rest.
 */
typedef struct {
    nt_detail detail;
    bool (*batch)(void *context, nt_analysis *analysis, const nt_batch *batch);
    void *context;
} nt_batch_consumer;

/* Call nt_analysis_free() afterwards, whatever the result. `analysis` must not move. */
int nt_analyse(nt_analysis *analysis, const nt_query *query, const nt_batch_consumer *consumer,
               nt_error *error);
void nt_analysis_free(nt_analysis *analysis);

#endif
