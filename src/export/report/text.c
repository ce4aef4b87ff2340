/* `ntrace report` and its --markdown: one screen, with what most often explains a trace. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "ntrace/export/describe.h"

#include "layout.h"
#include "threads.h"

/* What fits a screen. */
enum {
    RUNNING_ROWS = 7,
    WAITING_ROWS = 3,
    EVENT_ROWS = 3,
    COUNTER_ROWS = 6,
    MARK_ROWS = 6,
    AWAIT_ROWS = 8
};

/* Shares of fewer samples would claim more than is known. Also in page/dom.js. */
enum {
    FEW_SAMPLES = 100
};

#define RUNNING_BAR "33"
#define WAITING_BAR "2"

typedef struct {
    nt_layout layout;
    const nt_analysis *analysis;
    nt_summary *summary;
    const nt_profile *profile;
    const nt_diagnoses *diagnoses;
    nt_table_row *rows;
    size_t count, capacity;
    nt_strings texts; /* that the rows borrow */
} report;

static size_t limit(const report *r, size_t available, size_t usual)
{
    return NT_MIN(available, r->layout.style->rows ? r->layout.style->rows : usual);
}

static const nt_function *function_at(const report *r, uint32_t number)
{
    return &r->profile->frames.functions[number];
}

static const char *name_of(const report *r, uint32_t function)
{
    return r->layout.style->verbose ? function_at(r, function)->name
                                    : function_at(r, function)->brief;
}

static const char *place_of(const report *r, uint32_t frame)
{
    return name_of(r, r->profile->frames.items[frame].function);
}

static const char *keep(report *r, char *text)
{
    nt_strings_adopt(&r->texts, text);
    return text;
}

static nt_label percent(uint64_t part, uint64_t whole)
{
    double share = whole ? 100.0 * (double)part / (double)whole : 0;
    nt_label label = {"<0.1%"};

    if (!part || share >= 0.05)
        snprintf(label.text, sizeof(label.text), "%.1f%%", share);
    return label;
}

static nt_label share_or_count(uint64_t samples, uint64_t all)
{
    return all < FEW_SAMPLES ? nt_show_count(samples) : percent(samples, all);
}

static nt_label figure(double value)
{
    nt_label label;

    if (value >= 1000 && value < 1e6)
        return nt_show_count((uint64_t)(value + 0.5));
    snprintf(label.text, sizeof(label.text), "%.*g", value < 1000 ? 4 : 3, value);
    return label;
}

static void add_row(report *r, nt_table_row row)
{
    NT_GROW(r->rows, r->count + 1, r->capacity);
    r->rows[r->count++] = row;
}

static void end_table(report *r, size_t figures, const char *const *columns)
{
    nt_layout_table(&r->layout, columns, figures, r->rows, r->count);
    r->count = 0;
}

static void add_title(report *r)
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
                    keep(r, nt_buf_detach(&facts)));
    if (process->command) {
        nt_layout_begin_block(&r->layout);
        nt_layout_block_line(&r->layout, 0, NT_FAINT, process->command, NULL);
    }
}

static void add_notes(report *r)
{
    const nt_analysis *a = r->analysis;
    nt_strings notes = {0};

    if (nt_tally_status(&a->reading.tally, false) != NT_COMPLETE)
        nt_strings_adopt(&notes, nt_describe_ending(&a->reading, a->seal_reason));
    if (!r->profile->totals.all[NT_METRIC_SAMPLES])
        nt_strings_adopt(&notes, nt_describe_no_samples(a));
    nt_describe_doubts(&a->reading, &notes);
    nt_describe_missing_names(a, &notes);
    for (size_t i = 0; i < notes.count; i++)
        nt_layout_prose(&r->layout, NT_YELLOW, "%s", notes.items[i]);
    nt_strings_free(&notes);
}

/* Names the caller of a framework's method if there is one main one, and otherwise the module. */
static const char *origin_of(report *r, const nt_function_sums *method)
{
    if (method->caller == method->function || 2 * method->from_caller <= method->running_self)
        return r->layout.style->verbose ? NULL : function_at(r, method->function)->module;
    return keep(r,
                nt_format("%sfrom %s", method->from_caller < method->running_self ? "mostly " : "",
                          name_of(r, method->caller)));
}

/* This is so in a hang, where all that ran was the start-up. */
static bool hardly_ran(const nt_profile *profile)
{
    uint64_t running = profile->totals.running[NT_METRIC_SAMPLES], rounds = 0;

    for (size_t i = 0; i < profile->thread_count; i++)
        rounds = NT_MAX(rounds, profile->threads[i].totals.all[NT_METRIC_SAMPLES]);
    return running < FEW_SAMPLES && 10 * running <= rounds;
}

