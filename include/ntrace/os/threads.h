/*
 * The CPU time and the name of each thread of another process. Linux counts in nanoseconds, though
 * it divides them between user and kernel in steps of 10 ms. macOS counts in microseconds, and
 * Windows in clock ticks of about 16 ms.
 */
#ifndef NT_OS_THREADS_H
#define NT_OS_THREADS_H

#include "ntrace/os/process_io.h"

/* Stands for the threads that have ended: the time that they ran after their last reading. */
#define NT_ENDED_THREADS UINT64_C(0x7FFFFFF3)

typedef struct {
    uint64_t id;           /* as the process knows it, which differs inside a PID namespace */
    uint64_t user, kernel; /* nanoseconds that it has run since it was last reported */
    uint64_t queued;       /* and that it has waited for a core; only Linux tells */
    const char *new_name;  /* NULL unless this name is reported for the first time */
    nt_io io;              /* since it was last reported, if asked for; only Linux tells */
} nt_thread_usage;

typedef void nt_thread_usage_cb(void *context, const nt_thread_usage *usage);

typedef struct nt_thread_clocks nt_thread_clocks;

/* Time counts from this call. A process that cannot be read has nothing to report. */
nt_thread_clocks *nt_thread_clocks_new(uv_pid_t pid, bool reads_io);
void nt_thread_clocks_free(nt_thread_clocks *clocks); /* takes NULL */

/*
 * Reports each thread that has run or has a new name. To stay cheap it leaves out the threads that
 * were idle lately, until the process's own clock shows that they have run for a few milliseconds
 * together. With `every_thread` it reads them all. False if the process cannot be read.
 */
bool nt_thread_clocks_read(nt_thread_clocks *clocks, bool every_thread, nt_thread_usage_cb *report,
                           void *context);

/* Reports the names that it knows once more, with no time. */
void nt_thread_clocks_repeat_names(const nt_thread_clocks *clocks, nt_thread_usage_cb *report,
                                   void *context);

/* By the id that the process knows it by. */
bool nt_process_has_thread(uv_pid_t pid, uint64_t inner_id);

#endif
