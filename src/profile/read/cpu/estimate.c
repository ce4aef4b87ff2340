#include "estimate.h"

#include "ntrace/base/units.h"

/*
 * A stretch must be long enough for the clock's coarse steps and the sampler's luck to even out,
 * and short enough to keep the phases of a program apart.
 */
#define SHORTEST_STRETCH (100 * NT_MILLISECOND)
#define LONGEST_STRETCH NT_SECOND
enum {
    ENOUGH_SAMPLES = 16,
    MOST_INTERVALS = 32 /* a stretch of sparse samples may be this long instead */
};

/* A thread that was ready to run for this much of its active time never slept: the rest is noise.
 */
#define ALWAYS_READY 0.75

/* A thread that spins and yields still uses this much of a CPU that others want. */
#define LEAST_SPIN 0.05

/* The part of a row that lies within one reading, or CPU time that has no sample. */
typedef struct nt_piece {
    uint64_t start, end;
    uint64_t unexplained; /* nanoseconds of CPU time, if the stack is NT_NO_STACK */
    uint32_t stack;
    nt_activity activity;
} piece;

static void add_piece(nt_estimate *e, piece added)
{
    NT_APPEND(e->pieces, e->count, e->capacity, added);
}

static void emit(const nt_estimate *e, uint64_t start, uint64_t end, uint32_t stack, uint64_t time)
{
    if (time)
        e->emit(e->context, &(nt_row){start, end, time, 1, stack, e->thread});
}

/*
 * Works out how much of its wall time each activity was on a CPU, relative to managed code. Time
 * that the clock does not account for is taken first from spinning, which gives the CPU away.
 * Native code gets what is left of the time for which the thread was ready, and was asleep for the
 * rest.
 */
static void find_rates(const struct nt_stretch *stretch, const double *wall, double *rates)
{
    double managed = wall[NT_ACTIVITY_MANAGED], native = wall[NT_ACTIVITY_NATIVE];
    double spin = wall[NT_ACTIVITY_SPIN], used = (double)stretch->used;
    double ready = used + (double)stretch->queued;

    rates[NT_ACTIVITY_MANAGED] = rates[NT_ACTIVITY_NATIVE] = rates[NT_ACTIVITY_SPIN] = 1;
    if (spin > 0)
        rates[NT_ACTIVITY_SPIN] = NT_MIN(NT_MAX((used - managed - native) / spin, LEAST_SPIN), 1);
    if (native > 0 && managed + spin > 0 && ready < ALWAYS_READY * (managed + spin + native))
        rates[NT_ACTIVITY_NATIVE] = NT_MAX(ready - managed - spin, 0) / native;
    /* It was mostly asleep where it was seen, so it may have worked anywhere in between. */
    if (managed + spin == 0 && ready < native / 2)
        rates[NT_ACTIVITY_NATIVE] = 0;
}

static double length_of(const piece *p)
{
    return p->stack == NT_NO_STACK ? 0 : (double)(p->end - p->start);
}

/* Shares the stretch's CPU time out among its pieces, to the last nanosecond. */
static void settle(nt_estimate *e)
{
    double wall[NT_ACTIVITY_COUNT] = {0}, rates[NT_ACTIVITY_COUNT] = {0}, whole = 0, so_far = 0;
    uint64_t used = e->stretch.used, given = 0;

    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++)
        wall[p->activity] += length_of(p);
    find_rates(&e->stretch, wall, rates);
    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++)
        whole += rates[p->activity] * length_of(p);
    for (const piece *p = e->pieces; p && p < e->pieces + e->count; p++) {
        uint64_t due;

        so_far += rates[p->activity] * length_of(p);
        due = whole > 0 ? (uint64_t)((double)used * (so_far / whole)) : 0;
        emit(e, p->start, p->end, p->stack, p->unexplained + NT_MIN(due, used) - given);
        given = NT_MIN(due, used);
    }
    emit(e, e->stretch.start, e->stretch.end, NT_NO_STACK, used - given);
    e->stretch = (struct nt_stretch){0};
    e->count = 0;
}

static bool is_complete(const nt_estimate *e)
{
    const struct nt_stretch *stretch = &e->stretch;
    uint64_t longest = NT_MAX(LONGEST_STRETCH, MOST_INTERVALS * e->interval);

    return e->next_reading == e->clock->count ||
           e->clock->readings[e->next_reading].end - stretch->start > longest ||
           (stretch->samples >= (double)ENOUGH_SAMPLES &&
            stretch->end - stretch->start >= SHORTEST_STRETCH);
}

/* What the thread used while it had no samples, as before it ran managed code, stays unexplained.
 */
static void end_reading(nt_estimate *e)
{
    const nt_clock_reading *reading = &e->clock->readings[e->next_reading++];
    uint64_t length = reading->end - reading->start, used = reading->user + reading->kernel;
    double share = length ? (double)NT_MIN(e->covered, length) / (double)length : 0;
    uint64_t explained = (uint64_t)((double)used * share);

    if (explained < used)
        add_piece(e, (piece){reading->start, reading->end, used - explained, NT_NO_STACK});
    if (!e->stretch.end)
        e->stretch.start = reading->start;
    e->stretch.end = reading->end;
    e->stretch.used += explained;
    e->stretch.queued += (uint64_t)((double)reading->queued * share);
    e->covered = 0;
    if (is_complete(e))
        settle(e);
}

void nt_estimate_add(nt_estimate *estimate, const nt_row *row, nt_activity activity)
{
    while (estimate->next_reading < estimate->clock->count) {
        const nt_clock_reading *reading = &estimate->clock->readings[estimate->next_reading];
        uint64_t start = NT_MAX(row->start, reading->start), end = NT_MIN(row->end, reading->end);

        if (start < end)
            estimate->covered += end - start;
        if (start < end && activity != NT_ACTIVITY_WAIT) {
            add_piece(estimate, (piece){start, end, 0, row->stack, activity});
            estimate->stretch.samples +=
                (double)row->count * (double)(end - start) / (double)(row->end - row->start);
        }
        if (reading->end > row->end)
            break;
        end_reading(estimate);
    }
}

void nt_estimate_close(nt_estimate *estimate)
{
    while (estimate->next_reading < estimate->clock->count)
        end_reading(estimate);
}

void nt_estimate_carry(nt_estimate *estimate, const nt_pool *old, nt_pool *stacks)
{
    for (size_t i = 0; i < estimate->count; i++) {
        piece *p = &estimate->pieces[i];

        if (p->stack != NT_NO_STACK)
            p->stack = nt_calls_intern(stacks, nt_calls_in(old, p->stack));
    }
}

void nt_estimate_free(nt_estimate *estimate)
{
    free(estimate->pieces);
}
