/* The page in ../page/, with the data of a trace, a job or a comparison: see its data.d.ts. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <string.h>

#include "call_tree.h"
#include "ntrace/base/json.h"
#include "ntrace/base/text.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/diff.h"
#include "ntrace/export/json.h"
#include "ntrace/export/report.h"
#include "ntrace/os/parallel.h"
#include "sections.h"

static bool on_batch(void *tree, nt_profile *profile, const nt_batch *batch)
{
    nt_tree_add(tree, profile, batch);
    return true;
}

/* Each item of an array is followed by a comma, and the last one is taken back here. */
static void end_array(nt_buf *out)
{
    nt_buf_resize(out, out->length - (out->data[out->length - 1] == ','));
    nt_buf_putc(out, ']');
}

static void add_item(nt_buf *out, uint64_t number)
{
    nt_json_number(out, number);
    nt_buf_putc(out, ',');
}

static void add_frames(nt_buf *out, const nt_frames *frames)
{
    static const char *const kinds[] = {
        [NT_ORIGIN_NONE] = "placeholder",    [NT_ORIGIN_RUNTIME] = "framework",
        [NT_ORIGIN_FRAMEWORK] = "framework", [NT_ORIGIN_PACKAGE] = "package",
        [NT_ORIGIN_GENERATED] = "generated", [NT_ORIGIN_TRACING] = "tracing",
        [NT_ORIGIN_APPLICATION] = "own"};

    nt_buf_puts(out, ",\n\"frames\":[");
    for (size_t i = 0; i < frames->function_count; i++) {
        const nt_function *function = &frames->functions[i];
        bool is_native = function->code != NT_CODE_MANAGED && function->origin != NT_ORIGIN_TRACING;

        nt_buf_putc(out, '[');
        nt_json_string(out, function->name);
        nt_buf_putc(out, ',');
        nt_json_string(out, function->origin == NT_ORIGIN_PACKAGE ? strchr(function->brief, '!') + 1
                                                                  : function->brief);
        nt_buf_printf(out, ",\"%s\"%s],", is_native ? "native" : kinds[function->origin],
                      function->is_inlined ? ",true" : "");
    }
    end_array(out);
}

/* Indexed by 1 + a frame. */
static void add_lines(nt_buf *out, const nt_frames *frames)
{
    nt_buf_puts(out, ",\n\"lines\":[\"\",");
    for (size_t i = 0; i < frames->count; i++) {
        char *line = nt_frame_place(&frames->items[i]);

        nt_json_string(out, line ? line : "");
        nt_buf_putc(out, ',');
        free(line);
    }
    end_array(out);
}

/* A call is a function and a line. */
static void add_call(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    nt_buf_printf(out, "[%" PRIu32 ",%" PRIu32 "],", frames->items[frame].function, frame + 1);
}

static void add_tree(nt_buf *out, const nt_tree *tree)
{
    nt_buf_printf(out, ",\n\"pruned\":%s,\"slice_s\":", tree->pruned ? "true" : "false");
    nt_json_fixed(out, UINT64_C(1) << tree->slicing.shift, 9);
    nt_buf_puts(out, ",\n\"nodes\":[");
    for (size_t i = 0; i < tree->count; i++) {
        add_item(out, tree->nodes[i].parent);
        add_item(out, tree->nodes[i].function);
        add_item(out, tree->nodes[i].line);
    }
    end_array(out);
    nt_buf_puts(out, ",\n\"idle\":[");
    for (size_t i = 0; i < tree->count; i++)
        if (tree->nodes[i].is_idle)
            add_item(out, i);
    end_array(out);
}

/* A series is the cells of one thread, metric and label. */
typedef struct {
    uint64_t thread;
    const char *label;
} series_name;

typedef series_name series_namer(const void *context, const nt_row *cell);

