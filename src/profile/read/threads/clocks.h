/* The collector of the threads' names and of the readings of their CPU clocks. */
#ifndef NT_PROFILE_READ_THREADS_CLOCKS_H
#define NT_PROFILE_READ_THREADS_CLOCKS_H

#include "../collector.h"

/* The CPU time that a thread used between two moments. All are in nanoseconds. */
typedef struct {
    uint64_t start, end;
    uint64_t user, kernel;
    uint64_t queued; /* it was ready to run, and waited for a CPU */
} nt_clock_reading;

typedef struct {
    uint64_t id;
    char *name;                 /* the last one that it had, or NULL */
    nt_clock_reading *readings; /* in order, and none overlaps another */
    size_t count, capacity;
} nt_clock_log;

/* Returns a clock without readings or a name for a thread that has none. It is cut to the window.
 */
const nt_clock_log *nt_clock_of(const nt_pass *pass, uint64_t id);
const nt_clock_log *nt_all_clocks(const nt_pass *pass, size_t *count); /* none, without readings */

/* When the thread was last not idle, or 0. */
uint64_t nt_clock_log_last_busy(const nt_clock_log *clock);

/* Whether the thread was on a CPU, or ready for one, for most of the two seconds up to `time`. */
bool nt_clock_log_is_busy(const nt_clock_log *clock, uint64_t time);

/* The share of the time around `time` in which it was on a CPU, or ready for one. */
double nt_clock_log_share_at(const nt_clock_log *clock, uint64_t time);

#endif
