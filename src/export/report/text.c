/* `ntrace report` and its --markdown: one screen, with what most often explains a trace. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "ntrace/export/describe.h"
#include "ntrace/profile/clock_time.h"

#include "sections.h"

/* What fits a screen. */
enum {
    HEAP_POINTS = 6,
    COUNTER_ROWS = 6,
    MARK_ROWS = 6,
    AWAIT_ROWS = 8
};

static nt_label figure(double value)
{
    nt_label label;

    if (isnan(value))
        return (nt_label){"-"};
    if (value >= 1000 && value < 1e6)
        return nt_show_count((uint64_t)(value + 0.5));
    snprintf(label.text, sizeof(label.text), "%.*g", value < 1000 ? 4 : 3, value);
    return label;
}

static void add_title(nt_text_report *r)
{
    static const char *const colours[] = {
        [NT_COMPLETE] = NT_GREEN, [NT_RECOVERED] = NT_YELLOW, [NT_TRUNCATED] = NT_RED};
    const nt_analysis *a = r->analysis;
    const nt_process *process = r->profile->processes;
    const nt_window *window = &r->profile->window;
    nt_status status = nt_tally_status(&a->reading.tally, false);
    nt_buf facts = {0};

    if (window->from || window->to < a->duration)
        nt_buf_printf(&facts, "%s to %s of ", nt_show_duration(window->from).text,
                      nt_show_duration(window->to).text);
    nt_buf_printf(&facts, "%s, %s events", nt_show_duration(a->duration).text,
                  nt_show_count(a->reading.tally.events).text);
    if (a->reading.file_count > 1)
        nt_buf_printf(&facts, " in %zu files from %s", a->reading.file_count,
                      nt_show_clock_time(r->profile->start_time).text);
    if (process->runtime)
        nt_buf_printf(&facts, ", .NET %s", process->runtime);
    if (process->platform)
        nt_buf_printf(&facts, ", %s", process->platform);
    nt_buf_printf(&facts, ", pid %" PRIu32, process->pid);
    nt_layout_title(&r->layout, process->name, nt_status_name(status), colours[status],
                    nt_strings_adopt(&r->texts, nt_buf_detach(&facts)));
    if (process->command) {
        nt_layout_begin_block(&r->layout);
        nt_layout_block_line(&r->layout, 0, NT_FAINT, process->command, NULL);
    }
}

static void add_notes(nt_text_report *r)
{
    const nt_analysis *a = r->analysis;
    char *trigger = nt_describe_trigger(a);
    nt_strings notes = {0};

    if (trigger)
        nt_strings_adopt(&notes, trigger);
    if (nt_tally_status(&a->reading.tally, false) != NT_COMPLETE)
        nt_strings_adopt(&notes, nt_describe_ending(&a->reading, a->seal_reason));
    if (!r->profile->totals.all[NT_METRIC_SAMPLES] && !nt_has_only_a_heap(a))
        nt_strings_adopt(&notes, nt_describe_no_samples(a));
    nt_describe_doubts(&a->reading, &notes);
    nt_describe_profile_doubts(a, &notes);
    for (size_t i = 0; i < notes.count; i++)
        nt_layout_prose(&r->layout, NT_YELLOW, "%s", notes.items[i]);
    nt_strings_free(&notes);
}

/* The least of each stretch is shown: garbage comes and goes, and a leak raises the floor. */
static void add_heap(nt_text_report *r)
{
    const nt_moments *moments = &r->analysis->stats.moments;
    size_t count;
    nt_moment *sizes = nt_moments_list(moments, NT_MOMENT_HEAP, moments->slicing, &count);
    nt_buf text = {0};

    for (size_t point = 0; point < HEAP_POINTS && count >= HEAP_POINTS; point++) {
        uint64_t least = UINT64_MAX;

        for (size_t i = point * count / HEAP_POINTS; i < (point + 1) * count / HEAP_POINTS; i++)
            least = NT_MIN(least, sizes[i].amount);
        nt_buf_printf(&text, "%s%s", point ? ", " : "The heap after collections, over time: ",
                      nt_show_size(least).text);
    }
    if (text.length)
        nt_layout_remark(&r->layout, text.data);
    nt_buf_free(&text);
    free(sizes);
}

static void add_gc(nt_text_report *r)
{
    const nt_gc_stats *gc = &r->analysis->stats.gc;
    const nt_window *window = &r->profile->window;

    if (!gc->count) {
        nt_layout_heading(&r->layout, "GC", "no collections recorded");
        return;
    }
    nt_layout_heading(&r->layout, "GC", "%s collection%s, %s paused (%s of the time), longest %s",
                      nt_show_count(gc->count).text, nt_plural(gc->count),
                      nt_show_duration(gc->pause).text,
                      nt_show_percent(gc->pause, window->to - window->from).text,
                      nt_show_duration(gc->longest_pause).text);
    nt_layout_prose(&r->layout, NT_FAINT, "%sgen 0: %s, gen 1: %s, gen 2: %s; %s induced%s%s",
                    r->layout.style->markdown ? "" : "    ", nt_show_count(gc->generations[0]).text,
                    nt_show_count(gc->generations[1]).text, nt_show_count(gc->generations[2]).text,
                    nt_show_count(gc->induced).text, gc->peak_heap ? "; heap up to " : "",
                    gc->peak_heap ? nt_show_size(gc->peak_heap).text : "");
    add_heap(r);
}

