/* One object dominates another if every path from a root to that goes through it. */
#ifndef NT_INSPECT_HEAP_DOMINATORS_H
#define NT_INSPECT_HEAP_DOMINATORS_H

#include "graph.h"

/* The objects in an order in which each is followed at once by all that it dominates. */
typedef struct {
    uint32_t *object; /* by place; the first is the graph's made-up one */
    uint32_t *place;  /* by object */
    uint32_t *span;   /* by object: how many it dominates, itself included */
} nt_dominators;

/* Of a closed, whole graph. What no root leads to counts as a root. */
nt_dominators nt_dominators_of(const nt_graph *graph);
void nt_dominators_free(nt_dominators *dominators);

static inline bool nt_dominates(const nt_dominators *dominators, uint32_t object, uint32_t other)
{
    return dominators->place[other] - dominators->place[object] < dominators->span[object];
}

/*
 * Each object is in one of `count` sets. Returns for each set the bytes that its members dominate,
 * in an array that the caller frees.
 */
uint64_t *nt_retained_by(const nt_graph *graph, const nt_dominators *dominators,
                         const uint32_t *set_of, size_t count);

#endif
