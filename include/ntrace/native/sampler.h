/*
 * CPU samples, by the kernel's sampler or by interrupting threads: for each process, the best that
 * it permits. A thread of its own starts that, unwinds each sample and names its native frames, so
 * none of these calls blocks. Copies of stacks stay on that thread.
 */
#ifndef NT_NATIVE_SAMPLER_H
#define NT_NATIVE_SAMPLER_H

#include <uv.h>

#include "ntrace/base/error.h"
#include "ntrace/base/list.h"
#include "ntrace/native/function.h"

typedef struct nt_sampler nt_sampler;
typedef struct nt_sampled nt_sampled; /* one of its processes */

/* Whether this system has any way to sample. It may block. */
int nt_sampler_check(nt_error *error);

/* Knows a process's runtime. Only the sampler's thread calls it, with what `open` has returned. */
typedef struct {
    void *(*open)(uv_pid_t pid);
    nt_part_finder *find_part;
    void (*close)(void *context);
} nt_code_guide;

/* Samples each thread once for every `interval` nanoseconds that it runs. NULL without a thread. */
nt_sampler *nt_sampler_new(uint64_t interval, const nt_code_guide *guide);

/* After its processes. It does not wait: the thread tidies up by itself. NULL is fine. */
void nt_sampler_free(nt_sampler *sampler);

nt_sampled *nt_sampled_new(nt_sampler *sampler, uv_pid_t pid);
void nt_sampled_free(nt_sampled *process); /* its functions go with it; NULL is fine */

typedef enum {
    NT_SAMPLED_SOON,
    NT_SAMPLED_IN_KERNEL_TOO, /* by the kernel, and with its frames */
    NT_SAMPLED_BY_INTERRUPTS, /* time in the kernel goes to the code that called it */
    NT_SAMPLED_IN_USER_MODE,  /* by the kernel, which leaves out its own time */
    NT_SAMPLED_NEVER
} nt_sampled_state;

/* `refusal` says why there is no better way, and what would permit one; or it is empty. */
nt_sampled_state nt_sampled_state_of(nt_sampled *process, nt_error *refusal);

typedef enum {
    NT_NEWS_SAMPLE,
    NT_NEWS_UNLOAD, /* of the function of its one frame */
    NT_NEWS_LOSS
} nt_news_kind;

typedef struct {
    nt_list link;
    nt_news_kind kind;
    uint64_t time;   /* as uv_hrtime() */
    uint64_t thread; /* as the process knows it */
    uint64_t weight; /* the CPU time that a sample stands for */
    uint64_t lost;   /* samples */
    bool is_cut;
    size_t depth, kernel_depth;
    nt_code_frame frames[]; /* innermost first, and so the kernel's before the others */
} nt_sampler_news;

/* The uv_hrtime() up to which all its news is ready. It lags by up to a tenth of a second. */
uint64_t nt_sampled_until(nt_sampled *process);
void nt_sampled_hurry(nt_sampled *process); /* has it catch up at once */

/* The oldest news if it is not later than `until`, else NULL. The caller frees it with free(). */
nt_sampler_news *nt_sampled_take(nt_sampled *process, uint64_t until);

#endif
