/*
 * Start-up is cut into slices, and each goes to whatever the main thread was doing. While that only
 * waits for the host or for an async Main, it goes to the work that stands in for it.
 */
#include "ntrace/profile/startup.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

#define LONGEST_INTERVAL (100 * NT_MILLISECOND) /* of thread samples that are of any use */
#define SLOW (3 * NT_SECOND)
#define SLOW_OWN_PART (500 * NT_MILLISECOND)
#define AT_THE_END (3 * NT_MILLISECOND)
#define CLOCK_SLACK 2000 /* milliseconds by which a process's start may be off */

/* The claims to a slice, the weakest first. */
typedef enum {
    NO_CLAIM,
    DELEGATING,  /* the main thread, which waits for one of the next three */
    OTHERS_WORK, /* a thread that runs a package's code */
    AWAITING,
    OWN_WORK,
    MAIN_THREAD
} claim;

/* What is kept of a row. */
typedef struct {
    uint64_t slice, weight;
    nt_call_site site;
    uint32_t thread;
    nt_metric metric;
    claim claim;          /* as if it were not of the main thread */
    nt_startup_kind kind; /* of a thread sample, only waiting or running */
    bool delegates, is_static_constructor, waits_at_the_end;
} part;

typedef struct {
    nt_call_site site;
    uint64_t time, may_wait, cpu[NT_STARTUP_KINDS];
    uint64_t votes; /* by which the callee of `site` leads */
} place_sums;

typedef struct {
    nt_slicing slicing;
    part *parts;
    size_t count, capacity;
    uint64_t first_seen; /* the application's code, + 1; that is on the main thread */
    uint32_t main_thread;
    nt_map background; /* the places that still wait at the end, so nothing waited for them */
    place_sums *places;
    size_t place_capacity;
    nt_map place_numbers; /* a frame to an index of `places` + 1 */
    uint64_t delegated;   /* the time that nothing else had a claim to */
} study;

uint64_t nt_last_server_start(const nt_frames *frames, const nt_batch *batch, uint64_t so_far)
{
    for (size_t i = 0; i < batch->count && frames->is_service; i++) {
        const nt_row *row = &batch->rows[i];
        nt_calls calls;

        if (row->metric != NT_METRIC_WALL || row->end <= so_far)
            continue;
        calls = nt_own_calls(frames, nt_calls_in(batch->stacks, row->stack));
        for (size_t at = 0; at < calls.depth; at++)
            if (nt_has_role(frames, calls.frames[at], NT_ROLE_STARTS_SERVER))
                so_far = row->end;
    }
    return so_far;
}

/* The servers that tests start say nothing of the process. */
nt_ready nt_find_ready(const nt_analysis *analysis, uint64_t server_started)
{
    const nt_window *window = &analysis->profile.window;
    const nt_job_process *own = nt_process_log_own(&analysis->processes);
    bool has_tests = analysis->tests.begun || (own && own->flags & NT_PROCESS_IS_TEST_HOST);
    nt_ready ready = {has_tests                ? 0
                      : analysis->server_ready ? analysis->server_ready
                                               : server_started};

    for (size_t i = window->mark_count; i--;) {
        if (nt_same_word(window->marks[i].label, "ready"))
            ready = (nt_ready){window->marks[i].time, true, true};
        ready.is_asked_for |= nt_skip_prefix(window->marks[i].label, "ready: ") != NULL;
    }
    /* The samples of a part of the trace do not tell where the server's start ended. */
    if (window->from || ready.time > window->to ||
        (ready.time == server_started && window->to < analysis->duration))
        ready.time = 0;
    return ready;
}

static nt_startup_kind kind_of_cpu_sample(const nt_frames *frames, nt_calls calls)
{
    nt_startup_kind kind = NT_STARTUP_RUNNING;

    for (size_t at = 0; at < calls.depth; at++) {
        const nt_function *function = nt_function_of(frames, calls.frames[at]);

        if (nt_is_managed(function))
            break;
        if (strstr(function->module, "clrjit"))
            return NT_STARTUP_JIT;
        if (strstr(function->module, "coreclr"))
            kind = NT_STARTUP_RUNTIME;
    }
    return kind;
}

