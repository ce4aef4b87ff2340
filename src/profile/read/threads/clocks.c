#include "clocks.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"

/* The recorder reads the clocks with the thread samples, but within these bounds. */
#define SHORTEST_PERIOD (20 * NT_MILLISECOND)
#define LONGEST_PERIOD (500 * NT_MILLISECOND)

/* No real reading is near this, and below it no sum of a file's readings overflows in practice. */
#define MOST_TIME (1000000 * NT_SECOND)

enum {
    LONGEST_NAME = 200 /* bytes */
};

typedef struct {
    nt_pass *pass;
    nt_clock_log *items;
    size_t count, capacity;
    nt_map indexes; /* by id: the index + 1 */
    bool has_readings;
} clock_logs;

/* Returns NULL once there are too many threads. */
static nt_clock_log *clock_for(clock_logs *clocks, uint64_t id)
{
    uint64_t number = nt_map_get(&clocks->indexes, id);

    if (!number && clocks->count == NT_MAX_THREADS)
        return NULL;
    if (!number) {
        NT_GROW(clocks->items, clocks->count + 1, clocks->capacity);
        clocks->items[clocks->count] = (nt_clock_log){id};
        number = *nt_map_at(&clocks->indexes, id) = ++clocks->count;
    }
    return &clocks->items[number - 1];
}

static void add_reading(nt_clock_log *clock, nt_thread_time used, uint64_t time)
{
    uint64_t previous = clock->count ? clock->readings[clock->count - 1].end : 0;

    NT_APPEND(clock->readings, clock->count, clock->capacity,
              (nt_clock_reading){previous, NT_MAX(previous, time), NT_MIN(used.user, MOST_TIME),
                                 NT_MIN(used.kernel, MOST_TIME), NT_MIN(used.queued, MOST_TIME)});
}

static void set_name(nt_clock_log *clock, const nt_event *event)
{
    nt_buf text = {0};
    const char *name = nt_read_own_event(event, &text).thread_name.name;
    size_t length = NT_MIN(strlen(name), LONGEST_NAME);

    while ((name[length] & 0xC0) == 0x80) /* not within a character */
        length--;
    if (length) {
        free(clock->name);
        clock->name = nt_strndup(name, length);
    }
    nt_buf_free(&text);
}

/* Readings take much memory, so they are kept only if something needs them. */
static void add(void *self, const nt_event *event, uint64_t time)
{
    clock_logs *clocks = self;
    const nt_pass *pass = clocks->pass;
    bool is_name = event->type->kind == NT_EVENT_THREAD_NAME;
    bool is_needed = is_name || nt_wants_rows(&pass->rows, NT_METRIC_CPU) ||
                     pass->profile->interval || pass->analysis->aot_program;
    nt_clock_log *clock = is_needed ? clock_for(clocks, event->thread) : NULL;

    if (clock && is_name) {
        set_name(clock, event);
    } else if (clock) {
        add_reading(clock, nt_read_own_event(event, NULL).thread_time, time);
        clocks->has_readings = true;
    }
}

/* Returns false if no part of the reading lies in the window. */
static bool cut_to_window(nt_clock_reading *reading, const nt_window *window)
{
    uint64_t start = NT_MAX(reading->start, window->from), end = NT_MIN(reading->end, window->to);
    double share;

    if (start == reading->start && end == reading->end)
        return true;
    if (start >= end)
        return false;
    share = (double)(end - start) / (double)(reading->end - reading->start);
    *reading = (nt_clock_reading){start, end, (uint64_t)((double)reading->user * share),
                                  (uint64_t)((double)reading->kernel * share),
                                  (uint64_t)((double)reading->queued * share)};
    return true;
}

/*
 * A thread that did not run has no reading. So after a long gap, it ran only in the last part: for
 * as long as the reading says, and within about two periods of the recorder's noticing.
 */
static void close_clock(nt_clock_log *clock, const nt_window *window, uint64_t period)
{
    size_t kept = 0;

    for (size_t i = 0; i < clock->count; i++) {
        nt_clock_reading reading = clock->readings[i];
        uint64_t longest = reading.user + reading.kernel + reading.queued + 2 * period;

        reading.start = reading.end - NT_MIN(reading.end - reading.start, longest);
        if (cut_to_window(&reading, window))
            clock->readings[kept++] = reading;
    }
    clock->count = kept;
}

static void end_clocks(void *self)
{
    clock_logs *clocks = self;
    const nt_profile *profile = clocks->pass->profile;
    uint64_t period = NT_MIN(NT_MAX(profile->interval, SHORTEST_PERIOD), LONGEST_PERIOD);

    for (nt_clock_log *clock = clocks->items; clock && clock < clocks->items + clocks->count;
         clock++) {
        close_clock(clock, &profile->window, period);
        if (nt_map_get(&clocks->pass->samplers, clock->id)) {
            free(clock->name);
            clock->name = nt_strdup(NT_SAMPLER_THREAD);
        }
    }
}

const nt_clock_log *nt_all_clocks(const nt_pass *pass, size_t *count)
{
    const clock_logs *clocks = nt_state_of(pass, &nt_clocks_collector);

    *count = clocks->has_readings ? clocks->count : 0;
    return clocks->items;
}

const nt_clock_log *nt_clock_of(const nt_pass *pass, uint64_t id)
{
    static const nt_clock_log none;
    const clock_logs *clocks = nt_state_of(pass, &nt_clocks_collector);
    uint64_t number = nt_map_get(&clocks->indexes, id);

    return number ? &clocks->items[number - 1] : &none;
}

uint64_t nt_clock_log_last_busy(const nt_clock_log *clock)
{
    for (size_t i = clock->count; i--;) {
        const nt_clock_reading *reading = &clock->readings[i];

        if (100 * (reading->user + reading->kernel) >
            NT_IDLE_PERCENT * (reading->end - reading->start))
            return reading->end;
    }
    return 0;
}

bool nt_clock_log_is_busy(const nt_clock_log *clock, uint64_t time)
{
    nt_window recent = {time - NT_MIN(time, 2 * NT_SECOND), time};
    uint64_t ready = 0;

    for (size_t i = clock->count; i-- && clock->readings[i].end > recent.from;) {
        nt_clock_reading reading = clock->readings[i];

        if (cut_to_window(&reading, &recent))
            ready += reading.user + reading.kernel + reading.queued;
    }
    return ready > (recent.to - recent.from) / 2;
}

double nt_clock_log_share_at(const nt_clock_log *clock, uint64_t time)
{
    size_t low = 0, high = clock->count ? clock->count - 1 : 0;
    const nt_clock_reading *reading;

    NT_SKIP_WHILE(low, high, clock->readings[low].end < time);
    if (!clock->count)
        return 0;
    reading = &clock->readings[low];
    /* The last reading stands for the moments after it too, since a kill loses the next. */
    if (time < reading->start || time > reading->end + 2 * LONGEST_PERIOD)
        return 0;
    return (double)(reading->user + reading->kernel + reading->queued) /
           (double)NT_MAX(reading->end - reading->start, 1);
}

static void free_clocks(void *self)
{
    clock_logs *clocks = self;

    for (size_t i = 0; i < clocks->count; i++) {
        free(clocks->items[i].name);
        free(clocks->items[i].readings);
    }
    free(clocks->items);
    nt_map_free(&clocks->indexes);
}

const nt_collector nt_clocks_collector = {
    .size = sizeof(clock_logs),
    .scope = NT_WHOLE_TRACE,
    .events = NT_KIND(THREAD_TIME) | NT_KIND(THREAD_NAME),
    .add = add,
    .end = end_clocks,
    .free = free_clocks,
};