static void add_cells(nt_buf *out, const nt_tree *tree, series_namer *name, const void *context)
{
    nt_buf series = {0};
    nt_map numbers = {0};

    nt_buf_puts(&series, ",\n\"series\":[");
    nt_buf_puts(out, ",\n\"samples\":[");
    for (size_t i = 0; i < tree->cells.count; i++) {
        const nt_row *cell = &tree->cells.items[i];
        nt_metric metric = cell->metric == NT_METRIC_WALL ? tree->wall_metric : cell->metric;
        uint64_t weight = nt_row_weight(cell, metric),
                 kind = (uint64_t)cell->label * NT_METRIC_COUNT + cell->metric;
        uint64_t *number = nt_map_at(&numbers, kind << 32 | cell->thread);

        if (!*number) {
            series_name named = name(context, cell);

            *number = numbers.count;
            nt_buf_printf(&series,
                          "{\"thread\":%" PRIu64 ",\"metric\":\"%s\",\"label\":", named.thread,
                          nt_metrics[metric].name);
            nt_json_string(&series, named.label);
            nt_buf_puts(&series, "},");
        }
        add_item(out, *number - 1);
        add_item(out, cell->stack);
        add_item(out, nt_slice_of(tree->slicing, cell->start));
        add_item(out,
                 nt_metrics[metric].unit == NT_UNIT_NANOSECONDS ? (weight + 500) / 1000 : weight);
    }
    end_array(out);
    end_array(&series);
    nt_buf_add(out, series.data, series.length);
    nt_buf_free(&series);
    nt_map_free(&numbers);
}

static series_name name_by_thread(const void *context, const nt_row *cell)
{
    const nt_profile *profile = context;

    return (series_name){profile->threads[cell->thread].id, nt_label_text(profile, cell->label)};
}

static void add_pauses(nt_buf *out, const nt_gc_stats *gc)
{
    nt_buf_puts(out, ",\n\"longest_pauses\":[");
    for (size_t i = 0; i < gc->pause_count; i++) {
        nt_buf_putc(out, '[');
        nt_json_fixed(out, gc->pauses[i].start, 9);
        nt_buf_putc(out, ',');
        nt_json_fixed(out, gc->pauses[i].duration, 9);
        nt_buf_puts(out, "],");
    }
    end_array(out);
}

static void add_moments(nt_buf *out, const nt_moments *moments, nt_slicing slicing)
{
    static const char *const names[] = {[NT_MOMENT_COLLECTION] = "collections",
                                        [NT_MOMENT_PAUSE] = "pauses",
                                        [NT_MOMENT_HEAP] = "heap"};

    for (size_t kind = 0; kind < NT_COUNT(names); kind++) {
        size_t count;
        nt_moment *list = nt_moments_list(moments, (nt_moment_kind)kind, slicing, &count);

        nt_buf_printf(out, ",\n\"%s\":[", names[kind]);
        for (size_t i = 0; i < count; i++) {
            add_item(out, list[i].slice);
            add_item(out, list[i].amount);
        }
        end_array(out);
        free(list);
    }
}

static void add_group(nt_buf *out, const nt_profile *profile, const nt_thread_group *group)
{
    const char *cause = group->cause.phrase;

    nt_buf_printf(out, "{\"running\":%s,\"cause\":\"%s\",\"waits_in\":%zu,\"anchor\":%zu",
                  group->running ? "true" : "false", cause ? cause : "", group->waits_in,
                  group->anchor);
    nt_buf_puts(out, ",\"unchanged_s\":");
    nt_json_fixed(out, group->unchanged, 9);
    nt_buf_puts(out, ",\"threads\":[");
    for (size_t member = 0; member < group->count; member++)
        add_item(out, profile->threads[group->threads[member]].id);
    end_array(out);
    nt_buf_puts(out, ",\"stack\":[");
    for (size_t call = 0; call < group->stack.depth; call++)
        add_call(out, &profile->frames, group->stack.frames[call]);
    end_array(out);
    nt_buf_puts(out, "},");
}

static void add_groups(nt_buf *out, const nt_profile *profile, const nt_thread_groups *groups)
{
    nt_buf_puts(out, ",\n\"groups\":[");
    for (size_t i = 0; i < groups->count; i++)
        add_group(out, profile, &groups->items[i]);
    end_array(out);
}

/* In the order of the report's `awaits.methods`. */
static void add_awaiters(nt_buf *out, const nt_frames *frames, const nt_await_stats *awaits)
{
    nt_buf_puts(out, ",\n\"awaiters\":[");
    for (size_t i = 0; i < awaits->method_count; i++)
        add_call(out, frames, awaits->methods[i].frame);
    end_array(out);
}

/* Takes ownership of `json`. */
static void add_member(nt_buf *out, const char *key, cJSON *json)
{
    char *text = cJSON_PrintUnformatted(json);

    nt_buf_printf(out, ",\n\"%s\":", key);
    nt_buf_add_printable_json(out, text);
    cJSON_free(text);
    cJSON_Delete(json);
}

