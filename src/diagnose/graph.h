/* Walks over the graph of an inspection. Each is linear in its size, and none recurses. */
#ifndef NT_DIAGNOSE_GRAPH_H
#define NT_DIAGNOSE_GRAPH_H

#include "ntrace/inspect/inspection.h"

static inline bool nt_needs_one(const nt_node *node)
{
    return node->flags & NT_IS_NEEDS_ONE || node->kind == NT_NODE_ANY;
}

static inline bool nt_is_lock(const nt_node *node)
{
    return node->kind == NT_NODE_MONITOR || node->kind == NT_NODE_LOCK ||
           node->kind == NT_NODE_READ_WRITE_LOCK || node->kind == NT_NODE_NATIVE_LOCK;
}

/* Whether a call on its stack has one of the `roles`. */
static inline bool nt_has_call(const nt_inspection *inspection, const nt_node *node, unsigned roles)
{
    for (size_t at = 0; at < node->stack.depth; at++)
        if (nt_has_role(&inspection->frames, node->stack.frames[at], roles))
            return true;
    return false;
}

/* The edges, backwards: those that wait for node n are nodes[first[n]] up to nodes[first[n + 1]].
 */
typedef struct {
    size_t *first;
    uint32_t *nodes;
} nt_waiters;

nt_waiters nt_waiters_of(const nt_inspection *inspection);
void nt_waiters_free(nt_waiters *waiters);

/*
 * For each node, whether its wait can never end. One that has no edges can go on, as can one with
 * any of the `free_flags`. The caller frees the array.
 */
bool *nt_find_stuck(const nt_inspection *inspection, const nt_waiters *waiters,
                    unsigned free_flags);

typedef void nt_cycle_cb(void *context, const uint32_t *nodes, size_t count);

/* Reports each largest set of `chosen` nodes that all wait for each other, in the edges' order. */
void nt_find_cycles(const nt_inspection *inspection, const bool *chosen, nt_cycle_cb *found,
                    void *context);

#endif
