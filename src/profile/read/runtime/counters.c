/* The collector of EventCounters, and of the instruments of System.Diagnostics.Metrics. */
#include <math.h>
#include <string.h>

#include "ntrace/nettrace/payload.h"

#include "../collector.h"

#define FILETIME_TICKS 1e7 /* in a second */

enum {
    LONGEST_TEXT = 2000 /* bytes of a name or a unit */
};

/* The events of NT_METRICS_PROVIDER. */
enum {
    COLLECTION_START = 2,
    COUNTER = 4,
    GAUGE = 5,
    HISTOGRAM = 6,
    BEGIN_REPORTING = 7,
    UP_DOWN_COUNTER = 16
};

typedef struct {
    nt_pass *pass;
    double interval;  /* the seconds that the instruments' next values cover; 0 if unknown */
    double elapsed;   /* the seconds of all the intervals before that */
    nt_pool relative; /* the names of the up-down counters that count from the session's start */
} collector;

/* What a counter says of one interval. A figure that it does not give is NAN. */
typedef struct {
    double mean, least, most;
    double weight; /* how many values the mean is of; for a rate, the seconds */
} reading;

/* The fields of one event, as texts. */
typedef struct {
    nt_strings names, values;
} fields;

static void add_field(void *context, const nt_value *value)
{
    fields *all = context;
    nt_buf text = {0};

    if (!value->name)
        return;
    nt_buf_add_value(&text, value);
    nt_strings_add(&all->names, value->name);
    nt_strings_format(&all->values, "%.*s", LONGEST_TEXT, nt_buf_text(&text));
    nt_buf_free(&text);
}

static const char *text_of(const fields *all, const char *name)
{
    for (size_t i = 0; i < all->names.count; i++)
        if (strcmp(all->names.items[i], name) == 0)
            return all->values.items[i];
    return "";
}

/* The number must be all of the text, or of its part before a semicolon. */
static double parse_real(const char *text)
{
    char *rest;
    double real = strtod(text, &rest);

    return rest > text && (!*rest || *rest == ';') ? real : (double)NAN;
}

static double number_of(const fields *all, const char *name)
{
    return parse_real(text_of(all, name));
}

static reading plain_reading(double value, double weight)
{
    return (reading){value, value, value, weight};
}

/* Takes ownership of `name`. A counter is listed even if it never has a value. */
static void add_reading(nt_event_sums *sums, char *name, const char *unit, reading now)
{
    nt_event_sum *counter = nt_event_sums_add(sums, name, 1, 0);

    free(name);
    if (counter->count == 1) {
        counter->detail = nt_pool_keep(&sums->details, unit);
        counter->least = counter->most = counter->last = NAN;
    }
    if (!isfinite(now.mean) || !isfinite(now.weight) || now.weight <= 0)
        return;
    counter->least = fmin(counter->least, now.least);
    counter->most = fmax(counter->most, now.most);
    counter->sum += now.mean * now.weight;
    counter->weight += now.weight;
    counter->last = now.mean;
}

/* The seconds in a TimeSpan, "[D.]HH:MM:SS[.F]". A rate that has none is per second. */
static double parse_time_scale(const char *text)
{
    static const double seconds_in[] = {3600, 60, 1};
    bool has_days = strcspn(text, ".") < strcspn(text, ":");
    double seconds = has_days ? 86400 * (double)strtol(text, NULL, 10) : 0;

    text += has_days ? strcspn(text, ".") + 1 : 0;
    for (size_t i = 0; i < NT_COUNT(seconds_in); i++) {
        char *rest;

        seconds += seconds_in[i] * strtod(text, &rest);
        text = rest + (*rest == ':');
    }
    return seconds > 0 ? seconds : 1;
}

/* Takes ownership of `name`. The rate is `amount` in `interval`, shown for every `scale` seconds.
 */
static void add_rate(nt_event_sums *sums, char *name, const char *unit, double amount,
                     double interval, double scale)
{
    char *per = scale == 1      ? nt_format("%s/s", unit)
                : scale == 60   ? nt_format("%s/min", unit)
                : scale == 3600 ? nt_format("%s/h", unit)
                                : nt_format("%s/%gs", unit, scale);

    add_reading(sums, name, per,
                plain_reading(interval > 0 ? amount / interval * scale : (double)NAN, interval));
    free(per);
}

static void add_event_counter(nt_event_sums *sums, const char *provider, const fields *all)
{
    char *name = nt_format("%s/%s", provider, text_of(all, "Name"));
    const char *unit = text_of(all, "DisplayUnits");

    if (*text_of(all, "Increment"))
        add_rate(sums, name, unit, number_of(all, "Increment"), number_of(all, "IntervalSec"),
                 parse_time_scale(text_of(all, "DisplayRateTimeScale")));
    else
        add_reading(sums, name, unit,
                    (reading){number_of(all, "Mean"), number_of(all, "Min"), number_of(all, "Max"),
                              number_of(all, "Count")});
}

