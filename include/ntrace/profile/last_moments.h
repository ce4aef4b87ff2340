/* What a trace itself tells of how its process ended. */
#ifndef NT_PROFILE_LAST_MOMENTS_H
#define NT_PROFILE_LAST_MOMENTS_H

#include "ntrace/nettrace/job_events.h"
#include "ntrace/profile/frames.h"

typedef struct {
    uint32_t frame;
    uint32_t repeats; /* above 0 in a cycle of calls that recursed at least that often */
} nt_crash_call;

/* {0} is nothing known, which is also the case if the window does not reach the trace's end. */
typedef struct {
    bool exited;      /* the program came to its end, and was not just no longer traced */
    bool tests_ended; /* its test runner has reported that the run is complete */

    bool crashed; /* the rest is from the runtime's crash report */
    nt_crash crash;
    char *message; /* of the exception, or NULL */
    uint64_t crashed_thread;
    nt_crash_call *calls; /* the innermost first */
    size_t call_count, call_capacity;
    char *crashed_test; /* whose code is among those calls, or NULL */
} nt_last_moments;

void nt_last_moments_free(nt_last_moments *moments); /* leaves it empty */

#endif
