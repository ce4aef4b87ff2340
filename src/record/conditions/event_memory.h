/* What the conditions remember of one process's events. */
#ifndef NT_RECORD_EVENT_MEMORY_H
#define NT_RECORD_EVENT_MEMORY_H

#include "ntrace/base/buf.h"

/* Set `process`, and zero the rest. */
typedef struct {
    unsigned process;                   /* numbered as in nt_trace_result */
    nt_buf types;                       /* by index: whether that type is the stopping event's */
    uint64_t pause_thread, pause_start; /* of the collection under way */
    uint64_t pause;                     /* nanoseconds, if the latest event ended one; else 0 */
} nt_event_memory;

/* Each file numbers its types of event afresh. */
static inline void nt_event_memory_begin_file(nt_event_memory *memory)
{
    nt_buf_free(&memory->types);
}

static inline void nt_event_memory_free(nt_event_memory *memory)
{
    nt_buf_free(&memory->types);
}

#endif
