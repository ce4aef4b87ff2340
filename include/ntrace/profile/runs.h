/* Samples, in runs: a thread that sleeps for a minute is one row, not fifty thousand. */
#ifndef NT_PROFILE_RUNS_H
#define NT_PROFILE_RUNS_H

#include "ntrace/base/map.h"
#include "ntrace/profile/window.h"

typedef struct {
    uint64_t start, end;
    uint64_t samples;
    uint32_t stack;
    unsigned thread : 31; /* an index, below NT_MAX_THREADS */
    unsigned running : 1; /* in managed code; otherwise waiting or in native code */
} nt_run;

/* {0} is empty. */
typedef struct {
    nt_run *items;
    size_t count, capacity;
    nt_map index;
} nt_runs;

void nt_runs_append(nt_runs *runs, const nt_run *run);

/* Adds `run` to the row with the same thread, stack, state and slice, or as a new one. */
void nt_runs_merge(nt_runs *runs, const nt_run *run, nt_slicing slicing);

/* Merges the rows anew, after their stacks or the slices have changed. */
void nt_runs_merge_again(nt_runs *runs, nt_slicing slicing);

void nt_runs_free(nt_runs *runs); /* it is empty again */

#endif
