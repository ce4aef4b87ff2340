/* Sums the traces of each side by method and by test. */
#include "ntrace/profile/comparison.h"

#include <string.h>

#include "ntrace/base/text.h"

/* An estimate's samples favour safe points and come in runs, so it takes this many to be worth one.
 */
#define ESTIMATE_DISPERSION 3.0

typedef struct {
    uint64_t weight, waiting;
    double variance;
} sum;

/* {0} is empty. */
typedef struct {
    sum *items;
    size_t count, capacity;
} sums;

/* One trace's sums wait here, since what kind of trace it is shows only at its end. */
typedef struct {
    nt_comparison *comparison;
    nt_side side;
    nt_map frames; /* for each of the trace's functions, the shared frame + 1 */
    sums methods, helpers, tests;
    uint32_t *calls;
    size_t call_capacity;
} gatherer;

static void add_to(sums *list, size_t index, sum added)
{
    while (list->count <= index)
        NT_APPEND(list->items, list->count, list->capacity, (sum){0});
    list->items[index].weight += added.weight;
    list->items[index].waiting += added.waiting;
    list->items[index].variance += added.variance;
}

static uint32_t shared_frame(gatherer *g, const nt_frames *frames, uint32_t frame)
{
    uint64_t *known = nt_map_at(&g->frames, frames->items[frame].function);

    if (!*known) {
        nt_function function = *nt_function_of(frames, frame);
        char *name = nt_strdup(function.name), *brief = nt_strdup(function.brief);

        nt_drop_build_numbers(name);
        nt_drop_build_numbers(brief);
        function.name = name;
        function.brief = brief;
        *known = (uint64_t)nt_frame_add(&g->comparison->profile.frames, &function) + 1;
        free(name);
        free(brief);
    }
    return (uint32_t)(*known - 1);
}

/* The result lasts until the next call. */
static nt_calls shared_calls(gatherer *g, const nt_frames *frames, nt_calls calls)
{
    NT_GROW(g->calls, calls.depth, g->call_capacity);
    for (size_t i = 0; i < calls.depth; i++)
        g->calls[i] = shared_frame(g, frames, calls.frames[i]);
    return (nt_calls){g->calls, calls.depth};
}

/* Notes the nearest few methods above the one at `place` that it could be inlined into. */
static void add_caller(nt_comparison *c, nt_calls calls, size_t place, uint64_t weight)
{
    const nt_frames *frames = &c->profile.frames;
    uint64_t callee = frames->items[calls.frames[place]].function;

    for (size_t at = place + 1, found = 0; at < calls.depth && found < NT_MOST_INLINED; at++) {
        uint32_t caller = frames->items[calls.frames[at]].function;

        if (caller != callee && frames->functions[caller].origin >= NT_ORIGIN_GENERATED) {
            *nt_map_at(&c->calls, callee << 32 | caller) += weight;
            callee = caller;
            found++;
        }
    }
}

/* It counts for the line, and also for the line with the package or the method that it called. */
static void add_site(gatherer *g, const nt_frames *frames, nt_call_site site, uint64_t weight)
{
    nt_frames *shared = &g->comparison->profile.frames;
    uint64_t line, growth = g->side == NT_AFTER ? weight : 0 - weight;
    const nt_function *callee;

    if (site.place == NT_NO_FRAME || !nt_is_application(frames, site.place))
        return;
    line = nt_frame_with_lines(shared, shared_frame(g, frames, site.place),
                               frames->items[site.place].source);
    *nt_map_at(&g->comparison->sites, line << 32 | NT_NO_FRAME) += growth;
    if (site.callee == NT_NO_FRAME)
        return;
    callee = nt_function_of(frames, site.callee);
    site.callee = callee->origin == NT_ORIGIN_PACKAGE ? nt_frame_placeholder(shared, callee->module)
                                                      : shared_frame(g, frames, site.callee);
    *nt_map_at(&g->comparison->sites, line << 32 | site.callee) += growth;
}

/* Returns the name of the outermost test in the stack, or NULL. */
static const char *test_in(const nt_frames *frames, nt_calls calls)
{
    calls = nt_own_calls(frames, calls);
    for (size_t at = calls.depth; at--;)
        if (nt_function_of(frames, calls.frames[at])->test)
            return nt_function_of(frames, calls.frames[at])->test;
    return NULL;
}

static void add_helper(gatherer *g, nt_calls calls, size_t place, sum added)
{
    nt_comparison *c = g->comparison;
    uint32_t pair[] = {calls.frames[place], calls.frames[place]};

    while (++place < calls.depth && pair[1] == pair[0])
        if (nt_is_application(&c->profile.frames, calls.frames[place]))
            pair[1] = calls.frames[place];
    if (pair[1] != pair[0])
        add_to(&g->helpers, nt_calls_intern(&c->helper_frames, (nt_calls){pair, 2}), added);
}

