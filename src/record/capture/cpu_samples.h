/* A source of the CPU samples of one process, and of the native names that they need. */
#ifndef NT_RECORD_CPU_SAMPLES_H
#define NT_RECORD_CPU_SAMPLES_H

#include "ntrace/ipc/discover.h"
#include "ntrace/native/sampler.h"
#include "trace_stream.h"

typedef struct nt_cpu_samples nt_cpu_samples;

/*
 * The stream owns the result. All processes of a session share `*sampler`, which is made here if it
 * is NULL, and must outlast their streams.
 */
nt_cpu_samples *nt_cpu_samples_start(nt_trace_stream *stream, nt_sampler **sampler,
                                     const nt_identity *identity, uint64_t interval);

/* As nt_sampled_state_of(). */
nt_sampled_state nt_cpu_samples_state(const nt_cpu_samples *samples, nt_error *refusal);

#endif
