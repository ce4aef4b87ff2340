/*
 * A source of the names of the code in a trace's stacks. They are read from the process, off the
 * loop, as each address first comes into a file.
 */
#ifndef NT_RECORD_NAMES_H
#define NT_RECORD_NAMES_H

#include "ntrace/ipc/discover.h"
#include "ntrace/os/work_queue.h"
#include "trace_stream.h"

typedef struct nt_names nt_names;

/* Begins to find out whether the process can be read. `changed` is called after each answer. */
nt_names *nt_names_new(nt_work_queue *work, const nt_identity *identity, nt_callback *changed,
                       void *owner);

/* The rest take NULL, which names nothing. */
void nt_names_free(nt_names *names); /* after its stream */

/* It must have joined its stream by the time that an address is wanted. */
void nt_names_join(nt_names *names, nt_trace_stream *stream);
void nt_names_want(nt_names *names, uint64_t address);

bool nt_names_are_owed(const nt_names *names); /* to the stream; or the first answer is */

/* False for good once the trace also needs names from the runtime. */
bool nt_names_suffice(const nt_names *names);

#endif
