/*
 * What a thread was doing during some span of time: while it held a lock, or worked on a slow
 * request. Which spans matter is known only at the end of a pass, so their samples need the next.
 */
#ifndef NT_PROFILE_READ_THREADS_SPAN_SAMPLES_H
#define NT_PROFILE_READ_THREADS_SPAN_SAMPLES_H

#include "ntrace/profile/address_names.h"
#include "ntrace/profile/call_site.h"

typedef struct {
    uint64_t thread, from, to;
} nt_thread_span;

/* Start with `names`, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_names *names;

    nt_thread_span *wanted, *spans; /* the second are those that it has the samples of */
    size_t wanted_count, wanted_capacity, span_count;
    struct nt_span_sample *samples;
    size_t count, capacity;
} nt_span_samples;

/* First say which spans matter, and then open it. It returns false if it needs no pass. */
void nt_span_samples_want(nt_span_samples *spans, nt_thread_span span);
bool nt_span_samples_open(nt_span_samples *spans);

/* Then give it every event, and close it. */
void nt_span_samples_add(nt_span_samples *spans, const nt_event *event, uint64_t time);
void nt_span_samples_close(nt_span_samples *spans);

/* Where most of the span's samples were. */
nt_call_site nt_span_samples_site(const nt_span_samples *spans, nt_thread_span span);
uint64_t nt_span_samples_cpu(const nt_span_samples *spans,
                             nt_thread_span span); /* by the kernel's */

/* Where the thread pool's threads mostly waited in that time, if more than half did at one line. */
nt_call_site nt_span_samples_pool_site(const nt_span_samples *spans, uint64_t from, uint64_t to);

void nt_span_samples_free(nt_span_samples *spans);

#endif
