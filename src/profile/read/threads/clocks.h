/* The collector of the threads' names and of the readings of their CPU clocks, for a whole file. */
#ifndef NT_PROFILE_READ_THREADS_CLOCKS_H
#define NT_PROFILE_READ_THREADS_CLOCKS_H

#include "ntrace/profile/profile.h"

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

/* {0} is empty. */
typedef struct {
    nt_clock_log *items;
    size_t count, capacity;
    nt_map indexes; /* by id: the index + 1 */
    bool has_readings;
} nt_clock_logs;

/* Takes any event. */
void nt_clock_logs_add(nt_clock_logs *clocks, const nt_event *event, uint64_t time);

/*
 * Works out when each reading began, and cuts the readings to the window. `interval` is that of
 * sparse thread samples, or 0.
 */
void nt_clock_logs_close(nt_clock_logs *clocks, const nt_window *window, uint64_t interval);

/* Returns a clock without readings or a name for a thread that has none. */
const nt_clock_log *nt_clock_log_of(const nt_clock_logs *clocks, uint64_t id);

/* When the thread last used more than a trifle of CPU time, or 0. */
uint64_t nt_clock_log_last_busy(const nt_clock_log *clock);

/* Whether the thread was on a CPU, or ready for one, for most of the two seconds up to `time`. */
bool nt_clock_log_is_busy(const nt_clock_log *clock, uint64_t time);

/* The share of the time around `time` in which it was on a CPU, or ready for one. */
double nt_clock_log_share_at(const nt_clock_log *clock, uint64_t time);

void nt_clock_logs_free(nt_clock_logs *clocks);

#endif
