#include "ntrace/profile/window.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/profile/clock_time.h"

enum {
    LABELS_SHOWN = 8
};

static uint64_t open_edge(nt_edge *edge, const char *text)
{
    uint64_t time;
    nt_error not_a_time;

    if (nt_parse_duration(text, &time, &not_a_time)) {
        edge->label = nt_trimmed(text, strlen(text));
        return NT_NEVER;
    }
    edge->clock = strchr(text, ':') ? nt_trimmed(text, strlen(text)) : NULL;
    return time;
}

int nt_window_open(nt_window *window, const char *from, const char *to, nt_error *error)
{
    *window = (nt_window){0};
    window->from = from ? open_edge(&window->from_edge, from) : 0;
    window->to = to ? open_edge(&window->to_edge, to) : NT_NEVER;
    if (!window->from_edge.label && !window->from_edge.clock && window->from > window->to)
        return nt_fail(error, NT_E_USAGE, "--from %s is later than --to %s", from, to);
    return 0;
}

void nt_window_free(nt_window *window)
{
    for (size_t i = 0; i < window->mark_count; i++)
        free(window->marks[i].label);
    free(window->marks);
    free(window->from_edge.label);
    free(window->to_edge.label);
    free(window->from_edge.clock);
    free(window->to_edge.clock);
    *window = (nt_window){0};
}

/* The first mark of that label wins, and one in the same letter case beats any other. */
static bool offer(nt_edge *edge, uint64_t *time, const nt_timed_mark *mark)
{
    char *label = nt_trimmed(mark->label, strlen(mark->label));
    bool matches = edge->label && nt_same_word(edge->label, label);
    bool exact = matches && strcmp(edge->label, label) == 0;

    free(label);
    if (!matches || exact < edge->exact || (exact == edge->exact && mark->time >= *time))
        return false;
    edge->exact = exact;
    *time = mark->time;
    return true;
}

/* With one label for both edges, the window runs from its first mark to its second. */
static void offer_end(nt_window *window, const nt_timed_mark *mark)
{
    if (mark->time > window->from || (!window->from_edge.label && mark->time == window->from))
        offer(&window->to_edge, &window->to, mark);
}

void nt_window_add_mark(nt_window *window, const nt_event *event, uint64_t time, uint64_t judged)
{
    uint64_t from = window->from, to = window->to;
    nt_timed_mark *mark;
    nt_buf text = {0};

    NT_GROW(window->marks, window->mark_count + 1, window->mark_capacity);
    mark = &window->marks[window->mark_count++];
    *mark = (nt_timed_mark){nt_strdup(nt_read_own_event(event, &text).mark.label), time};
    nt_buf_free(&text);
    if (offer(&window->from_edge, &window->from, mark) && window->to_edge.label &&
        window->to <= window->from) {
        window->to = NT_NEVER;
        window->to_edge.exact = false;
    }
    offer_end(window, mark);
    if (from != window->from && NT_MIN(from, window->from) <= judged)
        window->moved_late = true;
    if (to != window->to && NT_MIN(to, window->to) < judged)
        window->moved_late = true;
}

static int by_time(const void *a, const void *b)
{
    const nt_timed_mark *first = a, *second = b;

    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    return strcmp(first->label, second->label);
}

void nt_window_merge(nt_window *window, const nt_window *other, uint64_t delay)
{
    window->from = NT_MIN(window->from, other->from + delay);
    window->to = NT_MAX(window->to, other->to + delay);

    for (size_t i = 0; i < other->mark_count; i++)
        NT_APPEND(window->marks, window->mark_count, window->mark_capacity,
                  (nt_timed_mark){nt_strdup(other->marks[i].label), other->marks[i].time + delay});
    NT_SORT(window->marks, window->mark_count, by_time);
}

