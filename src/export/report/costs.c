/* The sections on allocations, lock contention, exceptions and awaits. */
#include "sections.h"

#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"

enum {
    FEW_ROWS = 3,
    ASKED_ROWS = 7
};

#define COST_BAR "33"

typedef struct {
    nt_text_report *r;
    nt_summary *summary;
    nt_metric metric;
    uint64_t total;
    size_t usual_rows;
} section;

static nt_table_row row_of(const section *s, uint64_t weight, const char *name, const char *aside)
{
    return (nt_table_row){{nt_show_weight(s->metric, weight)},
                          name,
                          aside,
                          .bar = COST_BAR,
                          .share = (double)weight / (double)NT_MAX(s->total, 1)};
}

static void end_table(const section *s, const char *name, const char *aside)
{
    nt_text_end_table(s->r, 1, (const char *[]){nt_metrics[s->metric].title, name, aside});
}

static const char *main_label(const section *s, const nt_place *place)
{
    const char *how_much = place->labelled == place->weight      ? ""
                           : 2 * place->labelled > place->weight ? "mostly "
                                                                 : "partly ";

    return nt_strings_format(&s->r->texts, "%s%s%s", how_much,
                             s->metric == NT_METRIC_LOCK ? "held by " : "",
                             nt_label_text(s->r->profile, place->label));
}

static const char *place_of(const section *s, uint32_t frame)
{
    const char *place = nt_text_place(s->r, frame);
    const char *package = nt_summary_package(s->summary, &s->r->profile->frames, frame);

    return package ? nt_strings_format(&s->r->texts, "%s, in %s", place, package) : place;
}

static void add_places(const section *s, size_t shown, const char *label_title)
{
    for (size_t i = 0; i < shown; i++) {
        const nt_place *place = &s->summary->places.by_frame.items[i];

        nt_text_add_row(s->r,
                        row_of(s, place->weight, place_of(s, place->frame), main_label(s, place)));
    }
    end_table(s, "Place", label_title);
}

static void add_allocations(const section *s)
{
    const nt_places *places = &s->summary->places;
    size_t shown = nt_text_limit(s->r, places->by_frame.count, s->usual_rows);

    if (!shown)
        return;
    nt_layout_heading(&s->r->layout, "Allocations", "%s, estimated from %s sample%s%s",
                      nt_show_size(s->total).text, nt_show_count(places->count).text,
                      nt_plural(places->count), nt_show_cut(shown, places->by_frame.count).text);
    add_places(s, shown, "Type");
}

static void add_locks(const section *s)
{
    const nt_event_sums *locks = &s->r->analysis->stats.locks;
    size_t all = s->summary->places.by_frame.count, shown = nt_text_limit(s->r, all, s->usual_rows);
    const char *open = "";

    if (!locks->total_count)
        return;
    if (locks->total_open)
        open = nt_strings_format(&s->r->texts, ", %s still waiting",
                                 nt_show_count(locks->total_open).text);
    nt_layout_heading(&s->r->layout, "Lock contention", "%s wait%s, %s in all%s%s",
                      nt_show_count(locks->total_count).text, nt_plural(locks->total_count),
                      nt_show_duration(locks->total_amount).text, open,
                      nt_show_cut(shown, all).text);
    add_places(s, shown, "Holder");
}

static void add_exceptions(const section *s)
{
    nt_text_report *r = s->r;
    const nt_event_stats *stats = &r->analysis->stats;
    size_t shown = nt_text_limit(r, stats->throw_place_count, s->usual_rows);
    const char *again = "";

    if (stats->rethrown)
        again = nt_strings_format(&r->texts, ", not counting %s rethrow%s",
                                  nt_show_count(stats->rethrown).text, nt_plural(stats->rethrown));
    if (shown)
        nt_layout_heading(&r->layout, "Exceptions", "%s thrown%s%s",
                          nt_show_count(stats->exceptions.total_count).text, again,
                          nt_show_cut(shown, stats->throw_place_count).text);
    else
        nt_layout_heading(&r->layout, "Exceptions", "none recorded");
    for (size_t i = 0; i < shown; i++) {
        const nt_throw_place *place = &stats->throw_places[i];
        const char *first = place->message;

        if (place->frame != NT_NO_FRAME)
            first = nt_strings_format(&r->texts, "in %s: %s", place_of(s, place->frame), first);
        nt_text_add_row(r, (nt_table_row){{nt_show_count(place->count)}, place->type, first});
    }
    nt_text_end_table(r, 1, (const char *[]){"Count", "Type", "The first"});
    if (nt_end_is_missing(r->analysis))
        nt_layout_remark(&r->layout,
                         "The last moments may be missing, and with them an exception that "
                         "ended the process: see its stderr.");
}

