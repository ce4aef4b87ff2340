/* Reads both sides of a comparison, with the reasons to doubt it, and presents it. */
#include "ntrace/export/diff.h"

#include <math.h>
#include <stdio.h>

#include "layout.h"
#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/heap.h"
#include "sections.h"

static void add_doubts(nt_diff *diff, const nt_analysis *analysis)
{
    nt_strings doubts = {0};

    if (nt_end_is_missing(analysis))
        nt_strings_adopt(&doubts, nt_describe_ending(&analysis->reading, analysis->seal_reason));
    nt_describe_doubts(&analysis->reading, &doubts);
    nt_describe_profile_doubts(analysis, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        nt_strings_format(&diff->notes, "%s: %s", analysis->path, doubts.items[i]);
    nt_strings_free(&doubts);
}

/* What a partial graph lacks would pass for a change. */
static int keep_heap(nt_heap_summary *kept, nt_analysis *analysis, nt_error *error)
{
    if (analysis->heap.facts.is_partial)
        return nt_fail(error, NT_E_DAMAGED,
                       "%s: the heap's graph is partial, so it cannot be compared", analysis->path);
    nt_heap_summary_free(kept);
    *kept = analysis->heap;
    analysis->heap = (nt_heap_summary){0};
    return 0;
}

static void find_holder(nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    const nt_heap_summary *after = &diff->heaps[NT_AFTER];
    uint32_t step = nt_find_grown_step(&diff->heaps[NT_BEFORE], after,
                                       c->profile.frames.functions[c->method->function].name);

    diff->held_by = step ? nt_describe_path(after, step, false) : NULL;
}

/* A short process of a job may have none of the metric, but one of the traces must have it. */
static int read_side(nt_diff *diff, nt_side side, nt_diff_input input, nt_error *error)
{
    bool has_metric = false;
    int result = 0;

    for (size_t i = 0; i < input.counts[side] && !result; i++) {
        nt_analysis analysis;

        result =
            nt_comparison_read(&diff->comparison, side, &input.queries[side][i], &analysis, error);
        if (!result) {
            add_doubts(diff, &analysis);
            diff->has_calls[side] |= nt_was_recording(&analysis, "calls");
            has_metric |= !nt_require_metric(&analysis, diff->comparison.metric, error);
        }
        if (!result && diff->comparison.metric == NT_METRIC_HEAP && analysis.heap.step_count)
            result = keep_heap(&diff->heaps[side], &analysis, error);
        nt_analysis_free(&analysis);
    }
    return has_metric ? result : -1;
}

static void add_notes(nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    size_t before = c->runs[NT_BEFORE].trace_count, after = c->runs[NT_AFTER].trace_count;

    if (nt_has_unlike_sources(c))
        nt_strings_add(&diff->notes,
                       "One side's CPU time is from CPU samples and the other's is an "
                       "estimate, and they place time differently. Record both alike.");
    if (diff->has_calls[NT_BEFORE] != diff->has_calls[NT_AFTER])
        nt_strings_add(&diff->notes,
                       "Only one side was recorded with --with calls, so calls are not compared.");
    if (before != after)
        nt_strings_format(&diff->notes,
                          "The sides have %zu and %zu traces, and each side is their sum.", before,
                          after);
}

int nt_diff_read(nt_diff *diff, nt_diff_input input, nt_error *error)
{
    if (read_side(diff, NT_BEFORE, input, error) || read_side(diff, NT_AFTER, input, error))
        return -1;
    if (diff->has_calls[NT_BEFORE] != diff->has_calls[NT_AFTER])
        diff->comparison.call_counts.count = diff->comparison.call_times.count = 0;
    nt_comparison_close(&diff->comparison);
    if (diff->comparison.method && diff->comparison.metric == NT_METRIC_HEAP &&
        diff->comparison.runs[NT_AFTER].trace_count == 1)
        find_holder(diff);
    add_notes(diff);
    return 0;
}

void nt_diff_free(nt_diff *diff)
{
    nt_comparison_free(&diff->comparison);
    nt_strings_free(&diff->notes);
    nt_heap_summary_free(&diff->heaps[NT_BEFORE]);
    nt_heap_summary_free(&diff->heaps[NT_AFTER]);
    free(diff->held_by);
}

/* A comparison in words and tables, as plain text or Markdown. */

enum {
    CHANGED_ROWS = 10
};

/* Drift beyond this factor is worth a sentence. */
#define NOTABLE_DRIFT 1.15

static nt_label show_amount(nt_unit unit, double amount)
{
    uint64_t whole = (uint64_t)fabs(amount);
    nt_label label;

    if (unit == NT_UNIT_BYTES)
        return nt_show_size(whole);
    if (unit == NT_UNIT_COUNT)
        return nt_show_count(whole);
    if (whole < NT_SECOND || whole >= 10 * NT_SECOND)
        return nt_show_duration(whole);
    snprintf(label.text, sizeof(label.text), "%.2fs", (double)whole / NT_SECOND);
    return label;
}

static nt_label show_side(nt_unit unit, const nt_change *change, nt_side side)
{
    return show_amount(unit, (double)change->weights[side]);
}

static nt_label show_growth(nt_unit unit, const nt_change *change)
{
    double growth = nt_growth(change);
    nt_label label;

    snprintf(label.text, sizeof(label.text), "%s%.30s", growth < 0 ? "-" : "+",
             show_amount(unit, growth).text);
    return label;
}

static nt_label show_ratio(const nt_change *change)
{
    double before = (double)change->weights[NT_BEFORE], growth = nt_growth(change);
    nt_label label = {"+0%"};

    if (growth != 0 && (!change->weights[NT_BEFORE] || !change->weights[NT_AFTER]))
        snprintf(label.text, sizeof(label.text), "%s", growth > 0 ? "new" : "gone");
    else if (growth > 0 && growth >= before)
        snprintf(label.text, sizeof(label.text), "%.1fx", 1 + growth / before);
    else if (growth != 0)
        snprintf(label.text, sizeof(label.text), "%+.0f%%", 100 * growth / before);
    return label;
}

static char *describe(const char *prefix, const char *name, const char *verb, nt_unit unit,
                      const nt_change *change, const char *end)
{
    return nt_format("%s%s %s from %s to %s (%s, %s)%s.", prefix, name, verb,
                     show_side(unit, change, NT_BEFORE).text,
                     show_side(unit, change, NT_AFTER).text, show_growth(unit, change).text,
                     show_ratio(change).text, end);
}

/* Returns the application's method that shrank most, or NULL. */
static const nt_change *find_saving(const nt_changes *methods)
{
    for (size_t i = 0; i < methods->count; i++)
        if (methods->items[i].trend == NT_TREND_SHRANK && methods->items[i].is_application)
            return &methods->items[i];
    return NULL;
}

static void add_culprits(nt_strings *lines, const nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    nt_unit unit = nt_metrics[c->metric].unit;
    const nt_change *saving = find_saving(&c->methods);

    if (c->method) {
        const nt_frames *frames = &c->profile.frames;
        char *line =
            c->site.place == NT_NO_FRAME ? NULL : nt_frame_place(&frames->items[c->site.place]);
        nt_buf site = {0};

        if (line)
            nt_buf_printf(&site, ", mostly at %s", line);
        if (c->site.callee != NT_NO_FRAME)
            nt_buf_printf(&site, ", %sin %s", line ? "" : "mostly ",
                          nt_function_of(frames, c->site.callee)->brief);
        nt_strings_adopt(
            lines, describe("", c->method->name, "grew", unit, c->method, nt_buf_text(&site)));
        nt_buf_free(&site);
        free(line);
    }
    if (diff->held_by)
        nt_strings_format(lines, "It is held by %s.", diff->held_by);
    if (c->test)
        nt_strings_adopt(lines,
                         describe("The test ", c->test->name, c->is_test_timed ? "slowed" : "grew",
                                  c->is_test_timed ? NT_UNIT_NANOSECONDS : unit, c->test, ""));
    if (saving && (!lines->count || nt_growth(&c->total) < 0))
        nt_strings_adopt(lines, describe("", saving->name, "shrank", unit, saving, ""));
    if (!lines->count)
        nt_strings_format(lines, "No %s%s changed by more than noise.",
                          c->metric == NT_METRIC_HEAP ? "type or holder"
                                                      : "method of the application",
                          c->test_times.count ? ", and no test," : "");
}

static void add_calls(nt_strings *lines, const nt_comparison *c)
{
    bool are_more = c->call_counts.count && c->call_counts.items->trend == NT_TREND_GREW;
    const nt_changes *list = are_more ? &c->call_counts : &c->call_times;
    char *name;

    if (!list->count || list->items->trend != NT_TREND_GREW)
        return;
    name = nt_brief_shape(list->items->name);
    nt_strings_adopt(lines,
                     describe(are_more ? "The calls of " : "The time in ", name, "grew",
                              are_more ? NT_UNIT_COUNT : NT_UNIT_NANOSECONDS, list->items, ""));
    free(name);
}

static void add_sources(nt_strings *lines, const nt_comparison *c)
{
    const nt_run *before = &c->runs[NT_BEFORE], *after = &c->runs[NT_AFTER];

    if ((before->cpu_sources | after->cpu_sources) & 1U << NT_CPU_ESTIMATE)
        nt_strings_add(lines, "CPU time is placed by an estimate from thread samples.");
    else if (nt_metrics[c->metric].is_sampled)
        nt_strings_add(lines, "The figures are estimates from samples.");
    if (before->idle || after->idle)
        nt_strings_add(lines, "Idle threads are left out.");
}

/* Sentences on the total and on what explains it, the most important first. */
static nt_strings diff_conclusions(const nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    nt_strings lines = {0};

    add_culprits(&lines, diff);
    add_calls(&lines, c);
    nt_strings_adopt(&lines,
                     describe("", "The total", "went", nt_metrics[c->metric].unit, &c->total,
                              c->total.trend || c->method ? "" : ", which is within the noise"));
    if (c->drift > NOTABLE_DRIFT || c->drift < 1 / NOTABLE_DRIFT)
        nt_strings_format(&lines, "The typical method changed by %+.0f%%, as on a %s machine.",
                          100 * (c->drift - 1), c->drift > 1 ? "slower" : "faster");
    add_sources(&lines, c);
    return lines;
}

typedef struct {
    const char *title, *noun, *remark;
    const nt_changes *list;
    nt_unit unit;
    const nt_frames *frames; /* NULL unless they are methods */
    bool has_shapes;
} section;

static bool has_changed(const nt_change *change)
{
    return change->trend == NT_TREND_GREW || change->trend == NT_TREND_SHRANK;
}

static const char *describe_trend(const nt_change *change)
{
    if (change->trend == NT_TREND_MOVED)
        return "moved between caller and callee";
    if (!change->trend)
        return "noise";
    if (change->trend == NT_TREND_GREW)
        return change->is_application ? "grew" : "grew, outside the application";
    return change->is_application ? "shrank" : "shrank, outside the application";
}

static nt_table_row make_row(const nt_layout *l, const section *s, const nt_change *change)
{
    return (nt_table_row){
        {show_side(s->unit, change, NT_BEFORE), show_side(s->unit, change, NT_AFTER),
         show_growth(s->unit, change), show_ratio(change)},
        s->frames && l->style->verbose ? s->frames->functions[change->function].name : change->name,
        describe_trend(change),
        .stands_out = change->trend == NT_TREND_GREW && change->is_application,
    };
}

/* What is within the noise is listed only on request. */
static void add_section(nt_layout *l, section s)
{
    size_t count = s.list->count, changed = 0, shown;
    nt_strings names = {0};
    nt_table_row *rows;

    if (!count)
        return;
    while (changed < count && has_changed(&s.list->items[changed]))
        changed++;
    shown = l->style->rows ? NT_MIN(l->style->rows, count) : NT_MIN(changed, CHANGED_ROWS);
    rows = nt_alloc(shown + 1, sizeof(*rows));
    for (size_t i = 0; i < shown; i++) {
        rows[i] = make_row(l, &s, &s.list->items[i]);
        if (s.has_shapes && !l->style->verbose)
            rows[i].name = nt_strings_adopt(&names, nt_brief_shape(rows[i].name));
    }
    nt_layout_heading(l, s.title, "%zu of %zu changed%s", changed, count,
                      nt_show_cut(shown, count).text);
    nt_layout_table(l, (const char *[]){"Before", "After", "Change", "Ratio", s.noun, "Verdict"}, 4,
                    rows, shown);
    if (shown && s.remark)
        nt_layout_remark(l, s.remark);
    nt_strings_free(&names);
    free(rows);
}

static void add_conclusions(nt_layout *l, const nt_diff *diff)
{
    nt_strings lines = diff_conclusions(diff);
    nt_buf rest = {0};

    if (!l->style->markdown)
        nt_buf_putc(l->out, '\n');
    if (diff->comparison.method || diff->comparison.test)
        nt_layout_alarm(l, lines.items[0]);
    else
        nt_layout_prose(l, NT_BOLD, "%s", lines.items[0]);
    for (size_t i = 1; i < lines.count; i++)
        nt_buf_printf(&rest, "%s%s", i > 1 ? " " : "", lines.items[i]);
    nt_layout_prose(l, NT_PLAIN, "%s", nt_buf_text(&rest));
    for (size_t i = 0; i < diff->notes.count; i++)
        nt_layout_prose(l, NT_YELLOW, "%s", diff->notes.items[i]);
    nt_buf_free(&rest);
    nt_strings_free(&lines);
}

void nt_diff_text(nt_buf *out, const nt_diff *diff, const nt_report_style *style)
{
    const nt_comparison *c = &diff->comparison;
    const nt_metric_info *metric = &nt_metrics[c->metric];
    bool are_bounds = c->runs[NT_BEFORE].has_test_bounds || c->runs[NT_AFTER].has_test_bounds;
    char *sides = nt_format("from %s to %s", diff->paths[NT_BEFORE], diff->paths[NT_AFTER]);
    nt_layout l = {out, style};
    section own = {"Methods",
                   "Method",
                   "Each includes the code that it calls, but not the application's.",
                   &c->methods,
                   metric->unit,
                   &c->profile.frames};

    nt_layout_title(&l, "Difference", metric->title, NT_BOLD, sides);
    add_conclusions(&l, diff);
    if (c->metric == NT_METRIC_HEAP)
        own = (section){"Types and roots",
                        "Name",
                        "Each includes what it holds, but not the application's types.",
                        &c->methods,
                        metric->unit,
                        &c->profile.frames};
    add_section(&l, own);
    add_section(&l, (section){"Under each test", "Test", NULL, &c->tests, metric->unit});
    add_section(&l, (section){"Durations of tests", "Test",
                              are_bounds ? "They are lower bounds, from samples and awaits." : NULL,
                              &c->test_times, NT_UNIT_NANOSECONDS});
    add_section(&l, (section){"Numbers of calls", "Call", NULL, &c->call_counts, NT_UNIT_COUNT,
                              NULL, true});
    add_section(&l, (section){"Time in calls", "Call", NULL, &c->call_times, NT_UNIT_NANOSECONDS,
                              NULL, true});
    free(sides);
}

/* A comparison as JSON. docs/json.md lists the keys. */

static cJSON *change_json(const nt_change *change)
{
    cJSON *json = cJSON_CreateObject();

    if (change->name)
        nt_json_set_text(json, "name", change->name);
    nt_json_set_count(json, "before", change->weights[NT_BEFORE]);
    nt_json_set_count(json, "after", change->weights[NT_AFTER]);
    cJSON_AddNumberToObject(json, "change", nt_growth(change));
    cJSON_AddNumberToObject(json, "noise", ceil(change->noise));
    nt_json_set_text(json, "verdict", nt_trend_name(change->trend));
    return json;
}

/* `frames` is NULL unless they are methods. */
static cJSON *list_json(const nt_changes *list, const nt_frames *frames)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++) {
        const nt_change *change = &list->items[i];
        cJSON *json = change_json(change);

        if (frames) {
            nt_json_set_text(json, "name", frames->functions[change->function].name);
            cJSON_AddBoolToObject(json, "application", change->is_application);
            cJSON_AddBoolToObject(json, "inlined", frames->functions[change->function].is_inlined);
        }
        cJSON_AddItemToArray(array, json);
    }
    return array;
}

