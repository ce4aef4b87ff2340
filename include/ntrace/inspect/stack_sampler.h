/*
 * Takes the managed stack of every thread of a live process from outside, round after round, as the
 * runtime's sampler would from inside. Calls block, and a sampler is for one thread at a time.
 */
#ifndef NT_INSPECT_STACK_SAMPLER_H
#define NT_INSPECT_STACK_SAMPLER_H

#include <stdbool.h>
#include <uv.h>

typedef struct {
    uint64_t thread;        /* as the process knows it */
    const uint64_t *frames; /* in managed methods only, the innermost first */
    uint32_t depth;
    /* Then its first frame lies in the code that runs. Otherwise that is a return address too. */
    bool runs_managed_code;
} nt_stack_sample;

typedef void nt_stack_sample_visitor(void *context, const nt_stack_sample *sample);

typedef struct nt_stack_sampler nt_stack_sampler;

/* A quick guess, which can be made before the runtime has started. */
bool nt_stack_sampler_suits(uv_pid_t pid);

nt_stack_sampler *nt_stack_sampler_new(uv_pid_t pid); /* reads nothing yet */
void nt_stack_sampler_free(nt_stack_sampler *sampler);

/*
 * Visits each thread that is in a managed method. False if one could not be read, or there has
 * never been any: the runtime has not started, has gone or is of another kind, or its threads may
 * not be stopped.
 */
bool nt_sample_stacks(nt_stack_sampler *sampler, nt_stack_sample_visitor *visit, void *context);

#endif