static int fail_to_find(const nt_window *window, const char *flag, const char *label,
                        nt_error *error)
{
    nt_buf known = {0};

    for (size_t i = 0; i < window->mark_count; i++)
        if (nt_same_word(window->marks[i].label, label))
            return nt_fail(error, NT_E_USAGE, "%s: no mark '%s' comes after --from", flag, label);
    nt_buf_puts(&known, window->mark_count ? "its marks are" : "it has no marks");
    for (size_t i = 0; i < NT_MIN(window->mark_count, LABELS_SHOWN); i++)
        nt_buf_printf(&known, "%s '%.80s'", i ? "," : "", window->marks[i].label);
    nt_fail(error, NT_E_USAGE,
            "%s: '%s' is neither a time with a unit (1.5s, -2m), a time of day (14:03:20) nor a "
            "mark in the trace; %s%s",
            flag, label, known.data, window->mark_count > LABELS_SHOWN ? " and more" : "");
    nt_buf_free(&known);
    return -1;
}

typedef struct {
    int64_t start, end; /* milliseconds since 1970 */
    uint64_t duration;
} trace_span;

/*
 * Gives an edge that no mark has claimed its other meaning. 00:01:30 has always been a time since
 * the start, and stays so if the trace is that long.
 */
static void resolve(nt_window *window, nt_edge *edge, uint64_t *time, trace_span span)
{
    const char *text = edge->label && *time == NT_NEVER ? edge->label : edge->clock;
    bool is_within, is_end = edge == &window->to_edge;
    nt_error not_a_time;
    uint64_t back;
    int64_t moment;

    if (text && *text == '-' && !nt_parse_duration(text + 1, &back, &not_a_time)) {
        *time = span.duration - NT_MIN(back, span.duration);
        window->moved_late = true;
    }
    if (!text || !nt_parse_clock_time(text, span.start, span.end, &moment))
        return;
    is_within = moment >= span.start && moment <= span.end;
    if (edge->clock && !window->from_edge.is_clock &&
        (*time <= span.duration || (is_end && !is_within))) {
        edge->is_ambiguous = is_within;
        return;
    }
    *time = (uint64_t)NT_MIN(NT_MAX(moment - span.start, 0), span.end - span.start + 1) *
            NT_MILLISECOND;
    edge->is_clock = window->moved_late = true;
}

static int resolve_edges(nt_window *window, trace_span span, nt_error *error)
{
    resolve(window, &window->from_edge, &window->from, span);
    for (size_t i = 0; i < window->mark_count; i++)
        offer_end(window, &window->marks[i]);
    resolve(window, &window->to_edge, &window->to, span);
    if ((window->from_edge.is_clock && window->from > span.duration) ||
        (window->to_edge.is_clock && !window->to))
        return nt_fail(
            error, NT_E_USAGE,
            "the trace has nothing at that time of day: it runs from %s to %s, local time",
            nt_show_clock_time(span.start).text, nt_show_clock_time(span.end).text);
    return 0;
}

int nt_window_close(nt_window *window, int64_t start_time, uint64_t duration, bool can_repeat,
                    nt_error *error)
{
    trace_span span = {start_time, nt_moment_after(start_time, duration), duration};

    NT_SORT(window->marks, window->mark_count, by_time);
    if (resolve_edges(window, span, error))
        return -1;
    if (window->from_edge.label && window->from == NT_NEVER)
        return fail_to_find(window, "--from", window->from_edge.label, error);
    if (window->to_edge.label && window->to == NT_NEVER)
        return fail_to_find(window, "--to", window->to_edge.label, error);
    if (window->from > window->to)
        return nt_fail(error, NT_E_USAGE, "--from is at %s, which is later than --to",
                       nt_show_duration(window->from).text);
    if (window->from > duration)
        return nt_fail(error, NT_E_USAGE, "--from is at %s, but the trace ends at %s",
                       nt_show_duration(window->from).text, nt_show_duration(duration).text);
    if (window->moved_late && !can_repeat)
        return nt_fail(error, NT_E_USAGE,
                       "the range is known only after events that it decides on, and TMPDIR has no "
                       "room for a copy of the pipe; save the trace to a file");
    window->to = NT_MIN(window->to, duration);
    return 0;
}
