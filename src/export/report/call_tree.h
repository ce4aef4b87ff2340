/*
 * The call tree of the HTML report, with its weights by thread and slice of time. It keeps within
 * fixed limits, whatever the trace, by widening its slices and by merging its rarest call paths.
 */
#ifndef NT_EXPORT_REPORT_CALL_TREE_H
#define NT_EXPORT_REPORT_CALL_TREE_H

#include "ntrace/profile/profile.h"

#define NT_RARER_CALLS "[rarer calls]"

typedef struct {
    uint32_t parent, function;
    uint32_t line; /* 1 + a frame with a source line, in the most telling call of a stack; or 0 */
    uint32_t first_child; /* or 0 */
    bool is_idle; /* a service waits here, in its own code, only because it has nothing to do */
} nt_tree_node;

/* Start with the first two, and zero for the rest. */
typedef struct {
    nt_metric wall_metric; /* how the page shows thread samples: NT_METRIC_SAMPLES or _WALL */
    size_t divisor;        /* it keeps to one part in this many of the usual limits */
    nt_tree_node *nodes;   /* the root first, and each parent before its children */
    size_t count, capacity;
    nt_map children; /* but the first of each node */
    nt_rows cells;   /* rows whose `stack` is the number of a node */
    nt_slicing slicing;
    bool pruned;
    uint32_t rarer; /* once it is pruned, the function NT_RARER_CALLS */
} nt_tree;

/* Takes batches of NT_DETAIL_SLICES. */
void nt_tree_add(nt_tree *tree, nt_profile *profile, const nt_batch *batch);

/* Shrinks it to what a page should hold. */
void nt_tree_close(nt_tree *tree, nt_profile *profile);

void nt_tree_free(nt_tree *tree);

#endif