/* The runtime calls a thread that is compiling a method waiting too. */
static bool may_wait(const nt_frames *frames, const nt_row *row, nt_calls calls)
{
    const nt_function *innermost = nt_function_of(frames, calls.frames[0]);

    return row->metric == NT_METRIC_AWAIT ||
           (row->label == NT_LABEL_WAITING &&
            (innermost->roles & (NT_ROLE_SLEEPS | NT_ROLE_LOCK) ||
             innermost->origin == NT_ORIGIN_NONE || nt_may_block(innermost->brief) ||
             nt_skip_prefix(innermost->brief, "Interop+")));
}

static part part_of(const nt_frames *frames, const nt_row *row, nt_calls calls)
{
    nt_calls own = nt_own_calls(frames, calls);
    part p = {.site = nt_call_site_of(frames, own), .thread = row->thread, .metric = row->metric};
    const nt_function *place =
        p.site.place == NT_NO_FRAME ? NULL : nt_function_of(frames, p.site.place);
    bool waits = may_wait(frames, row, calls);

    p.kind = row->metric == NT_METRIC_CPU ? kind_of_cpu_sample(frames, calls)
             : waits                      ? NT_STARTUP_WAITING
                                          : NT_STARTUP_RUNNING;
    if (place && place->origin == NT_ORIGIN_APPLICATION)
        p.claim = row->metric == NT_METRIC_AWAIT ? AWAITING : OWN_WORK;
    else if (place && place->origin == NT_ORIGIN_PACKAGE && !waits)
        p.claim = OTHERS_WORK;
    else
        p.site = NT_UNKNOWN_SITE;
    if (row->metric == NT_METRIC_CPU) /* a thread without managed code is the runtime's own */
        p.claim = place && nt_is_managed(place) ? OWN_WORK : NO_CLAIM;
    p.delegates = place && nt_find_wait(frames, calls, NT_ROLE_TASK) != NT_NO_CALL &&
                  (place->roles & NT_ROLE_AWAITS_MAIN ||
                   nt_find_wait(frames, calls, NT_ROLE_RUNS_HOST) != NT_NO_CALL);
    if (p.delegates && place->roles & NT_ROLE_AWAITS_MAIN)
        p.site.callee = NT_NO_FRAME;
    for (size_t at = 0; at < calls.depth; at++)
        p.is_static_constructor |=
            nt_has_suffix(nt_function_of(frames, calls.frames[at])->brief, "..cctor");
    return p;
}

static void add_row(study *s, const nt_profile *profile, const nt_row *row, nt_calls calls)
{
    uint64_t end = NT_MIN(row->end, profile->window.to), width = UINT64_C(1) << s->slicing.shift;
    part p = part_of(&profile->frames, row, calls);

    if (row->metric == NT_METRIC_WALL && p.claim == OWN_WORK && row->start < s->first_seen - 1) {
        s->first_seen = row->start + 1;
        s->main_thread = row->thread;
    }
    p.waits_at_the_end =
        p.kind == NT_STARTUP_WAITING && row->end + AT_THE_END >= profile->window.to;
    for (uint64_t from = row->start, to; from < end; from = to) {
        p.slice = nt_slice_of(s->slicing, from);
        to = NT_MIN(end, (p.slice + 1) * width);
        p.weight =
            (uint64_t)((double)row->weight * (double)(to - from) / (double)(row->end - row->start));
        NT_APPEND(s->parts, s->count, s->capacity, p);
    }
}

static bool on_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    study *s = context;

    s->slicing = nt_slicing_reach((nt_slicing){0, NT_FINEST_SHIFT}, profile->window.to);
    for (size_t i = 0; i < batch->count; i++)
        add_row(s, profile, &batch->rows[i], nt_calls_in(batch->stacks, batch->rows[i].stack));
    return true;
}

static claim claim_of(const study *s, const part *p)
{
    if (p->metric == NT_METRIC_CPU || !p->weight)
        return NO_CLAIM;
    if (p->metric == NT_METRIC_WALL && p->thread == s->main_thread)
        return p->delegates ? DELEGATING : MAIN_THREAD;
    return p->kind == NT_STARTUP_WAITING && nt_map_get(&s->background, p->site.place) ? NO_CLAIM
                                                                                      : p->claim;
}

static place_sums *sums_of(study *s, uint32_t frame)
{
    uint64_t *number = nt_map_at(&s->place_numbers, frame);

    if (!*number) {
        *number = s->place_numbers.count;
        NT_GROW(s->places, s->place_numbers.count, s->place_capacity);
        s->places[*number - 1] = (place_sums){{frame, NT_NO_FRAME}};
    }
    return &s->places[*number - 1];
}