/* Returns the function that the stack counts for. */
static uint32_t add_stack(gatherer *g, nt_calls calls, sum added)
{
    nt_comparison *c = g->comparison;
    const nt_frames *frames = &c->profile.frames;
    size_t place = nt_telling_call(frames, calls);
    uint32_t function = frames->items[calls.frames[place]].function;
    const char *test = test_in(frames, calls);

    add_to(&g->methods, function, added);
    add_caller(c, calls, place, added.weight);
    add_helper(g, calls, place, added);
    if (test)
        add_to(&g->tests, nt_intern_text(&c->test_names, test), added);
    return function;
}

/* Returns the sum of each of the batch's stacks, in an array that the caller frees. */
static sum *sum_stacks(nt_metric metric, const nt_batch *batch)
{
    sum *stacks = nt_alloc(batch->stacks->count + 1, sizeof(*stacks));

    for (size_t i = 0; i < batch->count; i++) {
        const nt_row *row = &batch->rows[i];
        uint64_t weight = nt_row_weight(row, metric);

        stacks[row->stack].weight += weight;
        if (metric == NT_METRIC_WALL && row->label == NT_LABEL_WAITING)
            stacks[row->stack].waiting += weight;
        /* A count of samples has itself as its variance, and each weighs weight / count. */
        if (nt_metrics[metric].is_sampled || nt_metrics[metric].unit == NT_UNIT_COUNT)
            stacks[row->stack].variance +=
                (double)weight * (double)weight / (double)NT_MAX(row->count, 1);
    }
    return stacks;
}

static bool on_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    gatherer *g = context;
    nt_comparison *c = g->comparison;
    sum *stacks = sum_stacks(c->metric, batch);
    nt_pool shared = {0};
    nt_rows rows = {0};
    bool goes_on = true;

    for (uint32_t i = 0; i < batch->stacks->count; i++) {
        nt_calls calls = nt_calls_in(batch->stacks, i);
        nt_row row = {.count = 1, .thread = g->side, .metric = c->metric};

        if (stacks[i].waiting && nt_is_idle(&profile->frames, calls)) {
            c->runs[g->side].idle += stacks[i].waiting;
            stacks[i].variance *= 1 - (double)stacks[i].waiting / (double)stacks[i].weight;
            stacks[i].weight -= stacks[i].waiting;
            stacks[i].waiting = 0;
        }
        if (!stacks[i].weight)
            continue;
        if (c->metric != NT_METRIC_HEAP)
            add_site(g, &profile->frames, nt_call_site_of(&profile->frames, calls),
                     stacks[i].weight);
        calls = shared_calls(g, &profile->frames, calls);
        row.label = NT_FIRST_OWN_LABEL + add_stack(g, calls, stacks[i]);
        if (c->on_batch) {
            row.weight = stacks[i].weight;
            row.stack = nt_calls_intern(&shared, calls);
            nt_rows_append(&rows, &row);
        }
    }
    if (rows.count)
        goes_on =
            c->on_batch(c->context, &c->profile, &(nt_batch){rows.items, rows.count, &shared});
    nt_rows_free(&rows);
    nt_pool_free(&shared);
    free(stacks);
    return goes_on;
}

/* The result lasts until the list grows. */
static nt_change *change_at(nt_changes *list, size_t index)
{
    while (list->count <= index)
        NT_APPEND(list->items, list->count, list->capacity, (nt_change){0});
    return &list->items[index];
}

/* The rows of an estimate are pieces of time, not samples, so `quantum` gives their variance. */
static void add_sum(nt_change *change, nt_side side, sum added, double quantum)
{
    change->weights[side] += added.weight;
    change->waiting[side] += added.waiting;
    change->variances[side] += quantum > 0 ? quantum * (double)added.weight : added.variance;
}

/* What one sample of an estimate of CPU time is worth, or 0 for any other trace. */
static double quantum_of(const nt_comparison *c, const nt_analysis *analysis)
{
    if (c->metric != NT_METRIC_CPU || analysis->cpu.source != NT_CPU_ESTIMATE)
        return 0;
    return ESTIMATE_DISPERSION * (double)analysis->profile.totals.all[NT_METRIC_CPU] /
           (double)NT_MAX(analysis->cpu.samples, 1);
}

