/*
 * The payloads of ntrace's own events about CPU time. Each nt_read_*() takes an event of the kind
 * that its type names, and each nt_buf_add_*() appends a payload for the id of the same name.
 */
#ifndef NT_NETTRACE_CPU_EVENTS_H
#define NT_NETTRACE_CPU_EVENTS_H

#include "ntrace/nettrace/payload.h"

/* NT_EVENT_CPU_SAMPLE: the event's thread was on a CPU, in the event's stack. */
typedef struct {
    uint64_t weight; /* nanoseconds of CPU time that it stands for */
    bool is_cut;     /* the stack does not reach the thread's root */
} nt_cpu_sample;

nt_cpu_sample nt_read_cpu_sample(const nt_event *event);
void nt_buf_add_cpu_sample(nt_buf *payload, nt_cpu_sample sample);

/* NT_EVENT_NATIVE_SYMBOL: a function that is not managed. Readers get it through methods.h. */
typedef struct {
    uint64_t start;
    uint32_t size;
    bool is_kernel;
    bool is_unloaded; /* it repeats an earlier event, to say that the code has gone */
} nt_native_symbol;

nt_native_symbol nt_read_native_symbol(const nt_event *event, nt_utf16 *name, nt_utf16 *module);
void nt_buf_add_native_symbol(nt_buf *payload, nt_native_symbol symbol, const char *name,
                              const char *module);

/* NT_EVENT_THREAD_TIME: nanoseconds that the event's thread has run since its previous one. */
typedef struct {
    uint64_t user, kernel;
    uint64_t queued; /* it was ready to run, and waited for a CPU; 0 if the system does not say */
} nt_thread_time;

nt_thread_time nt_read_thread_time(const nt_event *event);
void nt_buf_add_thread_time(nt_buf *payload, nt_thread_time time);

/* NT_EVENT_THREAD_NAME: what the system calls the event's thread. */
nt_utf16 nt_read_thread_name(const nt_event *event);
void nt_buf_add_thread_name(nt_buf *payload, const char *name);

/* NT_EVENT_SAMPLING: how the file was sampled. Its last one counts. */
typedef struct {
    uint64_t thread_interval; /* nanoseconds; 0 without thread samples */
    uint64_t cpu_interval;    /* nanoseconds; 0 without the kernel's sampler */
    bool has_kernel_frames;   /* CPU samples cover time in the kernel too */
} nt_sampling;

/* The `advice` says why the kernel's sampler is not used, and how to get it. It may be empty. */
nt_sampling nt_read_sampling(const nt_event *event, nt_utf16 *advice);
void nt_buf_add_sampling(nt_buf *payload, nt_sampling sampling, const char *advice);

/* NT_EVENT_SAMPLES_LOST: CPU samples that were dropped since the previous one. */
typedef struct {
    uint64_t count;
    uint64_t weight; /* nanoseconds, of them all */
} nt_samples_lost;

nt_samples_lost nt_read_samples_lost(const nt_event *event);
void nt_buf_add_samples_lost(nt_buf *payload, nt_samples_lost lost);

#endif
