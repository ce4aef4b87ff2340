/*
 * The runtime's sampler works in rounds: it stops every managed thread, sends a sample of each,
 * lets them go on, and sleeps. These two follow the rounds in a stream of events.
 */
#ifndef NT_RECORD_ROUNDS_H
#define NT_RECORD_ROUNDS_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"
#include "ntrace/nettrace/tally.h"

/* Picks one whole round in each interval. Set `interval`, and zero the rest. */
typedef struct {
    uint64_t interval; /* nanoseconds */
    uint64_t due;      /* the time in the trace from which the next round is wanted */
    uint64_t round;    /* the number of the current one, from 1 */
    nt_map rounds;     /* for each thread, the last round that had it */
    bool is_picked;
} nt_round_picker;

/* Give it every sample, in order. */
bool nt_round_picker_wants(nt_round_picker *picker, const nt_trace_header *header,
                           const nt_event *sample);
void nt_round_picker_free(nt_round_picker *picker);

/* Adds up how long the sampler has kept the program from running. Starts as {0}. */
typedef struct {
    uint64_t held; /* nanoseconds; others read only this */
    uint64_t sampler_thread;
    uint64_t began, ended; /* the current round, as far as it is known */
    uint64_t previous;     /* the length of the round before it */
} nt_hold_meter;

/* Give it every event. */
void nt_hold_meter_see(nt_hold_meter *meter, const nt_trace_header *header, const nt_event *event);

#endif
