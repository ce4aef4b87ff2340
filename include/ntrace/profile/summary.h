/* One metric summed up by function: what a report lists as the hottest methods. */
#ifndef NT_PROFILE_SUMMARY_H
#define NT_PROFILE_SUMMARY_H

#include "ntrace/profile/places.h"
#include "ntrace/profile/profile.h"

/*
 * A stack's weight is the `self` of its innermost function, and in the `total` of each function in
 * it, once however much that recurses. The running sums leave out what is labelled as waiting.
 */
typedef struct {
    uint32_t function;
    const char *name;
    uint64_t self, total;
    uint64_t running_self, running_total;
    uint32_t caller;      /* the function that most of its running_self is most tellingly from */
    uint64_t from_caller; /* how much that is */
    uint64_t last_stack;  /* the last one that was added to its totals */
} nt_function_sums;

/* What is labelled as waiting, by its innermost function and its most telling one. */
typedef struct {
    uint32_t function, caller;
    uint64_t weight;
} nt_wait;

/* Start with the metric, and zero for the rest. It borrows the names from the profile. */
typedef struct {
    nt_metric metric;
    nt_function_sums *functions; /* by number */
    size_t function_count, function_capacity;
    uint64_t stack_count;
    nt_places places;
    nt_map wait_sums, running_sums; /* by caller and function */

    /* Once it is closed: */
    const nt_function_sums **ranked; /* the functions that have any weight */
    size_t ranked_count;
    nt_wait *waits; /* the longest first */
    size_t wait_count;
} nt_summary;

void nt_summary_add(nt_summary *summary, const nt_frames *frames, const nt_batch *batch);

/* After the last batch. It ranks the functions by NT_BY_SELF. */
void nt_summary_close(nt_summary *summary);

typedef enum {
    NT_BY_SELF,
    NT_BY_TOTAL,
    NT_BY_RUNNING_SELF
} nt_function_order;

void nt_summary_rank(nt_summary *summary, nt_function_order order);
void nt_summary_free(nt_summary *summary);

#endif
