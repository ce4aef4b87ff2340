/*
 * Names for a graph's types, roots and fields. The runtime's events name types and, without their
 * class, static fields. All the rest needs the process's memory, and is left out without that.
 */
#ifndef NT_INSPECT_HEAP_NAMES_H
#define NT_INSPECT_HEAP_NAMES_H

#include "../clr/clr.h"
#include "graph.h"
#include "ntrace/profile/heap.h"

/* Start with the first three, of which `clr` may be NULL, and zero for the rest. */
typedef struct {
    nt_clr *clr;
    nt_graph *graph;
    nt_heap_summary *heap;

    /* Types of the summary. */
    uint32_t rest;    /* for all the roots that hold too little to be listed */
    uint32_t gap;     /* for the steps that a path leaves out */
    uint32_t unknown; /* for the root of what none is known to hold */
    uint32_t statics; /* for NT_ROOT_STATICS */

    nt_pool texts;
} nt_heap_names;

/*
 * Gives an empty summary the types of the closed graph, under the same numbers, and then one for
 * each name of a root.
 */
void nt_name_heap(nt_heap_names *names);
void nt_heap_names_free(nt_heap_names *names);

/* The field in which one object holds another, or "". Equal texts are equal pointers. */
const char *nt_field_between(nt_heap_names *names, uint32_t holder, uint32_t object);

#endif