/* Idle loops await all the time, so they are listed only with -v. */
static void add_awaits(const section *s)
{
    nt_text_report *r = s->r;
    size_t all = nt_wait_count(s->summary, r->layout.style->verbose);
    uint64_t total = 0;

    for (size_t i = 0; i < all; i++) {
        const nt_place *place = nt_wait_in(s->summary, i);

        total += place->weight;
        if (i < nt_text_limit(r, all, s->usual_rows))
            nt_text_add_row(r, row_of(s, place->weight, place_of(s, place->frame), NULL));
    }
    if (all || (s->total && s->usual_rows == ASKED_ROWS))
        nt_layout_heading(&r->layout, "Awaits", "%s suspended, summed over all methods%s",
                          nt_show_duration(total).text, nt_show_cut(r->count, all).text);
    end_table(s, "Place", NULL);
    if (all < nt_wait_count(s->summary, true) && s->usual_rows == ASKED_ROWS)
        nt_layout_remark(&r->layout, "-v adds the awaits of idle loops.");
}

static void add_callers(const section *s)
{
    nt_text_report *r = s->r;
    size_t all = 0;

    nt_summary_rank(s->summary, NT_BY_TOTAL);
    for (size_t i = 0; i < s->summary->ranked_count; i++) {
        const nt_function_sums *sums = s->summary->ranked[i];

        if (r->profile->frames.functions[sums->function].origin == NT_ORIGIN_APPLICATION &&
            all++ < nt_text_limit(r, SIZE_MAX, 2 * s->usual_rows))
            nt_text_add_row(r, row_of(s, sums->total, nt_text_name(r, sums->function), NULL));
    }
    if (all)
        nt_layout_heading(&r->layout, "By method", "with all that it calls%s",
                          nt_show_cut(r->count, all).text);
    end_table(s, "Method", NULL);
}

static void add_labels(const section *s)
{
    nt_text_report *r = s->r;
    const nt_place_list *labels = &s->summary->places.by_label;
    size_t shown = nt_text_limit(r, labels->count, s->usual_rows);

    if (labels->count < 2)
        return;
    nt_layout_heading(&r->layout, s->metric == NT_METRIC_LOCK ? "By holder" : "By type", "%s%s",
                      nt_show_count(labels->count).text, nt_show_cut(shown, labels->count).text);
    for (size_t i = 0; i < shown; i++)
        nt_text_add_row(r, row_of(s, labels->items[i].weight,
                                  nt_label_text(r->profile, labels->items[i].label), NULL));
    end_table(s, "Name", NULL);
}

void nt_report_cost(nt_text_report *r, nt_report *source, nt_metric metric)
{
    static void (*const sections[NT_METRIC_COUNT])(const section *) = {
        [NT_METRIC_ALLOC] = add_allocations,
        [NT_METRIC_LOCK] = add_locks,
        [NT_METRIC_EXCEPTION] = add_exceptions,
        [NT_METRIC_AWAIT] = add_awaits,
    };
    bool is_asked = metric == source->metric;
    section s = {r, &source->summaries[metric], metric, r->profile->totals.all[metric],
                 is_asked ? ASKED_ROWS : FEW_ROWS};

    sections[metric](&s);
    if (!is_asked)
        return;
    add_callers(&s);
    add_labels(&s);
}

static cJSON *places_json(const nt_summary *summary, const nt_profile *profile)
{
    const nt_place_list *places = &summary->places.by_both;
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < places->count; i++) {
        const nt_place *place = &places->items[i];
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "method", nt_function_of(&profile->frames, place->frame)->name);
        cJSON_AddItemToObject(row, "source", nt_source_json(&profile->frames, place->frame));
        nt_json_set_text(row, nt_metrics[summary->metric].label,
                         nt_label_text(profile, place->label));
        nt_json_set_text(row, "owner",
                         nt_origin_name(nt_function_of(&profile->frames, place->frame)->origin));
        nt_json_set_text(row, "package",
                         nt_summary_package(summary, &profile->frames, place->frame));
        nt_json_set_count(row, "weight", place->weight);
        nt_json_set_count(row, "count", place->count);
    }
    return array;
}

static void add_metric_json(cJSON *json, const nt_summary *summary, const nt_profile *profile)
{
    const nt_metric_info *metric = &nt_metrics[summary->metric];
    cJSON *methods;

    nt_json_set_text(json, "unit", nt_unit_name(metric->unit));
    cJSON_AddBoolToObject(json, "sampled", metric->is_sampled);
    nt_json_set_count(json, "total", profile->totals.all[summary->metric]);
    cJSON_AddItemToObject(json, "places", places_json(summary, profile));
    methods = cJSON_AddArrayToObject(json, "methods");
    for (size_t i = 0; i < summary->ranked_count; i++) {
        cJSON *row = nt_json_add_object(methods);

        nt_json_set_text(row, "name", summary->ranked[i]->name);
        nt_json_set_text(
            row, "owner",
            nt_origin_name(profile->frames.functions[summary->ranked[i]->function].origin));
        nt_json_set_count(row, "self", summary->ranked[i]->self);
        nt_json_set_count(row, "total", summary->ranked[i]->total);
    }
}

cJSON *nt_metrics_json(const nt_report *report)
{
    const nt_profile *profile = &report->analysis.profile;
    cJSON *json = cJSON_CreateObject();

    for (int metric = NT_METRIC_WALL; metric < NT_METRIC_COUNT; metric++)
        if (profile->totals.all[metric])
            add_metric_json(cJSON_AddObjectToObject(json, nt_metrics[metric].name),
                            &report->summaries[metric], profile);
    return json;
}
