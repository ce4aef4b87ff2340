/*
 * The part of a trace that --from and --to choose. An edge is a time since the start or before the
 * end, a time of day, or the label of a mark. Marks arrive among the events, so the edges are found
 * while the trace is being read. Here and in the rest of this layer, a time is in nanoseconds since
 * the start of the trace.
 */
#ifndef NT_PROFILE_WINDOW_H
#define NT_PROFILE_WINDOW_H

#include "ntrace/base/error.h"
#include "ntrace/nettrace/decoder.h"
#include "ntrace/nettrace/methods.h"

typedef struct {
    char *label;
    uint64_t time;
} nt_timed_mark;

typedef struct {
    char *label;       /* NULL for a time since the start */
    bool exact;        /* its mark has been found, in the same letter case */
    char *clock;       /* a time since the start that could be a time of day too, such as 14:03 */
    bool is_clock;     /* it has been found to be a time of day */
    bool is_ambiguous; /* the trace has both of those, and the time since the start counts */
} nt_edge;

typedef struct {
    uint64_t from, to; /* both inclusive; NT_NEVER while the mark is still to come */
    nt_edge from_edge, to_edge;
    bool moved_late;      /* an edge moved after events beyond it had been judged */
    nt_timed_mark *marks; /* all of them; in time order once it is closed */
    size_t mark_count, mark_capacity;
} nt_window;

/* Either text may be NULL. Call nt_window_free() afterwards, whatever the result. */
int nt_window_open(nt_window *window, const char *from, const char *to, nt_error *error);
void nt_window_free(nt_window *window);

/* `judged` is the latest time of any event that the caller has already kept or dropped. */
void nt_window_add_mark(nt_window *window, const nt_event *event, uint64_t time, uint64_t judged);

/*
 * At the end of the trace: keeps `to` within it. Fails if a label named no mark, or if an edge
 * moved late and the trace cannot be read again. `start_time` is as in the trace's header.
 */
int nt_window_close(nt_window *window, int64_t start_time, uint64_t duration, bool can_repeat,
                    nt_error *error);

/* Widens a closed window to cover `other`, and copies its marks. Its times are `delay` behind. */
void nt_window_merge(nt_window *window, const nt_window *other, uint64_t delay);

static inline bool nt_window_has(const nt_window *window, uint64_t time)
{
    return time >= window->from && time <= window->to;
}

/* The same as nt_trace_time(), but quicker for the nanosecond clock of Linux and macOS. */
static inline uint64_t nt_event_time(const nt_trace_header *header, const nt_event *event)
{
    if (header->frequency == 1000000000 && event->timestamp >= header->start_ticks)
        return event->timestamp - header->start_ticks;
    return nt_trace_time(header, event->timestamp);
}

/* The window cut into equal slices, which double in width whenever they would be too many. */
typedef struct {
    uint64_t origin;
    unsigned shift; /* a slice is 2^shift nanoseconds */
} nt_slicing;

enum {
    NT_SLICE_BITS = 10,
    NT_MAX_SLICES = 1 << NT_SLICE_BITS,
    NT_FINEST_SHIFT = 20,
    NT_ALL_OF_TIME = 63 /* a shift that makes one slice of everything */
};

static inline uint64_t nt_slice_of(nt_slicing slicing, uint64_t time)
{
    return time > slicing.origin ? (time - slicing.origin) >> slicing.shift : 0;
}

/* Returns `slicing` with its slices widened until the last one reaches `time`. */
static inline nt_slicing nt_slicing_reach(nt_slicing slicing, uint64_t time)
{
    while (nt_slice_of(slicing, time) >= NT_MAX_SLICES)
        slicing.shift++;
    return slicing;
}

#endif
