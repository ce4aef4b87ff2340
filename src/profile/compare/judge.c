/* Tells a change from noise, and chooses the change that explains a growth. */
#include "ntrace/profile/comparison.h"

#include <math.h>
#include <string.h>

#include "ntrace/base/units.h"

/* The chance that the luck of sampling makes anything in one list seem to have changed. */
#define FALSE_ALARMS 0.01
/* A difference below this share of the total is of no consequence, however certain it is. */
#define LEAST_SHARE 0.01
/* If the typical method changed by more than this factor, that is not the machine's doing alone. */
#define MOST_DRIFT 1.5
/* Drift is judged from at least this many methods, with at least this many samples each. */
#define DRIFT_WITNESSES 3
#define WITNESS_SAMPLES 20.0

/* How far two like runs differ, apart from the luck of sampling. */
typedef struct {
    double factor; /* of the larger over the smaller */
    double least;  /* a smaller difference is never a change */
    double drift;  /* after over before, which a machine of another speed may explain */
    double sigmas; /* standard deviations of sampling */
} allowance;

const char *nt_trend_name(nt_trend trend)
{
    static const char *const names[] = {[NT_TREND_NONE] = "noise",
                                        [NT_TREND_GREW] = "grew",
                                        [NT_TREND_SHRANK] = "shrank",
                                        [NT_TREND_MOVED] = "moved"};

    return names[trend];
}

/* Bonferroni's correction: each of `count` two-sided tests gets its part of FALSE_ALARMS. */
static double sigmas_for(size_t count)
{
    double sigmas = 2;

    while (erfc(sigmas / sqrt(2)) * (double)count > FALSE_ALARMS)
        sigmas += 0.01;
    return sigmas;
}

/* A wait depends on what else the machine has to do, and CPU time much less. */
static allowance allowance_for(nt_metric metric)
{
    if (metric == NT_METRIC_CPU)
        return (allowance){1.3, 20.0 * NT_MILLISECOND, 1};
    if (metric == NT_METRIC_HEAP) /* has what is in flight, and what pools keep */
        return (allowance){1.1, NT_MB, 1};
    if (nt_metrics[metric].unit == NT_UNIT_NANOSECONDS)
        return (allowance){1.5, 100.0 * NT_MILLISECOND, 1};
    return (allowance){1.05, 0, 1};
}

/* `shift` is a part of the growth that is explained already. */
static void judge(nt_change *change, allowance allowed, double shift)
{
    double growth = nt_growth(change) - shift;
    nt_side lesser = growth > 0 ? NT_BEFORE : NT_AFTER;
    double drift = growth > 0 ? allowed.drift : 1 / allowed.drift;
    double factor = allowed.factor * NT_MAX(drift, 1);
    double variance = change->variances[!lesser] + factor * factor * change->variances[lesser];
    double spread = (factor - 1) * (double)change->weights[lesser];

    change->noise = spread + NT_MAX(allowed.sigmas * sqrt(variance), allowed.least);
    if (fabs(growth) <= change->noise)
        change->trend = NT_TREND_NONE;
    else
        change->trend = growth > 0 ? NT_TREND_GREW : NT_TREND_SHRANK;
}

static bool is_well_measured(const nt_change *change, nt_side side, double least)
{
    double weight = (double)change->weights[side];

    return weight > least && weight * weight >= WITNESS_SAMPLES * change->variances[side];
}

static int by_value(const void *a, const void *b)
{
    return NT_COMPARE(*(const double *)a, *(const double *)b);
}

/* The median ratio, which a few true changes do not move. */
static double find_drift(const nt_changes *list, double least)
{
    double *ratios = nt_alloc(list->count + 1, sizeof(*ratios)), median = 1;
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++) {
        const nt_change *change = &list->items[i];

        if (is_well_measured(change, NT_BEFORE, least) && is_well_measured(change, NT_AFTER, least))
            ratios[count++] =
                (double)change->weights[NT_AFTER] / (double)change->weights[NT_BEFORE];
    }
    NT_SORT(ratios, count, by_value);
    if (count >= DRIFT_WITNESSES)
        median = sqrt(ratios[(count - 1) / 2] * ratios[count / 2]);
    free(ratios);
    return median;
}

static double within_reason(double drift)
{
    return NT_MIN(NT_MAX(drift, 1 / MOST_DRIFT), MOST_DRIFT);
}

static bool is_absent(const nt_change *change)
{
    return !change->weights[NT_BEFORE] && !change->weights[NT_AFTER];
}

static allowance for_list(allowance allowed, const nt_changes *list)
{
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        count += !is_absent(&list->items[i]);
    allowed.sigmas = sigmas_for(count);
    return allowed;
}