static const char *package_of(const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = frame == NT_NO_FRAME ? NULL : nt_function_of(frames, frame);

    return function && function->origin == NT_ORIGIN_PACKAGE ? function->module : NULL;
}

static bool is_same_callee(const nt_frames *frames, uint32_t a, uint32_t b)
{
    if (a == NT_NO_FRAME || b == NT_NO_FRAME)
        return a == b;
    return package_of(frames, a) ? package_of(frames, a) == package_of(frames, b)
                                 : frames->items[a].function == frames->items[b].function;
}

/* The votes for other callees cancel a callee's, so one that has most of the time is left. */
static void add_time(study *s, nt_startup *startup, const nt_frames *frames, const part *p,
                     uint64_t time)
{
    place_sums *sums = sums_of(s, p->site.place);
    const char *package = package_of(frames, p->site.place);

    sums->time += time;
    sums->may_wait += p->kind == NT_STARTUP_WAITING ? time : 0;
    if (is_same_callee(frames, sums->site.callee, p->site.callee)) {
        sums->votes += time;
    } else if (time > sums->votes) {
        sums->site.callee = p->site.callee;
        sums->votes = time - sums->votes;
    } else {
        sums->votes -= time;
    }
    package = package ? package : package_of(frames, p->site.callee);
    if (package)
        nt_event_sums_add(&startup->packages, package, 1, time);
    startup->static_constructors += p->is_static_constructor ? time : 0;
}

/* Shares out a slice among the parts with the best claim, and gives them the CPU time of theirs. */
static void settle_slice(study *s, nt_startup *startup, const nt_frames *frames, const part *parts,
                         size_t count, uint64_t length)
{
    const part *leader = NULL;
    claim best = NO_CLAIM;
    uint64_t whole = 0;

    for (const part *p = parts; p < parts + count; p++)
        best = NT_MAX(best, claim_of(s, p));
    for (const part *p = parts; best && p < parts + count; p++) {
        if (claim_of(s, p) != best)
            continue;
        whole += p->weight;
        leader = leader && leader->weight >= p->weight ? leader : p;
    }
    if (!leader) {
        sums_of(s, NT_NO_FRAME)->time += length;
        return;
    }
    s->delegated += best == DELEGATING ? length : 0;
    for (const part *p = parts; p < parts + count; p++) {
        bool is_any_thread = best == DELEGATING || best == AWAITING;

        if (claim_of(s, p) == best)
            add_time(s, startup, frames, p,
                     (uint64_t)((double)length * (double)p->weight / (double)whole));
        else if (p->metric == NT_METRIC_CPU &&
                 (is_any_thread ? p->claim : p->thread == leader->thread))
            sums_of(s, leader->site.place)->cpu[p->kind] += p->weight;
    }
}

/*
 * A thread is off its CPU too while others have it or the sampler has stopped it. So that time is
 * a wait only where the stack shows one, or where hardly anything else happened.
 */
static void divide_time(const place_sums *sums, bool has_cpu_samples, nt_startup_place *place)
{
    uint64_t cpu = 0, idle, busy;

    for (int kind = 0; kind < NT_STARTUP_WAITING && has_cpu_samples; kind++)
        cpu += sums->cpu[kind];
    idle = sums->time - NT_MIN(cpu, sums->time);
    if (!has_cpu_samples || 10 * cpu > sums->time || sums->site.place == NT_NO_FRAME)
        idle = NT_MIN(idle, sums->may_wait);
    place->kinds[NT_STARTUP_WAITING] = idle;
    place->kinds[NT_STARTUP_RUNNING] = busy = sums->time - idle;
    for (int kind = 0; kind < NT_STARTUP_WAITING && cpu; kind++)
        place->kinds[kind] = (uint64_t)((double)busy * (double)sums->cpu[kind] / (double)cpu);
}

static uint32_t copy_frame(nt_frames *to, const nt_frames *from, uint32_t frame)
{
    return frame == NT_NO_FRAME ? frame : nt_frame_copy(to, from, frame);
}

static int by_slice(const void *left, const void *right)
{
    return NT_COMPARE(((const part *)left)->slice, ((const part *)right)->slice);
}

static int longest_first(const void *left, const void *right)
{
    const nt_startup_place *a = left, *b = right;

    return a->time != b->time ? NT_COMPARE(b->time, a->time)
                              : NT_COMPARE(a->site.place, b->site.place);
}

