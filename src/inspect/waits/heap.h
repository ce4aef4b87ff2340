/*
 * One walk over the managed heap of a running process, from object to object. Unlike a search of
 * its memory, that does not meet the old copies that a compaction leaves behind.
 */
#ifndef NT_INSPECT_HEAP_H
#define NT_INSPECT_HEAP_H

#include "ntrace/inspect/inspector.h"
#include "objects.h"

/* {0} is empty. */
typedef struct {
    nt_addresses tasks; /* those that are pending, or have failed */
    uint64_t survivors; /* objects that are not in generation 0 */
    bool is_partial;
    uint64_t epoch;
    nt_addresses nursery; /* the start and the end of each region of generation 0 */
    struct nt_heap_type *types;
    size_t type_count, type_capacity;
} nt_heap;

/* Bits of Task.m_stateFlags. */
enum {
    NT_TASK_STARTED = 0x10000,
    NT_TASK_INVOKED = 0x20000,
    NT_TASK_FAULTED = 0x200000,
    NT_TASK_ENDED = 0x1600000,
    NT_TASK_AWAITS_ACTIVATION = 0x2000000
};

/* Where the GC describes itself to a debugger; 0 if that is not found. */
uint64_t nt_find_gc(nt_clr *clr);

/* A number that changes when a collection has moved objects; 0 while one is moving them. */
uint64_t nt_heap_epoch(nt_clr *clr, uint64_t gc);

nt_gc_state nt_heap_state(nt_clr *clr, uint64_t gc);

nt_heap nt_heap_walk(nt_clr *clr, uint64_t gc);
void nt_heap_free(nt_heap *heap);

/*
 * Each collection empties generation 0, and a program that repeats itself then gets the same
 * addresses again. So this is the epoch for an object there, and 0 for one that has survived.
 */
uint64_t nt_heap_era_of(const nt_heap *heap, uint64_t object);

/* Appends objects that nt_type_is() `name`: only the first thousands, of a common type. */
void nt_heap_instances(const nt_heap *heap, nt_clr *clr, const char *name, nt_addresses *found);

#endif