/* The compiler's and the collector's threads, and the SDK, vary much more than an application. */
static allowance for_change(allowance allowed, const nt_change *change)
{
    if (!change->is_application) {
        allowed.factor *= allowed.factor;
        allowed.least *= 2;
    }
    return allowed;
}

static void judge_each(nt_changes *list, allowance allowed)
{
    for (size_t i = 0; i < list->count; i++)
        judge(&list->items[i], for_change(allowed, &list->items[i]), 0);
}

/* Returns each method's main caller + 1, or 0, in an array that the caller frees. */
static uint32_t *find_callers(const nt_comparison *c)
{
    size_t count = c->profile.frames.function_count; /* a mere caller may be beyond the methods */
    uint32_t *callers = nt_alloc(count + 1, sizeof(*callers));
    uint64_t *most = nt_alloc(count + 1, sizeof(*most));
    const nt_map_entry *call;

    for (size_t at = 0; (call = nt_map_next(&c->calls, &at));) {
        uint32_t callee = (uint32_t)(call->key >> 32), caller = (uint32_t)call->key + 1;

        if (call->value > most[callee] ||
            (call->value == most[callee] && caller < callers[callee])) {
            most[callee] = call->value;
            callers[callee] = caller;
        }
    }
    free(most);
    return callers;
}

/*
 * The runtime inlines a method once it is hot, and its time is then its caller's. When that happens
 * differs between like runs. So a method whose caller made up for it has only moved, and the caller
 * is judged without that part. The methods must still be in the order of their functions.
 */
static void find_moves(nt_comparison *c, allowance allowed)
{
    nt_change *methods = c->methods.items;
    uint32_t *callers = find_callers(c);
    double *shifts = nt_alloc(c->methods.count + 1, sizeof(*shifts));

    for (size_t i = 0; i < c->methods.count; i++) {
        double growth = nt_growth(&methods[i]);
        size_t caller = (size_t)callers[i] - 1;

        /* A caller that does nothing itself is inlined along with it. */
        for (int step = 0; step < NT_MOST_INLINED && caller < c->methods.count &&
                           (double)(methods[caller].weights[NT_BEFORE] +
                                    methods[caller].weights[NT_AFTER]) < fabs(growth) / 10;
             step++)
            caller = (size_t)callers[caller] - 1;
        if (caller >= c->methods.count || growth == 0 ||
            nt_growth(&methods[caller]) / growth > -0.5)
            continue;
        shifts[caller] -= growth;
        if (methods[i].trend)
            methods[i].trend = NT_TREND_MOVED;
    }
    for (size_t i = 0; i < c->methods.count; i++) {
        nt_trend trend = methods[i].trend;

        if (shifts[i] == 0 || (trend != NT_TREND_GREW && trend != NT_TREND_SHRANK))
            continue;
        judge(&methods[i], for_change(allowed, &methods[i]), shifts[i]);
        if (methods[i].trend != trend)
            methods[i].trend = NT_TREND_MOVED;
    }
    free(callers);
    free(shifts);
}

static int by_rank(const void *a, const void *b)
{
    static const int ranks[] = {
        [NT_TREND_GREW] = 0, [NT_TREND_SHRANK] = 1, [NT_TREND_MOVED] = 2, [NT_TREND_NONE] = 2};
    const nt_change *first = a, *second = b;
    int order = ranks[first->trend] - ranks[second->trend];

    if (!order && first->trend == NT_TREND_GREW)
        order = second->is_application - first->is_application;
    if (!order)
        order = NT_COMPARE(fabs(nt_growth(second)), fabs(nt_growth(first)));
    if (!order)
        order = strcmp(first->name, second->name);
    return order ? order : NT_COMPARE(first->function, second->function);
}