static void sum_up(study *s, nt_startup *startup, const nt_analysis *part_read, nt_frames *frames)
{
    const nt_frames *own = &part_read->profile.frames;
    uint64_t width = UINT64_C(1) << s->slicing.shift;
    size_t next = 0;

    for (part *p = s->parts; p < s->parts + s->count; p++) {
        if (p->site.place != NT_NO_FRAME)
            p->site.place = nt_frame_of_whole_line(own, p->site.place);
        if (p->waits_at_the_end)
            *nt_map_at(&s->background, p->site.place) = 1;
    }
    NT_SORT(s->parts, s->count, by_slice);
    for (uint64_t slice = 0; slice * width < startup->ready.time; slice++) {
        size_t first = next;

        NT_SKIP_WHILE(next, s->count, s->parts[next].slice <= slice);
        settle_slice(s, startup, own, s->parts + first, next - first,
                     NT_MIN(width, startup->ready.time - slice * width));
    }
    for (const place_sums *sums = s->places; sums < s->places + s->place_numbers.count; sums++) {
        nt_startup_place place = {{copy_frame(frames, own, sums->site.place), NT_NO_FRAME},
                                  sums->time};

        if (4 * sums->votes > sums->time)
            place.site.callee = copy_frame(frames, own, sums->site.callee);
        divide_time(sums, part_read->cpu.source == NT_CPU_SAMPLED, &place);
        for (int kind = 0; kind < NT_STARTUP_KINDS; kind++)
            startup->kinds[kind] += place.kinds[kind];
        if (place.time)
            NT_APPEND(startup->places, startup->count, startup->capacity, place);
    }
    NT_SORT(startup->places, startup->count, longest_first);
    nt_event_sums_sort(&startup->packages);
    startup->lacks_awaits =
        !part_read->stats.awaits.begun && 5 * s->delegated > startup->ready.time;
}

void nt_startup_read(nt_startup *startup, nt_analysis *analysis, const nt_query *query,
                     nt_ready ready)
{
    const nt_job_process *own = nt_process_log_own(&analysis->processes);
    study s = {0};
    nt_batch_consumer consumer = {nt_metric_bit(NT_METRIC_WALL) | nt_metric_bit(NT_METRIC_CPU) |
                                      nt_metric_bit(NT_METRIC_AWAIT),
                                  NT_DETAIL_SLICES, on_batch, &s, NT_LINES_EVERYWHERE};
    nt_query again = *query;
    nt_analysis part_read;
    nt_error ignored; /* the first reading has told of any damage */
    char *to;

    if (!ready.time || analysis->profile.interval > LONGEST_INTERVAL ||
        strcmp(query->path, "-") == 0 || nt_path_is_special(query->path))
        return;
    again.to = to = nt_format("%.6fs", (double)ready.time / 1e9);
    again.managed_only = false;
    if (!nt_analyse(&part_read, &again, &consumer, &ignored) && s.first_seen && s.count) {
        startup->ready = ready;
        startup->began_earlier =
            own && (int64_t)own->start_time < analysis->profile.start_time - CLOCK_SLACK;
        sum_up(&s, startup, &part_read, &analysis->profile.frames);
    }
    nt_analysis_free(&part_read);
    nt_map_free(&s.background);
    nt_map_free(&s.place_numbers);
    free(s.places);
    free(s.parts);
    free(to);
}

bool nt_may_be_news(nt_ready ready)
{
    return ready.is_asked_for || ready.time >= SLOW_OWN_PART;
}

bool nt_startup_is_news(const nt_startup *startup, const nt_frames *frames)
{
    uint64_t own = 0;

    for (size_t i = 0; i < startup->count; i++) {
        const nt_startup_place *place = &startup->places[i];
        bool is_usual =
            place->site.callee == NT_NO_FRAME
                ? place->site.place == NT_NO_FRAME
                : nt_function_of(frames, place->site.callee)->origin == NT_ORIGIN_FRAMEWORK;

        own += is_usual ? place->kinds[NT_STARTUP_WAITING] : place->time;
    }
    return startup->ready.is_asked_for || startup->ready.time >= SLOW || own >= SLOW_OWN_PART;
}

void nt_startup_free(nt_startup *startup)
{
    nt_event_sums_free(&startup->packages);
    free(startup->places);
}
