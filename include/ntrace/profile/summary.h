/* One metric summed up by function: what a report lists as the hottest methods. */
#ifndef NT_PROFILE_SUMMARY_H
#define NT_PROFILE_SUMMARY_H

#include "ntrace/profile/call_site.h"
#include "ntrace/profile/profile.h"
#include "ntrace/profile/rows.h"

/* One metric summed up by line of code, and by label. */

/* A stack's weight goes to its most telling call: the line of the application that it is due to. */
typedef struct {
    uint32_t frame; /* NT_NO_FRAME in a sum by label */
    uint32_t label; /* that has the most of its weight */
    uint64_t weight, count;
    uint64_t labelled; /* how much that label has */
    const char *name;  /* these two order places of equal weight */
    uint32_t line;
} nt_place;

typedef struct {
    nt_place *items;
    size_t count, capacity;
    nt_map index;
} nt_place_list;

/* {0} is empty. Once it is closed, each list has the heaviest first. */
typedef struct {
    nt_place_list by_both, by_frame, by_label;
    uint64_t count; /* of the samples or events */
} nt_places;

const nt_place *nt_place_at(const nt_places *places, uint32_t frame); /* once closed; or NULL */

/*
 * A stack's weight is the `self` of its innermost function, and in the `total` of each function in
 * it, once however much that recurses. The running sums leave out what is labelled as waiting,
 * and the threads that only tracing needs.
 */
typedef struct {
    uint32_t function;
    const char *name;
    uint64_t self, total;
    uint64_t running_self, running_total;
    uint64_t last_stack; /* the last one that was added to its totals */
} nt_function_sums;

/* Start with the metric, and zero for the rest. It borrows the names from the profile. */
typedef struct {
    nt_metric metric;
    nt_function_sums *functions; /* by number */
    size_t function_count, function_capacity;
    uint64_t stack_count;
    nt_places places;
    nt_places callers; /* the running self by function, labelled with the most telling one */
    uint64_t tracing;  /* the weight of the threads that only tracing needs */

    /* The label of these is the callee's frame. One frame stands for all of a package's. */
    nt_places running, waiting, idle; /* the last has what nt_is_idle(), and `waiting` the rest */
    nt_map packages;                  /* that frame + 1, by the address of the module's name */

    /* Once it is closed: */
    const nt_function_sums **ranked; /* the functions that have any weight */
    size_t ranked_count;
} nt_summary;

void nt_summary_add(nt_summary *summary, const nt_frames *frames, const nt_batch *batch);

/* After the last batch. It ranks the functions by NT_BY_SELF. */
void nt_summary_close(nt_summary *summary);

/* The places that wait, the longest first, and then likewise the idle ones. */
static inline size_t nt_wait_count(const nt_summary *summary, bool with_idle)
{
    return summary->waiting.by_frame.count + (with_idle ? summary->idle.by_frame.count : 0);
}

static inline const nt_place *nt_wait_in(const nt_summary *summary, size_t index)
{
    size_t busy = summary->waiting.by_frame.count;

    return index < busy ? &summary->waiting.by_frame.items[index]
                        : &summary->idle.by_frame.items[index - busy];
}

/* The module of the package that has most of the weight of a place, or NULL. */
const char *nt_summary_package(const nt_summary *summary, const nt_frames *frames, uint32_t frame);

typedef enum {
    NT_BY_SELF,
    NT_BY_TOTAL,
    NT_BY_RUNNING_SELF
} nt_function_order;

void nt_summary_rank(nt_summary *summary, nt_function_order order);
void nt_summary_free(nt_summary *summary);

#endif