static void add_running_row(report *r, const nt_function_sums *method, uint64_t all)
{
    add_row(r, (nt_table_row){{share_or_count(method->running_self, all),
                               share_or_count(method->running_total, all)},
                              name_of(r, method->function),
                              origin_of(r, method),
                              function_at(r, method->function)->origin == NT_ORIGIN_APPLICATION,
                              all < FEW_SAMPLES ? NULL : RUNNING_BAR,
                              (double)method->running_self / (double)all});
}

static void add_running(report *r)
{
    uint64_t samples = r->profile->totals.all[NT_METRIC_SAMPLES];
    uint64_t all = r->profile->totals.running[NT_METRIC_SAMPLES];
    size_t threads = r->analysis->last_seen.seen_count, methods = 0, shown;

    nt_summary_rank(r->summary, NT_BY_RUNNING_SELF);
    while (methods < r->summary->ranked_count && r->summary->ranked[methods]->running_self)
        methods++;
    shown = limit(r, methods, hardly_ran(r->profile) ? 0 : RUNNING_ROWS);
    nt_layout_heading(&r->layout, "Running", "%s of %s sample%s, on %s thread%s%s",
                      (all < FEW_SAMPLES ? nt_show_count(all) : percent(all, samples)).text,
                      nt_show_count(samples).text, nt_plural(samples), nt_show_count(threads).text,
                      nt_plural(threads),
                      methods && !shown
                          ? keep(r, nt_format(" (too few to rank; -n %zu lists them)", methods))
                          : nt_show_cut(shown, methods).text);
    for (size_t i = 0; i < shown; i++)
        add_running_row(r, r->summary->ranked[i], all);
    end_table(r, 2, (const char *[]){"Self", "Total", "Method", "Caller or module"});
}

static void add_waiting(report *r)
{
    uint64_t samples = r->profile->totals.all[NT_METRIC_SAMPLES];
    uint64_t all = samples - r->profile->totals.running[NT_METRIC_SAMPLES];
    size_t shown = limit(r, r->summary->wait_count, WAITING_ROWS);

    if (!all)
        return;
    nt_layout_heading(&r->layout, "Waiting or in native code", "%s of the samples%s",
                      (all < FEW_SAMPLES ? nt_show_count(all) : percent(all, samples)).text,
                      nt_show_cut(shown, r->summary->wait_count).text);
    for (size_t i = 0; i < shown; i++) {
        const nt_wait *wait = &r->summary->waits[i];
        bool called = wait->caller != wait->function;

        add_row(r, (nt_table_row){{share_or_count(wait->weight, all)},
                                  name_of(r, wait->function),
                                  called ? keep(r, nt_format("from %s", name_of(r, wait->caller)))
                                         : NULL,
                                  function_at(r, wait->function)->origin == NT_ORIGIN_APPLICATION,
                                  all < FEW_SAMPLES ? NULL : WAITING_BAR,
                                  (double)wait->weight / (double)all});
    }
    end_table(r, 1, (const char *[]){all < FEW_SAMPLES ? "Samples" : "Share", "Method", "Caller"});
}

static void add_gc(report *r)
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
                      percent(gc->pause, window->to - window->from).text,
                      nt_show_duration(gc->longest_pause).text);
    nt_layout_prose(&r->layout, NT_FAINT, "%sgen 0: %s, gen 1: %s, gen 2: %s; %s induced%s%s",
                    r->layout.style->markdown ? "" : "    ", nt_show_count(gc->generations[0]).text,
                    nt_show_count(gc->generations[1]).text, nt_show_count(gc->generations[2]).text,
                    nt_show_count(gc->induced).text, gc->peak_heap ? "; heap up to " : "",
                    gc->peak_heap ? nt_show_size(gc->peak_heap).text : "");
}

static void add_exceptions(report *r)
{
    const nt_event_sums *types = &r->analysis->stats.exceptions;
    size_t shown = limit(r, types->count, EVENT_ROWS);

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
            first = keep(r, nt_format("in %s: %s", place_of(r, type->frame), type->detail));
        add_row(r, (nt_table_row){{nt_show_count(type->count)}, type->name, first});
    }
    end_table(r, 1, (const char *[]){"Count", "Type", "The first"});
    if (nt_end_is_missing(r->analysis))
        nt_layout_remark(&r->layout,
                         "The last moments may be missing, and with them an exception that "
                         "ended the process: see its stderr.");
}

static const char *still_waiting(report *r, uint64_t open)
{
    return open ? keep(r, nt_format(", %s still waiting", nt_show_count(open).text)) : "";
}

static void add_locks(report *r)
{
    const nt_event_sums *locks = &r->analysis->stats.locks;
    size_t shown = limit(r, locks->count, EVENT_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Lock contention", "%s wait%s, %s in all%s%s",
                      nt_show_count(locks->total_count).text, nt_plural(locks->total_count),
                      nt_show_duration(locks->total_amount).text,
                      still_waiting(r, locks->total_open), nt_show_cut(shown, locks->count).text);
    for (const nt_event_sum *site = locks->items; site < locks->items + shown; site++)
        add_row(r, (nt_table_row){
                       {nt_show_duration(site->amount)},
                       place_of(r, site->frame),
                       keep(r, nt_format("%s time%s%s", nt_show_count(site->count).text,
                                         nt_plural(site->count), still_waiting(r, site->open)))});
    end_table(r, 1, (const char *[]){"Waited", "Method", "Count"});
}

