/* A source of the events ThreadTime and ThreadName, for a process on this machine. */
#ifndef NT_RECORD_THREAD_TIMES_H
#define NT_RECORD_THREAD_TIMES_H

#include "trace_stream.h"

/* Reads the threads' clocks every `interval` nanoseconds from now on. The stream owns the source.
 */
void nt_thread_times_start(nt_trace_stream *stream, uv_loop_t *loop, uv_pid_t pid,
                           uint64_t interval);

#endif
