/*
 * Makes the profile's rows of CPU time. It takes the named rows of the kernel's samples, or of the
 * thread samples if the time must be estimated, and adds what only the threads' clocks know.
 */
#ifndef NT_PROFILE_READ_CPU_CPU_TIME_H
#define NT_PROFILE_READ_CPU_CPU_TIME_H

#include "ntrace/profile/cpu_facts.h"

#include "../stacks/rows.h"
#include "estimate.h"

/* Takes any event of the window. */
void nt_cpu_samples_add(nt_address_rows *rows, nt_cpu_facts *facts, const nt_event *event,
                        uint64_t time);

/* Start with the first three, which it borrows, and set the next two before the first rows. */
typedef struct {
    nt_address_rows *source; /* for its settings, its slices and its table of threads */
    const nt_clock_logs *clocks;
    nt_cpu_facts *facts;
    bool has_kernel_frames;
    uint64_t interval; /* of sparse thread samples, or 0 */

    nt_rows rows; /* those that are ready */
    nt_pool stacks;
    struct nt_cpu_thread *threads; /* by the profile's index */
    size_t count, capacity;
    uint32_t *calls;
    size_t call_capacity;
} nt_cpu_rows;

/* Takes the rows of the metric `cpu` out of `rows`, and returns how many others are left. */
size_t nt_cpu_rows_take(nt_cpu_rows *cpu, nt_row *rows, size_t count, const nt_pool *stacks);

/* After the last rows: makes all the rest ready. */
void nt_cpu_rows_close(nt_cpu_rows *cpu);

/* Drops the rows that are ready, once they have been handed on. */
void nt_cpu_rows_clear(nt_cpu_rows *cpu);

void nt_cpu_rows_free(nt_cpu_rows *cpu);

#endif
