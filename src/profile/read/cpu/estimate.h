/*
 * Estimates where one thread spent its CPU time, without the kernel's samples. The thread's clock
 * says how much it used in each stretch of time, and that is shared out among the thread samples of
 * the stretch in which it can have been working.
 */
#ifndef NT_PROFILE_READ_CPU_ESTIMATE_H
#define NT_PROFILE_READ_CPU_ESTIMATE_H

#include "../threads/clocks.h"

#define NT_NO_STACK UINT32_MAX

/* What the stack of a thread sample says about whether its thread was using a CPU. */
typedef enum {
    NT_ACTIVITY_MANAGED,
    NT_ACTIVITY_NATIVE, /* at work or asleep there; the stack does not say which */
    NT_ACTIVITY_SPIN,   /* in a loop that waits by spinning and yielding the CPU */
    NT_ACTIVITY_WAIT    /* in one of the framework's calls that only wait */
} nt_activity;

enum {
    NT_ACTIVITY_COUNT = NT_ACTIVITY_WAIT + 1
};

/* Start with the first five, and zero for the rest. */
typedef struct {
    const nt_clock_log *clock; /* borrowed */
    uint32_t thread;
    uint64_t interval; /* of sparse thread samples, or 0 */
    /* Gets the rows in time order. One whose time no sample explains has the stack NT_NO_STACK. */
    void (*emit)(void *context, const nt_row *row);
    void *context;

    size_t next_reading;
    uint64_t covered; /* nanoseconds of that reading for which the thread has samples so far */

    /* The stretch that is being gathered: whole readings, and the samples that overlap them. */
    struct nt_stretch {
        uint64_t start, end;
        uint64_t used, queued;
        double samples; /* that are not known waits */
    } stretch;
    struct nt_piece *pieces;
    size_t count, capacity;
} nt_estimate;

/* Takes the thread's rows in time order. The stack of a wait is not looked at. */
void nt_estimate_add(nt_estimate *estimate, const nt_row *row, nt_activity activity);
void nt_estimate_close(nt_estimate *estimate);

/* Moves the stacks that it is holding from the table `old` to `stacks`. */
void nt_estimate_carry(nt_estimate *estimate, const nt_pool *old, nt_pool *stacks);

void nt_estimate_free(nt_estimate *estimate);

#endif
