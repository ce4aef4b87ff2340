/*
 * The rows of a profile: this thread had so much of a metric, in this stack, at this time. Like
 * samples share a row, so a thread that sleeps for a minute is one row and not fifty thousand.
 */
#ifndef NT_PROFILE_ROWS_H
#define NT_PROFILE_ROWS_H

#include "ntrace/base/map.h"
#include "ntrace/profile/metric.h"
#include "ntrace/profile/window.h"

/* The labels that every profile has. Later numbers are names of types; see nt_label_text(). */
enum {
    NT_LABEL_RUNNING, /* of a thread sample: in managed code */
    NT_LABEL_WAITING, /* of a thread sample: waiting or in native code; the runtime cannot tell */
    NT_FIRST_OWN_LABEL
};

typedef struct {
    uint64_t start, end; /* nanoseconds */
    uint64_t weight;     /* in the unit of the metric */
    uint64_t count;      /* of the samples or events that it sums up */
    uint32_t stack;
    uint32_t thread; /* an index into the profile's threads, each of which knows its process */
    uint32_t label;
    nt_metric metric;
} nt_row;

static inline bool nt_row_has(const nt_row *row, nt_metric metric)
{
    return row->metric == nt_metrics[metric].rows;
}

/* Returns 0 for a row of another metric. */
static inline uint64_t nt_row_weight(const nt_row *row, nt_metric metric)
{
    if (!nt_row_has(row, metric))
        return 0;
    return metric == NT_METRIC_SAMPLES ? row->count : row->weight;
}

/* {0} is empty. */
typedef struct {
    nt_row *items;
    size_t count, capacity;
    nt_map index; /* of the rows that were merged in */
} nt_rows;

void nt_rows_append(nt_rows *rows, const nt_row *row);

/* Adds `row` to the one with the same thread, stack, label, metric and slice, or appends it. */
void nt_rows_merge(nt_rows *rows, const nt_row *row, nt_slicing slicing);

/* Merges the rows anew, after their stacks or the slices have changed. */
void nt_rows_merge_again(nt_rows *rows, nt_slicing slicing);

void nt_rows_free(nt_rows *rows); /* leaves it empty */

/* How much an output needs to know of when things happened. Less takes less memory. */
typedef enum {
    NT_DETAIL_TOTALS, /* nothing */
    NT_DETAIL_SLICES, /* all the samples of a row lie in the slice of its start */
    NT_DETAIL_ORDER   /* the rows of one thread and metric come in time order */
} nt_detail;

/*
 * Rows, with the stacks that they refer to. A large trace is handed on as several batches, and a
 * stack may then come again under another number. A batch borrows both.
 */
typedef struct {
    const nt_row *rows;
    size_t count;
    const nt_pool *stacks; /* for nt_calls_in(); none is empty */
} nt_batch;

/* Returns the weight of each of the batch's stacks, in an array that the caller frees. */
uint64_t *nt_batch_weights(const nt_batch *batch, nt_metric metric);

#endif
