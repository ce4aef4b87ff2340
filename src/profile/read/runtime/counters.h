/* The collector of EventCounters, and of the instruments of System.Diagnostics.Metrics. */
#ifndef NT_PROFILE_READ_RUNTIME_COUNTERS_H
#define NT_PROFILE_READ_RUNTIME_COUNTERS_H

#include "ntrace/profile/event_stats.h"

/* {0} has seen nothing. */
typedef struct {
    double interval;  /* the seconds that the instruments' next values cover; 0 if unknown */
    double elapsed;   /* the seconds of all the intervals before that */
    nt_pool relative; /* the names of the up-down counters that count from the session's start */
} nt_counters;

/* For every event, also before the time that is asked for. */
void nt_counters_meet(nt_counters *counters, const nt_event *event);

void nt_counters_add(nt_counters *counters, const nt_event *event, nt_event_sums *sums);
void nt_counters_free(nt_counters *counters);

#endif
