/*
 * Two runs compared in one metric, by method and by test. Each stack counts for the application's
 * innermost method in it, so the methods' changes add up to that of the total, and a method answers
 * for the other code that it calls. docs/reading.md says how a change is told from noise.
 */
#ifndef NT_PROFILE_COMPARISON_H
#define NT_PROFILE_COMPARISON_H

#include "ntrace/profile/analysis.h"
#include "ntrace/profile/call_site.h"

typedef enum {
    NT_BEFORE,
    NT_AFTER
} nt_side;

enum {
    NT_SIDE_COUNT = NT_AFTER + 1,
    NT_MOST_INLINED = 4 /* callers that are asked whether they have taken over a method's cost */
};

typedef enum {
    NT_TREND_NONE, /* the difference is within the noise */
    NT_TREND_GREW,
    NT_TREND_SHRANK,
    NT_TREND_MOVED /* to or from its caller, as when a method is inlined in one run only */
} nt_trend;

const char *nt_trend_name(nt_trend trend); /* "noise", "grew", "shrank" or "moved" */

/* One thing as the two runs had it. Weights are in the metric's unit. */
typedef struct {
    const char *name;  /* borrowed from the comparison; a method's is its brief one */
    uint32_t function; /* of a method */
    uint32_t callee;   /* a frame, in `helpers` */
    bool is_application;
    uint64_t weights[NT_SIDE_COUNT];
    uint64_t waiting[NT_SIDE_COUNT]; /* the part of a wall time in which it did not run */
    double variances[NT_SIDE_COUNT]; /* of the weights, from the luck of sampling */

    /* Once the comparison is closed: */
    nt_trend trend;
    double noise; /* the largest difference that two like runs would show */
} nt_change;

static inline double nt_growth(const nt_change *change)
{
    return (double)change->weights[NT_AFTER] - (double)change->weights[NT_BEFORE];
}

/* Once closed: what grew, what shrank and then the rest, each with the largest difference first. */
typedef struct {
    nt_change *items;
    size_t count, capacity;
} nt_changes;

/* What is known of one side's traces. */
typedef struct {
    size_t trace_count;
    uint64_t idle;        /* the wall time of idle framework threads, which is left out */
    unsigned cpu_sources; /* a bit for each nt_cpu_source */
    bool has_only_heaps;  /* `ntrace heap` has saved them */
    bool has_test_bounds; /* some tests' times are only lower bounds */
} nt_run;

typedef struct nt_comparison nt_comparison;

/* Start with the members before the blank line, and zero for the rest. */
struct nt_comparison {
    nt_metric metric;
    /*
     * Optional. It gets the rows that count, with the frames of `profile`. A row's thread is its
     * side, and its label is NT_FIRST_OWN_LABEL plus the function that it counts for. It returns
     * whether to go on, as an nt_batch_consumer's does.
     */
    bool (*on_batch)(void *context, nt_profile *profile, const nt_batch *batch);
    void *context;

    nt_profile profile; /* only its frames are used, which both sides share */
    nt_run runs[NT_SIDE_COUNT];
    nt_change total;
    nt_changes methods;
    nt_changes helpers; /* for a method, what counts for one of the application's that it calls */
    nt_changes tests;   /* the metric, under each test's method */
    nt_changes test_times;              /* nanoseconds from each test's start to its end */
    nt_changes call_counts, call_times; /* of outgoing calls, by their shape and their owner */
    nt_pool test_names, timed_names, call_names;
    nt_pool helper_frames; /* those of the callee and its caller */
    nt_map calls;          /* weights by a method and the application's method that called it */
    nt_map sites;          /* growths, with a sign, by the two frames of an nt_call_site */

    /* Once it is closed: */
    double drift; /* after over before, for the typical method; 1 if that is not known */
    const nt_change *method, *test; /* those that best explain a growth, or NULL */
    nt_call_site site;              /* within `method`, if one has most of its growth */
    bool is_test_timed;             /* `test` is one of `test_times` */
};

/* Reads one more trace of a side. Free the analysis afterwards, whatever the result. */
int nt_comparison_read(nt_comparison *comparison, nt_side side, const nt_query *query,
                       nt_analysis *analysis, nt_error *error);

/* After the last trace: judges and sorts the changes. */
void nt_comparison_close(nt_comparison *comparison);

void nt_comparison_free(nt_comparison *comparison);

/* Whether one side's CPU time came from CPU samples and the other's is an estimate. */
static inline bool nt_has_unlike_sources(const nt_comparison *comparison)
{
    return comparison->runs[NT_BEFORE].cpu_sources != comparison->runs[NT_AFTER].cpu_sources;
}

#endif