static void add_data(nt_buf *out, const nt_analysis *analysis, const nt_tree *tree, nt_metric asked)
{
    const nt_profile *profile = &analysis->profile;
    nt_thread_groups groups = nt_group_threads(analysis);
    cJSON *report = nt_overview_json(analysis, &groups);
    char *text = cJSON_PrintUnformatted(report);

    nt_buf_puts(out, "\"version\":\"" NT_VERSION "\",\"report\":");
    nt_buf_add_printable_json(out, text);
    nt_buf_printf(out, ",\n\"wall_metric\":\"%s\",\"asked\":\"%s\"",
                  nt_metrics[tree->wall_metric].name, nt_metrics[asked].name);
    add_frames(out, &profile->frames);
    add_lines(out, &profile->frames);
    add_tree(out, tree);
    add_cells(out, tree, name_by_thread, profile);
    add_pauses(out, &analysis->stats.gc);
    add_moments(out, &analysis->stats.moments, tree->slicing);
    add_groups(out, profile, &groups);
    add_awaiters(out, &profile->frames, &analysis->stats.awaits);
    nt_thread_groups_free(&groups);
    cJSON_free(text);
    cJSON_Delete(report);
}

/*
 * Reads the trace, and appends the members of a JSON object. Its call tree gets one part in
 * `divisor` of the usual room. Free the analysis afterwards, whatever the result.
 */
static int page_data(nt_buf *out, const nt_query *query, size_t divisor, nt_analysis *analysis,
                     nt_error *error)
{
    nt_tree tree = {query->metric == NT_METRIC_WALL ? NT_METRIC_WALL : NT_METRIC_SAMPLES, divisor};
    nt_batch_consumer consumer = {NT_ALL_METRICS, NT_DETAIL_SLICES, on_batch, &tree,
                                  NT_LINES_EVERYWHERE};
    int result = nt_analyse(analysis, query, &consumer, error);

    if (!result && query->metric)
        result = nt_require_metric(analysis, query->metric, error);
    if (!result) {
        nt_tree_close(&tree, &analysis->profile);
        add_data(out, analysis, &tree, query->metric);
    }
    nt_tree_free(&tree);
    return result;
}

/* From cmake/embed.cmake, with a closing NUL. */
extern const unsigned char nt_page[];

#define DATA_PLACE "\"DATA\""

/* These keep a job's page to some megabytes. */
enum {
    MOST_OTHERS = 24,
    OTHERS_DIVISOR = 10
};

/* In JSON a "<" can only be within a string, and without one nothing can end a script element. */
static void write_within_script(nt_sink *sink, const char *json)
{
    while (*json) {
        size_t plain = strcspn(json, "<");

        nt_sink_write(sink, json, plain);
        json += plain;
        if (*json) {
            nt_buf_puts(&sink->buf, "\\u003c");
            json++;
        }
    }
}

static void write_page(nt_sink *sink, const char *members)
{
    const char *page = (const char *)nt_page, *place = strstr(page, DATA_PLACE);

    nt_sink_write(sink, page, (size_t)(place - page));
    nt_buf_putc(&sink->buf, '{');
    write_within_script(sink, members);
    nt_buf_putc(&sink->buf, '}');
    nt_buf_puts(&sink->buf, place + strlen(DATA_PLACE));
}

/* "hung for 2m", "crashed" and the like, or NULL. */
static const char *trouble_of(const nt_job_member *member, const nt_diagnoses *diagnoses)
{
    for (size_t i = 0; i < diagnoses->count; i++) {
        const nt_diagnosis *diagnosis = &diagnoses->items[i];

        if (diagnosis->pid == member->facts.pid && diagnosis->analysis == nt_last_trace(member))
            return diagnosis->outcome;
    }
    /* Where no diagnosis names a culprit, it may be any of these. */
    return member->facts.flags & NT_PROCESS_WAS_IN_HANG && !diagnoses->count ? "in a hung job"
                                                                             : NULL;
}

/* Adds the processes as `report --json` has them, with what only the page shows. */
static void add_job(nt_buf *out, const nt_job_report *report)
{
    const nt_job_member *member = report->job.members;
    cJSON *json = cJSON_CreateObject();

    nt_add_job_json(json, report);
    for (cJSON *row = cJSON_GetObjectItem(json, "processes")->child; row; row = row->next) {
        cJSON_AddBoolToObject(row, "sdk", (member->facts.flags & NT_PROCESS_IS_SDK) != 0);
        nt_json_set_text(row, "trouble", trouble_of(member++, &report->diagnoses));
    }
    add_member(out, "job", json);
    add_member(out, "diagnoses", nt_diagnoses_json(&report->diagnoses));
}

