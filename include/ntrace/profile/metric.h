/* What the weights of a profile measure. A weight is a whole number in its metric's unit. */
#ifndef NT_PROFILE_METRIC_H
#define NT_PROFILE_METRIC_H

#include "ntrace/base/units.h"

typedef enum {
    NT_METRIC_SAMPLES, /* has no rows of its own: it counts the samples in those of the next */
    NT_METRIC_WALL,    /* the time that a thread spent in a stack, running or not */
    NT_METRIC_CPU,
    NT_METRIC_ALLOC,
    NT_METRIC_LOCK,
    NT_METRIC_EXCEPTION,
    NT_METRIC_AWAIT, /* the time that an async method spent suspended */
    NT_METRIC_HEAP   /* live bytes; a stack is the path that holds them */
} nt_metric;

enum {
    NT_METRIC_COUNT = NT_METRIC_HEAP + 1
};

typedef enum {
    NT_UNIT_COUNT,
    NT_UNIT_NANOSECONDS,
    NT_UNIT_BYTES
} nt_unit;

typedef struct {
    const char *name;
    nt_unit unit;
    nt_metric rows;    /* the metric of the rows that it is read from */
    const char *label; /* what the labels of those rows tell: "state", "type" or "holder" */
    const char *title; /* for a heading */
    bool is_sampled;   /* its weights are estimates from samples, not sums of every event */
    const char *with;  /* the name for `collect --with` that records it, or NULL */
    /* Where a format has no labels, a label is an innermost frame that starts so. NULL for none. */
    const char *label_as_frame;
} nt_metric_info;

extern const nt_metric_info nt_metrics[NT_METRIC_COUNT];

nt_label nt_show_weight(nt_metric metric, uint64_t weight); /* 2.5s, 1.7 MB or 60,312 */
const char *nt_unit_name(nt_unit unit);                     /* as pprof spells it */

/* A set of metrics is a union of these bits. */
static inline unsigned nt_metric_bit(nt_metric metric)
{
    return 1U << nt_metrics[metric].rows;
}

#define NT_ALL_METRICS ((1U << NT_METRIC_COUNT) - 1)

#endif
