/* `ntrace report` and its --markdown: one screen, with what most often explains a trace. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "ntrace/export/describe.h"

#include "diagnoses.h"
#include "methods.h"
#include "tests.h"
#include "threads.h"

/* What fits a screen. */
enum {
    EVENT_ROWS = 3,
    COUNTER_ROWS = 6,
    MARK_ROWS = 6,
    AWAIT_ROWS = 8
};

static const char *place_of(const nt_text_report *r, uint32_t frame)
{
    return nt_text_name(r, r->profile->frames.items[frame].function);
}

static nt_label figure(double value)
{
    nt_label label;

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
    if (process->runtime)
        nt_buf_printf(&facts, ", .NET %s", process->runtime);
    if (process->platform)
        nt_buf_printf(&facts, ", %s", process->platform);
    nt_buf_printf(&facts, ", pid %" PRIu32, process->pid);
    nt_layout_title(&r->layout, process->name, nt_status_name(status), colours[status],
                    nt_text_keep(r, nt_buf_detach(&facts)));
    if (process->command) {
        nt_layout_begin_block(&r->layout);
        nt_layout_block_line(&r->layout, 0, NT_FAINT, process->command, NULL);
    }
}

static void add_notes(nt_text_report *r)
{
    const nt_analysis *a = r->analysis;
    nt_strings notes = {0};

    if (nt_tally_status(&a->reading.tally, false) != NT_COMPLETE)
        nt_strings_adopt(&notes, nt_describe_ending(&a->reading, a->seal_reason));
    if (!r->profile->totals.all[NT_METRIC_SAMPLES])
        nt_strings_adopt(&notes, nt_describe_no_samples(a));
    nt_describe_doubts(&a->reading, &notes);
    nt_describe_profile_doubts(a, &notes);
    for (size_t i = 0; i < notes.count; i++)
        nt_layout_prose(&r->layout, NT_YELLOW, "%s", notes.items[i]);
    nt_strings_free(&notes);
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
}

static void add_exceptions(nt_text_report *r)
{
    const nt_event_sums *types = &r->analysis->stats.exceptions;
    size_t shown = nt_text_limit(r, types->count, EVENT_ROWS);

    if (shown)
        nt_layout_heading(&r->layout, "Exceptions", "%s thrown%s",
                          nt_show_count(types->total_count).text,
                          nt_show_cut(shown, types->count).text);
    else
        nt_layout_heading(&r->layout, "Exceptions", "none recorded");
    for (size_t i = 0; i < shown; i++) {
        const nt_event_sum *type = &types->items[i];
        const char *first = type->detail;

        if (type->frame != NT_NO_FRAME)
            first = nt_text_keep(r, nt_format("in %s: %s", place_of(r, type->frame), type->detail));
        nt_text_add_row(r, (nt_table_row){{nt_show_count(type->count)}, type->name, first});
    }
    nt_text_end_table(r, 1, (const char *[]){"Count", "Type", "The first"});
    if (nt_end_is_missing(r->analysis))
        nt_layout_remark(&r->layout,
                         "The last moments may be missing, and with them an exception that "
                         "ended the process: see its stderr.");
}

static const char *still_waiting(nt_text_report *r, uint64_t open)
{
    return open ? nt_text_keep(r, nt_format(", %s still waiting", nt_show_count(open).text)) : "";
}

static void add_locks(nt_text_report *r)
{
    const nt_event_sums *locks = &r->analysis->stats.locks;
    size_t shown = nt_text_limit(r, locks->count, EVENT_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Lock contention", "%s wait%s, %s in all%s%s",
                      nt_show_count(locks->total_count).text, nt_plural(locks->total_count),
                      nt_show_duration(locks->total_amount).text,
                      still_waiting(r, locks->total_open), nt_show_cut(shown, locks->count).text);
    for (const nt_event_sum *site = locks->items; site && site < locks->items + shown; site++)
        nt_text_add_row(
            r,
            (nt_table_row){
                {nt_show_duration(site->amount)},
                place_of(r, site->frame),
                nt_text_keep(r, nt_format("%s time%s%s", nt_show_count(site->count).text,
                                          nt_plural(site->count), still_waiting(r, site->open)))});
    nt_text_end_table(r, 1, (const char *[]){"Waited", "Method", "Count"});
}

static void add_allocations(nt_text_report *r)
{
    const nt_event_sums *types = &r->analysis->stats.allocations;
    size_t shown = nt_text_limit(r, types->count, EVENT_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Allocations", "%s, by sampled type%s",
                      nt_show_size(types->total_amount).text,
                      nt_show_cut(shown, types->count).text);
    for (const nt_event_sum *type = types->items; type && type < types->items + shown; type++)
        nt_text_add_row(r, (nt_table_row){{nt_show_size(type->amount)}, type->name});
    nt_text_end_table(r, 1, (const char *[]){"Size", "Type", NULL});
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

        if (c->least != 0 || c->most != 0 || r->layout.style->rows)
            nt_text_add_row(r, (nt_table_row){{figure(c->sum / (double)c->count), figure(c->most),
                                               figure(c->last)},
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
                              place_of(r, method->frame),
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

void nt_report_text(nt_buf *out, nt_report *source, const nt_report_style *style)
{
    const nt_analysis *analysis = &source->analysis;
    nt_text_report r = {{out, style}, analysis, &analysis->profile};

    add_title(&r);
    add_notes(&r);
    nt_report_diagnoses(&r.layout, &source->diagnoses);
    nt_report_tests(&r);
    nt_report_methods(&r, source);
    add_gc(&r);
    add_exceptions(&r);
    add_locks(&r);
    add_allocations(&r);
    add_counters(&r);
    add_marks(&r);
    add_awaits(&r);
    nt_report_threads(&r.layout, analysis, &source->groups);
    add_hints(&r, &source->groups);
    nt_text_report_free(&r);
}