/* A counter that stayed at zero has nothing to say, unless all were asked for. */
static void add_counters(nt_text_report *r)
{
    const nt_event_sums *counters = &r->analysis->stats.counters;

    if (!counters->count)
        return;
    for (size_t i = 0; i < counters->count && r->count < nt_text_limit(r, SIZE_MAX, COUNTER_ROWS);
         i++) {
        const nt_event_sum *c = &counters->items[i];

        if (fabs(c->sum) > 0 || c->most > 0 || r->layout.style->rows)
            nt_text_add_row(
                r, (nt_table_row){{figure(nt_counter_mean(c)), figure(c->most), figure(c->last)},
                                  c->name,
                                  c->detail});
    }
    nt_layout_heading(&r->layout, "Counters", "%zu recorded%s", counters->count,
                      nt_show_cut(r->count, counters->count).text);
    nt_text_end_table(r, 3, (const char *[]){"Mean", "Highest", "Last", "Counter", "Unit"});
}

static void add_marks(nt_text_report *r)
{
    const nt_window *window = &r->profile->window;
    size_t all = 0;

    for (size_t i = 0; i < window->mark_count; i++) {
        const nt_timed_mark *mark = &window->marks[i];
        nt_table_row row = {.name = mark->label};

        if (!nt_window_has(window, mark->time) || all++ >= nt_text_limit(r, SIZE_MAX, MARK_ROWS))
            continue;
        snprintf(row.figures[0].text, sizeof(row.figures[0].text), "%.3fs",
                 (double)mark->time / 1e9);
        nt_text_add_row(r, row);
    }
    if (all)
        nt_layout_heading(&r->layout, "Marks", "for --from and --to%s",
                          nt_show_cut(r->count, all).text);
    nt_text_end_table(r, 1, (const char *[]){"Time", "Label", NULL});
}

static void add_awaits(nt_text_report *r)
{
    const nt_await_stats *awaits = &r->analysis->stats.awaits;
    size_t shown = nt_text_limit(r, awaits->method_count, AWAIT_ROWS);

    if (!awaits->begun || awaits->too_many)
        return;
    nt_layout_heading(&r->layout, "Awaits at the end", "%s pending, of %s begun%s",
                      nt_show_count(awaits->pending).text, nt_show_count(awaits->begun).text,
                      nt_show_cut(shown, awaits->method_count).text);
    for (size_t i = 0; i < shown; i++) {
        const nt_awaiting_method *method = &awaits->methods[i];

        nt_text_add_row(
            r, (nt_table_row){{nt_show_count(method->count), nt_show_duration(method->longest)},
                              nt_text_name(r, r->profile->frames.items[method->frame].function),
                              .stands_out = method->origin == NT_ORIGIN_APPLICATION});
    }
    nt_text_end_table(r, 2, (const char *[]){"Pending", "Longest", "Method", NULL});
}

static void add_hints(nt_text_report *r, const nt_thread_groups *groups)
{
    for (const nt_hang_hint *hint = groups->hints;
         hint && hint < groups->hints + groups->hint_count; hint++) {
        if (!r->layout.style->markdown)
            nt_buf_putc(r->layout.out, '\n');
        nt_layout_prose(&r->layout, NT_PLAIN, "%s", hint->text);
        if (hint->flags)
            nt_layout_command(&r->layout, hint->flags);
    }
}

void nt_report_text(nt_buf *out, nt_report *source, const nt_job_report *job,
                    const nt_report_style *style)
{
    static const nt_metric costs[] = {NT_METRIC_EXCEPTION, NT_METRIC_LOCK, NT_METRIC_ALLOC,
                                      NT_METRIC_AWAIT};
    const nt_analysis *analysis = &source->analysis;
    nt_text_report r = {{out, style}, analysis, &analysis->profile};

    if (job)
        nt_job_report_text(out, job, style);
    add_title(&r);
    add_notes(&r);
    if (!job) /* whose diagnoses have been shown, and one trace alone knows less */
        nt_report_diagnoses(&r.layout, &source->alone.diagnoses);
    nt_report_heap(&r, &analysis->heap);
    if (nt_has_only_a_heap(analysis)) {
        nt_text_report_free(&r);
        return;
    }
    nt_report_tests(&r);
    nt_report_starvation(&r);
    nt_report_requests(&r);
    nt_report_calls(&r);
    if (nt_is_of_slow_request(analysis))
        nt_report_inspection(&r);
    nt_report_startup(&r, &source->startup);
    nt_report_methods(&r, source);
    if (source->metric > NT_METRIC_CPU && source->metric != NT_METRIC_HEAP)
        nt_report_cost(&r, source, source->metric);
    add_gc(&r);
    for (size_t i = 0; i < NT_COUNT(costs); i++)
        if (costs[i] != source->metric)
            nt_report_cost(&r, source, costs[i]);
    add_counters(&r);
    add_marks(&r);
    if (!nt_is_of_slow_request(analysis))
        nt_report_inspection(&r);
    add_awaits(&r);
    nt_report_threads(&r.layout, analysis, &source->groups);
    add_hints(&r, &source->groups);
    nt_text_report_free(&r);
}
