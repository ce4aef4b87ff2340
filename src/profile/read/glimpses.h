/*
 * What a thread was doing during some span of time: while it held a lock, or worked on a slow
 * request. Which spans matter is known only at the end of a trace, so this takes a pass of its own.
 */
#ifndef NT_PROFILE_READ_GLIMPSES_H
#define NT_PROFILE_READ_GLIMPSES_H

#include "ntrace/profile/address_names.h"
#include "ntrace/profile/doing.h"

typedef struct {
    uint64_t thread, from, to;
} nt_thread_span;

/* Start with `names`, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_names *names;

    nt_thread_span *spans;
    size_t span_count, span_capacity;
    struct nt_glimpse *samples;
    size_t count, capacity;
} nt_glimpses;

/* First say which spans matter, and then open it. It returns false if none does. */
void nt_glimpses_want(nt_glimpses *glimpses, nt_thread_span span);
bool nt_glimpses_open(nt_glimpses *glimpses);

/* Then give it every event, and close it. */
void nt_glimpses_add(nt_glimpses *glimpses, const nt_event *event, uint64_t time);
void nt_glimpses_close(nt_glimpses *glimpses);

/* Where most of the span's samples were. */
nt_doing nt_glimpses_doing(const nt_glimpses *glimpses, nt_thread_span span);
uint64_t nt_glimpses_cpu(const nt_glimpses *glimpses, nt_thread_span span); /* by the kernel's */

void nt_glimpses_free(nt_glimpses *glimpses);

#endif