static void sort(nt_changes *list)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        if (!is_absent(&list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
    NT_SORT(list->items, kept, by_rank);
}

static bool is_suspect(const nt_changes *list, size_t index)
{
    return index < list->count && list->items[index].trend == NT_TREND_GREW &&
           list->items[index].is_application;
}

/* A method that waits for a slower one grows as much as that does, so one that ran goes first. */
static void put_work_first(nt_changes *list)
{
    for (size_t i = 0; is_suspect(list, i); i++) {
        nt_change method = list->items[i];
        double waited = (double)method.waiting[NT_AFTER] - (double)method.waiting[NT_BEFORE];

        if (nt_growth(&method) < nt_growth(list->items) / 2)
            return;
        if (waited < nt_growth(&method) / 2) {
            memmove(list->items + 1, list->items, i * sizeof(method));
            list->items[0] = method;
            return;
        }
    }
}

/* A line that grew much more than its method did has only got another number. */
static nt_call_site find_site(const nt_comparison *c, const nt_change *method)
{
    bool is_exact =
        c->metric > NT_METRIC_CPU ||
        (c->runs[NT_BEFORE].cpu_sources | c->runs[NT_AFTER].cpu_sources) == 1U << NT_CPU_SAMPLED;
    nt_call_site best = NT_UNKNOWN_SITE;
    double most = 0;
    const nt_map_entry *entry;

    for (size_t at = 0; (entry = nt_map_next(&c->sites, &at));) {
        nt_call_site site = {(uint32_t)(entry->key >> 32), (uint32_t)entry->key};
        double share = (double)(int64_t)entry->value / nt_growth(method);
        bool is_call = site.callee != NT_NO_FRAME;

        if (c->profile.frames.items[site.place].function == method->function && share > 0.5 &&
            share < 2 && (is_exact || is_call) && share + 2 * is_call > most) {
            most = share + 2 * is_call;
            best = site;
        }
    }
    return best;
}

/*
 * A leak need not have any of the application's types. But if the whole heap has not grown, objects
 * have only come to be counted under another of their holders.
 */
static void choose_leak(nt_comparison *c)
{
    for (size_t i = 0; i < c->methods.count && c->methods.items[i].trend == NT_TREND_GREW; i++)
        if (!c->method || nt_growth(&c->methods.items[i]) > 4 * nt_growth(c->method))
            c->method = &c->methods.items[i];
    if (c->method && nt_growth(&c->total) < nt_growth(c->method) / 2)
        c->method = NULL;
    c->site = NT_UNKNOWN_SITE;
}

/*
 * A helper with several callers may hide that one of them has much more done. But if the helper has
 * not grown, its time has only come to be seen under another caller.
 */
static void choose_caller(nt_comparison *c)
{
    const nt_change *caller = c->helpers.items;
    uint32_t helper = c->profile.frames.items[caller->callee].function;

    for (size_t i = 0; i < c->methods.count; i++) {
        const nt_change *method = &c->methods.items[i];

        if (method->function == helper && method->trend != NT_TREND_MOVED &&
            nt_growth(method) > nt_growth(caller) / 2) {
            c->method = caller;
            c->site.callee = caller->callee;
        }
    }
}

static void choose_culprits(nt_comparison *c)
{
    put_work_first(&c->methods);
    if (is_suspect(&c->methods, 0))
        c->method = c->methods.items;
    c->site = c->method ? find_site(c, c->method) : NT_UNKNOWN_SITE;
    if (!c->method && is_suspect(&c->helpers, 0))
        choose_caller(c);
    c->is_test_timed = !is_suspect(&c->tests, 0) && is_suspect(&c->test_times, 0);
    if (c->is_test_timed)
        c->test = c->test_times.items;
    else if (is_suspect(&c->tests, 0))
        c->test = c->tests.items;
}

static void judge_metric(nt_comparison *c)
{
    allowance allowed = allowance_for(c->metric);
    uint64_t total = NT_MAX(c->total.weights[NT_BEFORE], c->total.weights[NT_AFTER]);
    bool is_time = nt_metrics[c->metric].unit == NT_UNIT_NANOSECONDS;

    /* The two samplers put the same time in different places. */
    if (nt_has_unlike_sources(c))
        allowed.factor *= allowed.factor;
    allowed.sigmas = sigmas_for(1);
    judge(&c->total, allowed, 0);
    c->drift = is_time ? find_drift(&c->methods, allowed.least) : 1;
    allowed.drift = within_reason(c->drift);
    allowed.least = NT_MAX(allowed.least, LEAST_SHARE * (double)total);
    judge_each(&c->tests, for_list(allowed, &c->tests));
    judge_each(&c->helpers, for_list(allowed, &c->helpers));
    allowed = for_list(allowed, &c->methods);
    judge_each(&c->methods, allowed);
    if (c->metric == NT_METRIC_CPU || c->metric == NT_METRIC_WALL || c->metric == NT_METRIC_ALLOC)
        find_moves(c, allowed);
}

static void judge_calls(nt_changes *list, nt_metric like)
{
    judge_each(list, for_list(allowance_for(like), list));
    sort(list);
}

void nt_comparison_close(nt_comparison *comparison)
{
    nt_changes *times = &comparison->test_times;
    allowance allowed = for_list(allowance_for(NT_METRIC_WALL), times);

    judge_metric(comparison);
    allowed.drift = within_reason(find_drift(times, NT_MILLISECOND));
    judge_each(times, allowed);
    sort(&comparison->methods);
    sort(&comparison->helpers);
    sort(&comparison->tests);
    sort(times);
    judge_calls(&comparison->call_counts, NT_METRIC_EXCEPTION);
    judge_calls(&comparison->call_times, NT_METRIC_WALL);
    if (comparison->metric == NT_METRIC_HEAP)
        choose_leak(comparison);
    else
        choose_culprits(comparison);
}
