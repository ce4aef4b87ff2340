/* Where a profile's CPU time came from, and how far it can be trusted. */
#ifndef NT_PROFILE_CPU_FACTS_H
#define NT_PROFILE_CPU_FACTS_H

#include "ntrace/base/alloc.h"

/* Frames that are not code. */
#define NT_KERNEL_TIME "[kernel]"      /* time in the kernel that could not be sampled */
#define NT_NOT_SAMPLED "[not sampled]" /* CPU time that no thread sample explains */
#define NT_CUT_CPU_STACK "[stack cut]" /* callers that could not be followed */

typedef enum {
    NT_CPU_NONE,
    NT_CPU_KERNEL,  /* the kernel's samples */
    NT_CPU_ESTIMATE /* the runtime's thread samples, weighed by the threads' clocks */
} nt_cpu_source;

/* Times are in nanoseconds, and the figures cover the window. */
typedef struct {
    nt_cpu_source source;
    bool has_kernel_frames; /* the samples cover the time in the kernel too */
    char *advice;        /* why the kernel's sampler was not used, and how to get it; may be NULL */
    uint64_t clock_time; /* by the threads' own clocks */
    uint64_t kernel_time; /* of the frame NT_KERNEL_TIME */
    uint64_t samples;     /* that the rows were made from */
    uint64_t cut_samples;
    uint64_t lost_samples, lost_time;
} nt_cpu_facts;

#endif