static void add_allocations(report *r)
{
    const nt_event_sums *types = &r->analysis->stats.allocations;
    size_t shown = limit(r, types->count, EVENT_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Allocations", "%s, by sampled type%s",
                      nt_show_size(types->total_amount).text,
                      nt_show_cut(shown, types->count).text);
    for (const nt_event_sum *type = types->items; type < types->items + shown; type++)
        add_row(r, (nt_table_row){{nt_show_size(type->amount)}, type->name});
    end_table(r, 1, (const char *[]){"Size", "Type", NULL});
}

/* A counter that stayed at zero has nothing to say, unless all were asked for. */
static void add_counters(report *r)
{
    const nt_event_sums *counters = &r->analysis->stats.counters;

    if (!counters->count)
        return;
    for (size_t i = 0; i < counters->count && r->count < limit(r, SIZE_MAX, COUNTER_ROWS); i++) {
        const nt_event_sum *c = &counters->items[i];

        if (c->least != 0 || c->most != 0 || r->layout.style->rows)
            add_row(r, (nt_table_row){
                           {figure(c->sum / (double)c->count), figure(c->most), figure(c->last)},
                           c->name,
                           c->detail});
    }
    nt_layout_heading(&r->layout, "Counters", "%zu recorded%s", counters->count,
                      nt_show_cut(r->count, counters->count).text);
    end_table(r, 3, (const char *[]){"Mean", "Highest", "Last", "Counter", "Unit"});
}

static void add_marks(report *r)
{
    const nt_window *window = &r->profile->window;
    size_t all = 0;

    for (size_t i = 0; i < window->mark_count; i++) {
        const nt_timed_mark *mark = &window->marks[i];
        nt_table_row row = {.name = mark->label};

        if (!nt_window_has(window, mark->time) || all++ >= limit(r, SIZE_MAX, MARK_ROWS))
            continue;
        snprintf(row.figures[0].text, sizeof(row.figures[0].text), "%.3fs",
                 (double)mark->time / 1e9);
        add_row(r, row);
    }
    if (all)
        nt_layout_heading(&r->layout, "Marks", "for --from and --to%s",
                          nt_show_cut(r->count, all).text);
    end_table(r, 1, (const char *[]){"Time", "Label", NULL});
}

static void add_awaits(report *r)
{
    const nt_await_stats *awaits = &r->analysis->stats.awaits;
    size_t shown = limit(r, awaits->method_count, AWAIT_ROWS);

    if (!awaits->begun || awaits->too_many)
        return;
    nt_layout_heading(&r->layout, "Awaits at the end", "%s pending, of %s begun%s",
                      nt_show_count(awaits->pending).text, nt_show_count(awaits->begun).text,
                      nt_show_cut(shown, awaits->method_count).text);
    for (size_t i = 0; i < shown; i++) {
        const nt_awaiting_method *method = &awaits->methods[i];

        add_row(r, (nt_table_row){{nt_show_count(method->count), nt_show_duration(method->longest)},
                                  place_of(r, method->frame),
                                  .stands_out = method->origin == NT_ORIGIN_APPLICATION});
    }
    end_table(r, 2, (const char *[]){"Pending", "Longest", "Method", NULL});
}

static void add_diagnoses(report *r)
{
    for (size_t i = 0; i < r->diagnoses->count; i++) {
        const nt_diagnosis *diagnosis = &r->diagnoses->items[i];

        if (!r->layout.style->markdown)
            nt_buf_putc(r->layout.out, '\n');
        nt_layout_prose(&r->layout, NT_PLAIN, "%s", diagnosis->text);
        if (diagnosis->flags)
            nt_layout_command(&r->layout, diagnosis->flags);
    }
}

void nt_report_text(nt_buf *out, nt_report *source, const nt_report_style *style)
{
    const nt_analysis *analysis = &source->analysis;
    report r = {{out, style}, analysis, &source->summary, &analysis->profile, &source->diagnoses};

    add_title(&r);
    add_notes(&r);
    if (r.profile->totals.all[NT_METRIC_SAMPLES]) {
        add_running(&r);
        add_waiting(&r);
    }
    add_gc(&r);
    add_exceptions(&r);
    add_locks(&r);
    add_allocations(&r);
    add_counters(&r);
    add_marks(&r);
    add_awaits(&r);
    nt_report_threads(&r.layout, analysis, r.diagnoses);
    add_diagnoses(&r);
    free(r.rows);
    nt_strings_free(&r.texts);
}
