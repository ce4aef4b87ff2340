/*
 * A source of sparse thread samples for a process that cannot be read. A runtime's sampler has one
 * rate, and runs for as long as any session asks for it. So a pulse starts a session with that
 * provider alone, and stops it after one round.
 */
#ifndef NT_RECORD_PULSES_H
#define NT_RECORD_PULSES_H

#include "trace_stream.h"

typedef struct nt_pulses nt_pulses;

typedef struct {
    uint64_t delay, interval; /* nanoseconds: until the first pulse, and from each to the next */
    void (*ended)(void *owner, const char *refusal); /* after each; NULL unless it was refused */
    void *owner;
} nt_pulse_options;

/* The runtime must be running, and not waiting to be resumed. The stream owns the source. */
nt_pulses *nt_pulses_start(nt_trace_stream *stream, nt_runtime *runtime,
                           const nt_pulse_options *options);

/* Brings the next pulse forward to now. False if one is under way, or none will come. */
bool nt_pulses_hasten(nt_pulses *p);

#endif
