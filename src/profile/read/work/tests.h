/*
 * The collector of nt_tests. xUnit sends an event when a test starts and when it ends. The other
 * frameworks send none, so there a test shows only as its method: when that is first compiled, on
 * stacks, and in awaits.
 */
#ifndef NT_PROFILE_READ_WORK_TESTS_H
#define NT_PROFILE_READ_WORK_TESTS_H

#include "ntrace/profile/analysis.h"

/* Start with `analysis`, which it borrows, and zero for the rest. */
typedef struct {
    nt_analysis *analysis;

    struct nt_test_log *logs; /* by the number of the name */
    size_t log_capacity;
    bool has_cases; /* xUnit 3 has told of one */
    nt_buf scratch;
} nt_test_logs;

/* Takes any event, from before the window too, where a test may have begun. */
void nt_test_logs_add(nt_test_logs *logs, const nt_event *event, uint64_t time);

/* Call it once the sightings, the awaits and the last moments are complete. */
void nt_test_logs_close(nt_test_logs *logs, const nt_methods *methods,
                        const nt_trace_header *header);

void nt_test_logs_free(nt_test_logs *logs); /* leaves only what it started with */

#endif
