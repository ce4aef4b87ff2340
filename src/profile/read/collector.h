/*
 * A collector follows one subject through the events of a trace. It alone writes its part of the
 * analysis. It may ask questions of the collectors above it in the table of passes.c, whose hooks
 * are always called before its own.
 */
#ifndef NT_PROFILE_READ_COLLECTOR_H
#define NT_PROFILE_READ_COLLECTOR_H

#include "stacks/callers.h"
#include "threads/span_samples.h"
#include "transitions.h"

typedef enum {
    NT_IN_WINDOW,
    NT_UP_TO_WINDOW_END, /* for what may have begun before the window */
    NT_WHOLE_TRACE       /* it sees only the first pass, while the others start anew with each */
} nt_scope;

/* A set of events is made of kinds, and of these two, which leave out the thread samples. */
#define NT_KIND(name) (UINT64_C(1) << NT_EVENT_##name)
#define NT_AFTER_A_LOSS (UINT64_C(1) << 62)
#define NT_IN_A_SHARED_FILE (UINT64_C(1) << 63)

/* Its state, `self`, starts with a pointer to the pass, and is zero otherwise. Hooks may be NULL.
 */
typedef struct {
    size_t size;
    nt_scope scope;
    uint64_t events;
    void (*add)(void *self, const nt_event *event, uint64_t time);
    void (*take)(void *self, const nt_transition *transition); /* of any collector, in time order */
    void (*gap)(void *self, uint64_t time);                    /* files are missing from then on */
    void (*end)(void *self); /* after a pass, when the names and the window are known */
    void (*ask)(void *self); /* then: says which spans it needs the samples of */
    /* Once, after the last pass: writes its results. `rows` may borrow from `self`. */
    void (*close)(void *self, nt_batch *rows);
    void (*free)(void *self); /* what `self` holds */
} nt_collector;

typedef struct {
    const nt_collector *collector;
    void *self;
} nt_collector_slot;

/* What the collectors share. */
typedef struct {
    nt_analysis *analysis;
    nt_profile *profile; /* the analysis's */
    const nt_query *query;
    nt_trace_header header;
    unsigned number; /* from 1 */
    bool is_last;    /* known once it has ended: no other pass will start the collectors anew */
    uint64_t latest; /* the time of the latest event so far */
    nt_map samplers; /* the set of the threads that took thread samples */

    nt_address_names names;
    nt_stack_store stacks;
    nt_row_store rows;
    nt_callers callers;
    nt_transitions transitions;
    nt_span_samples spans;

    nt_collector_slot *slots, *turn; /* the table, and the collector that is being called */
} nt_pass;

/* The state of a collector, for the answers to its questions. */
static inline void *nt_state_of(const nt_pass *pass, const nt_collector *collector)
{
    for (const nt_collector_slot *slot = pass->slots; slot < pass->turn; slot++)
        if (slot->collector == collector)
            return slot->self;
    abort(); /* The table is in the wrong order. */
}

extern const nt_collector nt_clocks_collector, nt_shared_file_collector, nt_facts_collector,
    nt_samples_collector, nt_cpu_collector, nt_gc_collector, nt_counters_collector,
    nt_exceptions_collector, nt_locks_collector, nt_awaits_collector, nt_pool_collector,
    nt_calls_collector, nt_requests_collector, nt_last_seen_collector, nt_last_moments_collector,
    nt_tests_collector, nt_inspections_collector, nt_heap_collector;

/* The profile's index of the process of a thread, which is added if it is new. */
uint32_t nt_process_of_thread(const nt_pass *pass, uint64_t thread);

#endif
