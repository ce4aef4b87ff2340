#include "page_data.h"

#include <inttypes.h>

#include "ntrace/base/text.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/json.h"
#include "ntrace/export/report.h"

#include "call_tree.h"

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
        nt_buf_printf(out, ",\"%s\"],", is_native ? "native" : kinds[function->origin]);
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

static void add_series(nt_buf *out, series_name name, nt_metric metric)
{
    nt_buf_printf(out, "{\"thread\":%" PRIu64 ",\"metric\":\"%s\",\"label\":", name.thread,
                  nt_metrics[metric].name);
    nt_json_string(out, name.label);
    nt_buf_puts(out, "},");
}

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
            *number = numbers.count;
            add_series(&series, name(context, cell), metric);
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

int nt_page_data(nt_buf *out, const nt_query *query, size_t divisor, nt_analysis *analysis,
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

/* `context` has the trend of each function. */
static series_name name_by_side(const void *context, const nt_row *cell)
{
    nt_trend trend = ((const nt_trend *)context)[cell->label - NT_FIRST_OWN_LABEL];

    return (series_name){cell->thread, nt_trend_name(trend)};
}

int nt_diff_page_data(nt_buf *out, nt_diff *diff, nt_diff_input input, nt_error *error)
{
    nt_comparison *comparison = &diff->comparison;
    nt_frames *frames = &comparison->profile.frames;
    nt_tree tree = {NT_METRIC_WALL, 1};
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
        nt_buf_puts(out, "\"version\":\"" NT_VERSION "\"");
        add_frames(out, frames);
        add_lines(out, frames);
        add_tree(out, &tree);
        add_cells(out, &tree, name_by_side, trends);
        free(trends);
    }
    nt_tree_free(&tree);
    return result;
}
