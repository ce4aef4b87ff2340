/*
 * A CPU sampler that needs no help from the kernel's: it stops each running thread of one process
 * for some microseconds, at random moments. Only Linux on x64 has it, since only there can a call
 * that the stop broke off be made to go on. Elsewhere nothing starts.
 *
 * Calls may block, and belong to the thread that called nt_interrupter_start().
 */
#ifndef NT_OS_INTERRUPTER_H
#define NT_OS_INTERRUPTER_H

#include "ntrace/base/units.h"
#include "ntrace/os/perf.h"

/* An interval this long asks above all for a low cost, so samples may be sparser still. */
#define NT_SPARSE_INTERVAL (10 * NT_MILLISECOND)

typedef struct nt_interrupter nt_interrupter;

/* Whether this system lets us stop threads at all. A process may still be shut to us. */
int nt_interrupter_check(nt_error *error);

/* A thread is sampled about once for every `interval` nanoseconds that it runs. NULL on failure. */
nt_interrupter *nt_interrupter_start(uv_pid_t pid, uint64_t interval, nt_error *error);

/* It does not wait: a stop that is under way is seen to its end. */
void nt_interrupter_stop(nt_interrupter *interrupter);

/* There is room for the samples of this many intervals. Time beyond that gets no stacks. */
#define NT_INTERVALS_BETWEEN_DRAINS 10

/*
 * Visits the samples so far, oldest first. Each weighs what its thread has run since the one
 * before. One without registers is time in which the thread was never caught at work.
 */
void nt_interrupter_drain(nt_interrupter *interrupter, nt_perf_visitor *visit, void *context);

#endif
