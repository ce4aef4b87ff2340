/* What the collector of requests may ask that of calls. */
#ifndef NT_PROFILE_READ_WORK_CALLS_H
#define NT_PROFILE_READ_WORK_CALLS_H

#include "../collector.h"

/* Calls whose stacks have no names yet. {0} is none; free the items. */
typedef struct {
    struct nt_call_tally *items;
    size_t count, capacity;
    uint64_t busy; /* how long at least one of them was open */
} nt_call_tallies;

/* The activity within which an open call has begun this one; or else the same. */
uint64_t nt_activity_around(const nt_pass *pass, uint64_t activity);

/*
 * Tells of a request that ends at `time`, and returns its calls. They count for `route`, which must
 * last as long as the analysis.
 */
nt_call_tallies nt_calls_of_request(const nt_pass *pass, uint64_t activity, const char *route,
                                    uint64_t time);

/* For a collector that is closing. The caller frees the items. */
nt_call_groups nt_name_calls(const nt_pass *pass, const nt_call_tallies *tallies);

#endif
