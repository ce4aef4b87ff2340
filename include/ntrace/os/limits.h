/* How much of what the system rations is left, for this process and for a job that it starts. */
#ifndef NT_OS_LIMITS_H
#define NT_OS_LIMITS_H

#include <uv.h>

#include "ntrace/base/alloc.h"

/*
 * How many more threads and processes may be started, up to `enough`. Where it is fewer, `limit`
 * names the limit that is in the way.
 */
size_t nt_spare_threads(size_t enough, const char **limit);

/* How many more descriptors this process may open, up to `enough`. */
size_t nt_spare_descriptors(size_t enough);

/* The most descriptors that a .NET process started from here can have. It raises its own limit. */
size_t nt_most_descriptors(void);

/*
 * Starts libuv's worker threads now. Returns 0, or a libuv error where the first uv_queue_work()
 * would have aborted the process.
 */
int nt_start_workers(uv_loop_t *loop);

#endif
