/*
 * The source of a process's inspections. One is taken only when asked for, from memory and off the
 * loop. A process whose memory is shut, or that takes too long to read, has none.
 */
#ifndef NT_RECORD_INSPECTIONS_H
#define NT_RECORD_INSPECTIONS_H

#include "ntrace/ipc/discover.h"
#include "ntrace/os/work_queue.h"
#include "trace_stream.h"

typedef struct nt_inspections nt_inspections;

/* The stream owns it. It borrows the rest, and calls `changed` when nothing is pending any more. */
nt_inspections *nt_inspections_new(nt_trace_stream *stream, nt_work_queue *work,
                                   const nt_identity *identity, nt_callback *changed, void *owner);

/* Copies one that was taken elsewhere. `time` is from uv_hrtime(). */
void nt_inspections_add(nt_inspections *inspections, uint64_t time, const nt_buf *json);

/* These take NULL. */
void nt_inspections_take(nt_inspections *inspections); /* unless one is being taken */
void nt_inspections_give_up(nt_inspections *inspections);
bool nt_inspections_are_reading(const nt_inspections *inspections);
bool nt_inspections_are_pending(const nt_inspections *inspections); /* or not in the stream yet */

#endif
