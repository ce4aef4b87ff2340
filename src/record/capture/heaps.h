/* The source of a process's heap snapshots. One is taken only when asked for, and off the loop. */
#ifndef NT_RECORD_HEAPS_H
#define NT_RECORD_HEAPS_H

#include "../messages.h"
#include "trace_stream.h"

typedef struct nt_heaps nt_heaps;

/* The stream owns it. It borrows the rest, and calls `changed` as either question's answer ends. */
nt_heaps *nt_heaps_new(nt_trace_stream *stream, nt_work_queue *work, nt_messages *messages,
                       nt_callback *changed, void *owner);

/* Unless one is being taken. A stop waits for it, so the process may be silent only for so long. */
void nt_heaps_take(nt_heaps *heaps, uv_pid_t pid, uint64_t patience);

/* These take NULL. */
void nt_heaps_give_up(nt_heaps *heaps);
bool nt_heaps_are_listing(const nt_heaps *heaps);
bool nt_heaps_are_pending(const nt_heaps *heaps); /* or not in the stream yet */

#endif
