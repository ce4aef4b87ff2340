/* What a seal appends to a trace: gathered from it and from its sidecars, then written. */
#ifndef NT_NETTRACE_APPENDIX_H
#define NT_NETTRACE_APPENDIX_H

#include "ntrace/nettrace/seal.h"
#include "ntrace/nettrace/writer.h"

typedef struct nt_appendix nt_appendix;

/* What to write before the end tag, from the most room needed to the least. */
typedef enum {
    NT_APPEND_LACKING, /* only the names that the trace's own whole rundown lacks */
    NT_APPEND_RUNDOWN, /* the closing rundown, and the names that it lacks */
    NT_APPEND_NAMES,   /* names, and the seal event */
    NT_APPEND_SEAL,    /* the seal event alone */
    NT_APPEND_NOTHING
} nt_appendix_form;

nt_appendix *nt_appendix_new(const nt_seal_request *request); /* borrows it */
void nt_appendix_free(nt_appendix *appendix);

/* First, every event of the trace, with its stack. */
void nt_appendix_add(nt_appendix *appendix, const nt_event *event);

/*
 * Then the sidecars and the closing rundown, if they are of the process in `header`. A header
 * whose version is 0 takes theirs. Returns whether there were any.
 */
bool nt_appendix_gather(nt_appendix *appendix, nt_trace_header *header, const nt_tally *trace);

bool nt_appendix_has_rundown(const nt_appendix *appendix); /* a full closing one */

/* The methods that the trace's stacks use, that it does not name, and that `form` would add. */
uint64_t nt_appendix_methods(const nt_appendix *appendix, nt_appendix_form form);

/*
 * Continues the trace that `decoder` has read. `drain` is called often, so that the caller can
 * empty the writer's buffer.
 */
void nt_appendix_write(nt_appendix *appendix, nt_appendix_form form, const nt_decoder *decoder,
                       nt_writer *writer, void (*drain)(void *context), void *context);

#endif