static void add_sums(const gatherer *g, const nt_analysis *analysis)
{
    nt_comparison *c = g->comparison;
    const nt_job_process *own = nt_process_log_own(&analysis->processes);
    bool is_sdk = own && own->flags & NT_PROCESS_IS_SDK;
    double quantum = quantum_of(c, analysis);

    for (uint32_t i = 0; i < g->methods.count; i++) {
        const nt_function *function = &c->profile.frames.functions[i];
        nt_change *method = change_at(&c->methods, i);
        char *name = nt_format("%s%s", function->brief, nt_inlined_mark(function));

        method->name = nt_pool_keep(&c->profile.frames.texts, name);
        free(name);
        method->function = i;
        method->is_application |=
            g->methods.items[i].weight && function->origin == NT_ORIGIN_APPLICATION && !is_sdk;
        add_sum(method, g->side, g->methods.items[i], quantum);
        add_sum(&c->total, g->side, g->methods.items[i], quantum);
    }
    for (uint32_t i = 0; i < g->helpers.count && !is_sdk; i++) {
        const uint32_t *pair = nt_calls_in(&c->helper_frames, i).frames;
        nt_change *helper = change_at(&c->helpers, i);

        helper->callee = pair[0];
        helper->function = c->profile.frames.items[pair[1]].function;
        helper->name = nt_function_of(&c->profile.frames, pair[1])->brief;
        helper->is_application = true;
        add_sum(helper, g->side, g->helpers.items[i], quantum);
    }
    for (uint32_t i = 0; i < g->tests.count; i++) {
        nt_change *test = change_at(&c->tests, i);

        test->name = nt_pool_text(&c->test_names, i);
        test->is_application = true;
        add_sum(test, g->side, g->tests.items[i], quantum);
    }
}

static void add_test_time(nt_comparison *c, nt_side side, const nt_test *test, double variance)
{
    uint32_t number = nt_intern_text(&c->timed_names, test->name);
    nt_change *change = change_at(&c->test_times, number);

    change->name = nt_pool_text(&c->timed_names, number);
    change->is_application = true;
    add_sum(change, side, (sum){test->duration, 0, variance}, 0);
}

static void add_test_times(nt_comparison *c, nt_side side, const nt_analysis *analysis)
{
    const nt_tests *tests = &analysis->tests;
    bool are_bounds = tests->source == NT_TESTS_BY_STACKS;
    /* A time that samples give may lack up to an interval at either end. */
    double interval = are_bounds ? (double)analysis->profile.interval : 0;

    c->runs[side].has_test_bounds |= are_bounds;
    for (size_t i = 0; i < tests->timed; i++)
        add_test_time(c, side, &tests->slowest.items[i], interval * interval / 6);
    for (size_t i = 0; i < tests->running.count; i++)
        add_test_time(c, side, &tests->running.items[i], interval * interval / 6);
}

/* Without a port, which in tests is often another in each run. The caller frees it. */
static char *name_of_calls(const nt_call_group *group)
{
    const char *shape = group->shape, *owner = group->route ? group->route : group->test;
    size_t path = group->kind == NT_CALL_HTTP ? strcspn(shape, "/") : 0, port = path;

    while (port && shape[port - 1] >= '0' && shape[port - 1] <= '9')
        port--;
    port = port && shape[port - 1] == ':' ? port - 1 : path;
    return nt_format("%.*s%s%s%s", (int)port, shape, shape + path, owner ? ", under " : "",
                     owner ? owner : "");
}

static void add_calls(nt_comparison *c, nt_side side, const nt_call_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        const nt_call_sums *calls = &groups->items[i].sums;
        char *name = name_of_calls(&groups->items[i]);
        uint32_t number = nt_intern_text(&c->call_names, name);
        nt_change *counts = change_at(&c->call_counts, number),
                  *times = change_at(&c->call_times, number);

        counts->name = times->name = nt_pool_text(&c->call_names, number);
        counts->is_application = times->is_application = true;
        add_sum(counts, side, (sum){calls->count, 0, (double)calls->count}, 0);
        add_sum(times, side, (sum){calls->total}, 0);
        free(name);
    }
}

int nt_comparison_read(nt_comparison *comparison, nt_side side, const nt_query *query,
                       nt_analysis *analysis, nt_error *error)
{
    gatherer g = {comparison, side};
    nt_batch_consumer consumer = {nt_metric_bit(comparison->metric), NT_DETAIL_TOTALS, on_batch, &g,
                                  NT_LINES_EVERYWHERE};
    int result = nt_analyse(analysis, query, &consumer, error);

    if (!result) {
        comparison->runs[side].trace_count++;
        comparison->runs[side].has_only_heaps = nt_has_only_a_heap(analysis);
        if (comparison->metric == NT_METRIC_CPU && analysis->cpu.source)
            comparison->runs[side].cpu_sources |= 1U << analysis->cpu.source;
        add_sums(&g, analysis);
        add_test_times(comparison, side, analysis);
        add_calls(comparison, side, &analysis->calls.groups);
    }
    nt_map_free(&g.frames);
    free(g.methods.items);
    free(g.helpers.items);
    free(g.tests.items);
    free(g.calls);
    return result;
}

void nt_comparison_free(nt_comparison *comparison)
{
    nt_profile_free(&comparison->profile);
    free(comparison->methods.items);
    free(comparison->helpers.items);
    nt_pool_free(&comparison->helper_frames);
    free(comparison->tests.items);
    free(comparison->test_times.items);
    free(comparison->call_counts.items);
    free(comparison->call_times.items);
    nt_pool_free(&comparison->call_names);
    nt_pool_free(&comparison->test_names);
    nt_pool_free(&comparison->timed_names);
    nt_map_free(&comparison->calls);
    nt_map_free(&comparison->sites);
}