static cJSON *side_json(const nt_diff *diff, nt_side side)
{
    cJSON *json = cJSON_CreateObject();

    nt_json_set_text(json, "path", diff->paths[side]);
    nt_json_set_count(json, "traces", diff->comparison.runs[side].trace_count);
    return json;
}

static cJSON *culprit_json(const nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    cJSON *json;

    if (!c->method && !c->test)
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_text(json, "method",
                     c->method ? c->profile.frames.functions[c->method->function].name : NULL);
    nt_json_set(json, "source", nt_source_json(&c->profile.frames, c->site.place));
    nt_json_set_text(json, "callee",
                     c->site.callee == NT_NO_FRAME
                         ? NULL
                         : nt_function_of(&c->profile.frames, c->site.callee)->name);
    nt_json_set_text(json, "test", c->test ? c->test->name : NULL);
    if (diff->held_by)
        nt_json_set_text(json, "held_by", diff->held_by);
    return json;
}

cJSON *nt_diff_json(const nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    nt_strings conclusions = diff_conclusions(diff);
    cJSON *json = cJSON_CreateObject();

    nt_json_set_count(json, "schema", 1);
    nt_json_set_text(json, "metric", nt_metrics[c->metric].name);
    nt_json_set_text(json, "unit", nt_unit_name(nt_metrics[c->metric].unit));
    nt_json_set(json, "before", side_json(diff, NT_BEFORE));
    nt_json_set(json, "after", side_json(diff, NT_AFTER));
    nt_json_set(json, "culprit", culprit_json(diff));
    nt_json_set_strings(json, "conclusions", &conclusions);
    nt_json_set_strings(json, "notes", &diff->notes);
    nt_json_set(json, "total", change_json(&c->total));
    cJSON_AddNumberToObject(json, "drift", round(1000 * c->drift) / 1000);
    nt_json_set(json, "methods", list_json(&c->methods, &c->profile.frames));
    nt_json_set(json, "tests", list_json(&c->tests, NULL));
    nt_json_set(json, "test_durations", list_json(&c->test_times, NULL));
    nt_json_set(json, "call_counts", list_json(&c->call_counts, NULL));
    nt_json_set(json, "call_durations", list_json(&c->call_times, NULL));
    nt_strings_free(&conclusions);
    return json;
}
