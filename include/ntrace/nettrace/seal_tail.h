/* What a seal appends to a trace: gathered from it and from its sidecars, then written. */
#ifndef NT_NETTRACE_SEAL_TAIL_H
#define NT_NETTRACE_SEAL_TAIL_H

#include "ntrace/nettrace/seal.h"
#include "ntrace/nettrace/writer.h"

/* What to write before the end tag, from the most room needed to the least. */
typedef enum {
    NT_TAIL_LACKING, /* only the names that a trace lacks, which is complete otherwise */
    NT_TAIL_RUNDOWN, /* the closing rundown, and the names that it lacks */
    NT_TAIL_NAMES,   /* names, and the seal event */
    NT_TAIL_SEAL,    /* the seal event alone */
    NT_TAIL_NOTHING
} nt_seal_tail_form;

nt_seal_tail *nt_seal_tail_new(void);
void nt_seal_tail_free(nt_seal_tail *tail); /* NULL is fine */

/* First, every event of the trace, with its stack. */
void nt_seal_tail_add(nt_seal_tail *tail, const nt_event *event);

/* For events that come without their stacks. Returns whether the address is new. */
bool nt_seal_tail_add_frame(nt_seal_tail *tail, uint64_t address);

/*
 * Then the sidecars and the closing rundown, if they are of the process in `header`. A header
 * whose version is 0 takes theirs. Returns whether there were any. It borrows the request.
 */
bool nt_seal_tail_gather(nt_seal_tail *tail, const nt_seal_request *request,
                         nt_trace_header *header, const nt_tally *trace);

bool nt_seal_tail_has_rundown(const nt_seal_tail *tail); /* a full closing one */

/* The methods that the trace's stacks use, that it does not name, and that `form` would add. */
uint64_t nt_seal_tail_methods(const nt_seal_tail *tail, nt_seal_tail_form form);

/* Whether there are source lines or tests to add. They go wherever names do. */
bool nt_seal_tail_annotates(const nt_seal_tail *tail);

/*
 * Continues the trace that `decoder` has read. `drain` is called often, so that the caller can
 * empty the writer's buffer.
 */
void nt_seal_tail_write(nt_seal_tail *tail, nt_seal_tail_form form, const nt_decoder *decoder,
                        nt_writer *writer, void (*drain)(void *context), void *context);

#endif