/* "METER VERSION/NAME", which the caller frees. */
static char *untagged_name(const fields *all)
{
    const char *version = text_of(all, "meterVersion");

    return nt_format("%s%s%s/%s", text_of(all, "meterName"), *version ? " " : "", version,
                     text_of(all, "instrumentName"));
}

/* The caller frees it. */
static char *instrument_name(const fields *all, const char *ending)
{
    const char *tags = text_of(all, "tags");
    char *untagged = untagged_name(all);
    char *name =
        nt_format("%s%s%s%s%s", untagged, *tags ? "[" : "", tags, *tags ? "]" : "", ending);

    free(untagged);
    return name;
}

static bool is_relative(const collector *counters, const fields *all)
{
    char *name = untagged_name(all);
    bool is_known = nt_pool_find(&counters->relative, name, strlen(name)) != NT_NOT_INTERNED;

    free(name);
    return is_known;
}

/* A series is published only once it has counted something, so its rate until then was 0. */
static void add_counter(const collector *counters, const fields *all, nt_event_sums *sums)
{
    const char *unit = text_of(all, "unit");
    double amount = number_of(all, "rate");
    char *name = instrument_name(all, "");

    if (!isnan(amount) && !nt_event_sums_add(sums, name, 0, 0)->count)
        add_rate(sums, nt_strdup(name), unit, 0, counters->elapsed, 1);
    add_rate(sums, name, unit, amount, counters->interval, 1);
}

/* A histogram gives percentiles, and from .NET 8 on a count and a sum, but never its extremes. */
static void add_histogram(nt_event_sums *sums, const fields *all)
{
    static const char highest[] = "0.99=";
    const char *unit = text_of(all, "unit"), *at = strstr(text_of(all, "quantiles"), highest);
    double count = number_of(all, "count");

    if (!isnan(count))
        add_reading(sums, instrument_name(all, ""), unit,
                    (reading){count > 0 ? number_of(all, "sum") / count : 0, NAN, NAN, count});
    if (at)
        add_reading(sums, instrument_name(all, " (99th percentile)"), unit,
                    plain_reading(parse_real(at + strlen(highest)), 1));
}

static void add_instrument(const collector *counters, uint32_t id, const fields *all,
                           nt_event_sums *sums)
{
    const char *ending =
        id == UP_DOWN_COUNTER && is_relative(counters, all) ? " (change while recorded)" : "";
    const char *unit = text_of(all, "unit");
    const char *level = text_of(all, id == GAUGE ? "lastValue" : "value");

    /* Before .NET 8 an up-down counter gives only its change. */
    if (id == GAUGE || (id == UP_DOWN_COUNTER && *level))
        add_reading(sums, instrument_name(all, ending), unit, plain_reading(parse_real(level), 1));
    else if (id == COUNTER || id == UP_DOWN_COUNTER)
        add_counter(counters, all, sums);
    else if (id == HISTOGRAM)
        add_histogram(sums, all);
}

static double read_interval(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    uint64_t start, end;

    nt_take_utf16(&payload);
    start = nt_take_u64(&payload);
    end = nt_take_u64(&payload);
    return (double)(end - NT_MIN(start, end)) / FILETIME_TICKS;
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *counters = self;
    nt_event_sums *sums = &counters->pass->analysis->stats.counters;
    const nt_event_type *type = event->type;
    bool is_new = type->kind == NT_EVENT_INSTRUMENTS && type->id == BEGIN_REPORTING;
    fields all = {0};

    if (!is_new && time < counters->pass->profile->window.from)
        return;
    nt_payload_walk(event, add_field, &all);
    if (type->kind == NT_EVENT_COUNTERS) {
        add_event_counter(sums, type->provider, &all);
    } else if (type->id == COLLECTION_START) {
        counters->elapsed += counters->interval;
        counters->interval = read_interval(event);
    } else if (is_new && nt_skip_prefix(text_of(&all, "instrumentType"), "UpDownCounter")) {
        char *name = untagged_name(&all);

        nt_intern_text(&counters->relative, name);
        free(name);
    } else {
        add_instrument(counters, type->id, &all, sums);
    }
    nt_strings_free(&all.names);
    nt_strings_free(&all.values);
}

static void free_counters(void *self)
{
    nt_pool_free(&((collector *)self)->relative);
}

const nt_collector nt_counters_collector = {
    .size = sizeof(collector),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(COUNTERS) | NT_KIND(INSTRUMENTS),
    .add = add,
    .free = free_counters,
};
