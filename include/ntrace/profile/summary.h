/* What a report says of the samples: the hottest methods, and where the threads were at the end. */
#ifndef NT_PROFILE_SUMMARY_H
#define NT_PROFILE_SUMMARY_H

#include "ntrace/profile/groups.h"

/* In samples. A method that recurses counts once in a sample's total. */
typedef struct {
    uint32_t frame;
    const char *name;
    uint64_t self, total;
    uint64_t running_self, running_total;
    uint32_t caller;      /* the most telling frame of most of its running_self samples */
    uint64_t from_caller; /* how many those are */
    uint64_t seen;        /* the last stack that was counted */
} nt_method_sums;

/* Samples outside managed code, by their innermost frame and its most telling caller. */
typedef struct {
    uint32_t frame, caller;
    uint64_t samples;
} nt_wait;

/* {0} is empty. It borrows from the analysis. */
typedef struct {
    nt_method_sums *methods;
    size_t method_count, method_capacity;
    nt_wait *waits; /* the longest first */
    size_t wait_count;
    nt_thread_groups groups;
    nt_map wait_sums, running_sums; /* by caller and frame */
    uint64_t stacks;
} nt_summary;

/* Suits an nt_batch_consumer of any detail, with the summary as its context. */
bool nt_summary_add(void *summary, nt_analysis *analysis, const nt_batch *batch);

/* After the analysis. Leaves the methods that have samples, in the order NT_BY_SELF. */
void nt_summary_close(nt_summary *summary, const nt_analysis *analysis);

typedef enum {
    NT_BY_SELF,
    NT_BY_TOTAL,
    NT_BY_RUNNING_SELF
} nt_method_order;

void nt_summary_sort(nt_summary *summary, nt_method_order order);
void nt_summary_free(nt_summary *summary);

/* The samples of each of the batch's stacks: [2 * stack] waiting, [2 * stack + 1] running. */
uint64_t *nt_batch_weights(const nt_batch *batch); /* the caller frees it */

#endif
