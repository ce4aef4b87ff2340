/*
 * What is kept of a heap snapshot: the live objects by type, and a tree of the paths that hold
 * them. Each step of a path stands for all the objects of one type that its parent's objects hold.
 */
#ifndef NT_PROFILE_HEAP_H
#define NT_PROFILE_HEAP_H

#include "ntrace/nettrace/own_events.h"
#include "ntrace/profile/frames.h"

enum {
    NT_LONGEST_HEAP_PATH = 100,  /* steps */
    NT_LONGEST_HEAP_NAME = 3000, /* bytes */
    NT_MOST_HEAP_ROWS = 1 << 20  /* types, or steps */
};

/* {0} is none. It owns the texts. */
typedef struct {
    nt_heap_facts facts;
    nt_live_type *types; /* the roots are among them, with a count of 0 */
    size_t type_count, type_capacity;
    nt_heap_step *steps; /* each after its parent; the first is the parent of the roots */
    size_t step_count, step_capacity;
} nt_heap_summary;

void nt_heap_summary_free(nt_heap_summary *heap); /* leaves {0} */

/*
 * Takes the next of the events that store one, and its texts. True when that has made the summary
 * whole. One that is out of place or makes no sense empties it.
 */
bool nt_heap_summary_load(nt_heap_summary *heap, nt_own_event own);

nt_origin nt_origin_of_live_type(const nt_live_type *type);
bool nt_is_collection(const nt_live_type *type); /* one of the framework's, or a part of one */

/* The step that has grown most among those at or below a type or root of that name, or 0. */
uint32_t nt_find_grown_step(const nt_heap_summary *before, const nt_heap_summary *after,
                            const char *name);

/* One place where much of the heap is. */
typedef struct {
    uint32_t step;            /* the objects to name: the application's, if it has any there */
    uint32_t their[2];        /* steps below it that have much of what those retain, or 0 */
    uint32_t also;            /* a step that holds most of them too, or 0 */
    uint64_t count, retained; /* also of like objects that are reached from the pile's other end */
    uint64_t reached;         /* bytes, with what they share with other holders */
    uint64_t rank;
} nt_holding;

/* The most telling first. The caller frees the array. */
nt_holding *nt_find_holdings(const nt_heap_summary *heap, size_t *count);

#endif
