/*
 * All the sampling of one process. It starts the sources that the configuration asks for, says in
 * each file how that was sampled, and tells the user what the runtime's sampler has cost.
 */
#ifndef NT_RECORD_SAMPLERS_H
#define NT_RECORD_SAMPLERS_H

#include "../messages.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/native/sampler.h"
#include "ntrace/record/config.h"
#include "trace_stream.h"

typedef struct nt_samplers nt_samplers;

/* Whether they need a stream that rewrites. */
bool nt_samplers_need_rewriting(const nt_record_config *config);

/*
 * Whether this process's thread samples are to be read from outside. If so, it takes the runtime's
 * sampler out of `spec`, which is a copy of the configuration's.
 */
bool nt_samplers_choose(const nt_record_config *config, const nt_identity *identity,
                        nt_session_spec *spec);

typedef struct {
    nt_runtime *runtime;
    const nt_identity *identity;
    const nt_record_config *config;
    nt_messages *messages;
    nt_sampler **cpu_sampler;                            /* as for nt_cpu_samples_start() */
    void (*refused)(void *owner, const nt_error *error); /* `--cpu-samples on` cannot be had */
    void *owner;
    bool reads_stacks; /* from nt_samplers_choose() */
} nt_samplers_options;

/* NULL if nothing is sampled. The stream owns the result, which borrows what the options name. */
nt_samplers *nt_samplers_start(nt_trace_stream *stream, const nt_samplers_options *options);

/* For each event of the runtime's session: whether the file is to have it. */
bool nt_samplers_admit(nt_samplers *samplers, const nt_event *event);

/* Asks for a round of thread samples now, unless the runtime takes them all the time. */
void nt_samplers_sample_now(nt_samplers *samplers);

/* Once the session has closed. */
void nt_samplers_finish(nt_samplers *samplers);

#endif