/* A process that the page can switch to. */
typedef struct {
    const nt_job_member *member;
    nt_query query;
    nt_buf data; /* empty if its trace can no longer be read */
} other;

static void read_other(void *others, size_t index)
{
    other *o = (other *)others + index;
    nt_analysis analysis;
    nt_error error;

    page_data(&o->data, &o->query, OTHERS_DIVISOR, &analysis, &error);
    nt_analysis_free(&analysis);
}

static int by_cpu(const void *a, const void *b)
{
    const nt_job_member *first = ((const other *)a)->member, *second = ((const other *)b)->member;
    int order = NT_COMPARE(second->facts.cpu, first->facts.cpu);

    return order ? order : NT_COMPARE(first, second);
}

/* A window belongs to the chosen process's clock, so the others are shown whole. */
static void add_others(nt_buf *out, const nt_job_report *report, const nt_query *query)
{
    const nt_traced_job *job = &report->job;
    other *others = nt_alloc(job->member_count, sizeof(*others));
    const char *comma = "";
    size_t count = 0;

    for (const nt_job_member *m = job->members; m && m < job->members + job->member_count; m++)
        if (m->trace_count && m != report->chosen && report->is_wanted[m - job->members])
            others[count++] =
                (other){m, nt_query_again((nt_query){.managed_only = query->managed_only},
                                          nt_last_trace(m))};
    NT_SORT(others, count, by_cpu);
    count = NT_MIN(count, MOST_OTHERS);
    nt_in_parallel(count, read_other, others);
    nt_buf_puts(out, ",\n\"others\":{");
    for (other *o = others; o && o < others + count; o++) {
        if (o->data.length) {
            nt_buf_printf(out, "%s\"%zu\":{%s}", comma, (size_t)(o->member - job->members),
                          o->data.data);
            comma = ",\n";
        }
        nt_buf_free(&o->data);
    }
    nt_buf_putc(out, '}');
    free(others);
}

int nt_report_html(const nt_job_report *report, const nt_query *query, nt_sink *sink,
                   nt_analysis *analysis, nt_error *error)
{
    nt_buf data = {0};
    int result = page_data(&data, query, 1, analysis, error);

    if (!result && report) {
        add_job(&data, report);
        add_others(&data, report, query);
    } else if (!result) {
        nt_job_report alone = nt_job_report_of_trace(analysis);

        add_job(&data, &alone);
        nt_job_report_free(&alone);
    }
    if (!result)
        write_page(sink, data.data);
    nt_buf_free(&data);
    return result;
}

/* `context` has the trend of each function. */
static series_name name_by_side(const void *context, const nt_row *cell)
{
    nt_trend trend = ((const nt_trend *)context)[cell->label - NT_FIRST_OWN_LABEL];

    return (series_name){cell->thread, nt_trend_name(trend)};
}

int nt_diff_html(nt_diff *diff, nt_diff_input input, nt_sink *sink, nt_error *error)
{
    nt_comparison *comparison = &diff->comparison;
    nt_frames *frames = &comparison->profile.frames;
    nt_tree tree = {NT_METRIC_WALL, 1};
    nt_buf data = {0};
    int result;

    comparison->on_batch = on_batch;
    comparison->context = &tree;
    result = nt_diff_read(diff, input, error);
    comparison->context = NULL;
    if (!result) {
        nt_trend *trends = nt_alloc(frames->function_count + 1, sizeof(*trends));

        for (size_t i = 0; i < comparison->methods.count; i++)
            trends[comparison->methods.items[i].function] = comparison->methods.items[i].trend;
        nt_tree_close(&tree, &comparison->profile);
        nt_buf_puts(&data, "\"version\":\"" NT_VERSION "\"");
        add_frames(&data, frames);
        add_lines(&data, frames);
        add_tree(&data, &tree);
        add_cells(&data, &tree, name_by_side, trends);
        add_member(&data, "diff", nt_diff_json(diff));
        write_page(sink, data.data);
        free(trends);
    }
    nt_tree_free(&tree);
    nt_buf_free(&data);
    return result;
}
