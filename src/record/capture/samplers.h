/*
 * All the sampling of one process. It starts the sources that the configuration asks for, says in
 * each file how that was sampled, and tells the user what the runtime's sampler has cost.
 */
#ifndef NT_RECORD_SAMPLERS_H
#define NT_RECORD_SAMPLERS_H

#include "../messages.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/record/config.h"
#include "trace_stream.h"

typedef struct nt_samplers nt_samplers;

/* Whether they need a stream that rewrites. */
bool nt_samplers_need_rewriting(const nt_record_config *config);

/* NULL if nothing is sampled. The stream owns the result, which borrows the other arguments. */
nt_samplers *nt_samplers_start(nt_trace_stream *stream, nt_runtime *runtime,
                               const nt_identity *identity, const nt_record_config *config,
                               nt_messages *messages);

/* For each event of the runtime's session: whether the file is to have it. */
bool nt_samplers_admit(nt_samplers *samplers, const nt_event *event);

/* Once the session has closed. */
void nt_samplers_finish(nt_samplers *samplers);

#endif
