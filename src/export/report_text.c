/* `ntrace report` and its --markdown: one screen, with what most often explains a trace. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/export/describe.h"

#include "layout.h"

/* What fits a screen. */
enum {
    RUNNING_ROWS = 7,
    WAITING_ROWS = 3,
    FINDING_ROWS = 3,
    COUNTER_ROWS = 6,
    MARK_ROWS = 6,
    GROUP_ROWS = 8,
    STACK_LINES = 14, /* after these, a group gets just its most telling call */
    TELLING_CALLS = 3,
    THREAD_IDS = 4
};

#define RUNNING_BAR "33"
#define WAITING_BAR "2"

typedef struct {
    nt_layout layout;
    const nt_analysis *analysis;
    nt_summary *summary;
    const nt_frame *frames;
    nt_row *rows;
    size_t count, capacity;
    nt_strings texts; /* that the rows borrow */
} report;

static size_t limit(const report *r, size_t available, size_t usual)
{
    return NT_MIN(available, r->layout.style->rows ? r->layout.style->rows : usual);
}

static const char *name_of(const report *r, uint32_t frame)
{
    return r->layout.style->verbose ? r->frames[frame].name : r->frames[frame].brief;
}

static const char *keep(report *r, char *text)
{
    nt_strings_adopt(&r->texts, text);
    return text;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static nt_label percent(uint64_t part, uint64_t whole)
{
    double share = whole ? 100.0 * (double)part / (double)whole : 0;
    nt_label label = {"<0.1%"};

    if (!part || share >= 0.05)
        snprintf(label.text, sizeof(label.text), "%.1f%%", share);
    return label;
}

static nt_label figure(double value)
{
    nt_label label;

    if (value >= 1000 && value < 1e6)
        return nt_show_count((uint64_t)(value + 0.5));
    snprintf(label.text, sizeof(label.text), "%.*g", value < 1000 ? 4 : 3, value);
    return label;
}

static void add_row(report *r, nt_row row)
{
    NT_GROW(r->rows, r->count + 1, r->capacity);
    r->rows[r->count++] = row;
}

static void end_table(report *r, size_t figures, const char *const *columns)
{
    nt_layout_table(&r->layout, columns, figures, r->rows, r->count);
    r->count = 0;
}

/* A heading's last words, when its list leaves something out. */
static const char *of_all(report *r, size_t shown, size_t all)
{
    return shown < all ? keep(r, nt_format(" (%zu of %zu shown)", shown, all)) : "";
}

static void add_title(report *r)
{
    static const char *const colours[] = {
        [NT_COMPLETE] = NT_GREEN, [NT_RECOVERED] = NT_YELLOW, [NT_TRUNCATED] = NT_RED};
    const nt_analysis *a = r->analysis;
    nt_status status = nt_tally_status(&a->reading.tally, false);
    nt_buf facts = {0};

    if (a->window.from || a->window.to < a->duration)
        nt_buf_printf(&facts, "%s to %s of ", nt_show_duration(a->window.from).text,
                      nt_show_duration(a->window.to).text);
    nt_buf_printf(&facts, "%s, %s events", nt_show_duration(a->duration).text,
                  nt_show_count(a->reading.tally.events).text);
    if (a->process.runtime)
        nt_buf_printf(&facts, ", .NET %s", a->process.runtime);
    if (a->process.platform)
        nt_buf_printf(&facts, ", %s", a->process.platform);
    nt_buf_printf(&facts, ", pid %" PRIu32, a->reading.tally.header.pid);
    nt_layout_title(&r->layout, keep(r, nt_describe_program(a)), nt_status_name(status),
                    colours[status], keep(r, nt_buf_detach(&facts)));
    if (a->process.command) {
        nt_layout_begin_block(&r->layout);
        nt_layout_block_line(&r->layout, 0, NT_FAINT, a->process.command, NULL);
    }
}

static void add_notes(report *r)
{
    const nt_analysis *a = r->analysis;
    nt_strings notes = {0};

    if (nt_tally_status(&a->reading.tally, false) != NT_COMPLETE)
        nt_strings_adopt(&notes, nt_describe_ending(&a->reading, a->process.seal_reason));
    if (!a->samples.count)
        nt_strings_adopt(&notes, nt_describe_no_samples(a));
    nt_describe_doubts(&a->reading, &notes);
    nt_describe_missing_names(a, &notes);
    for (size_t i = 0; i < notes.count; i++)
        nt_layout_prose(&r->layout, NT_YELLOW, "%s", notes.items[i]);
    nt_strings_free(&notes);
}

/* For the framework's methods, the question is who called them. */
static const char *origin_of(report *r, const nt_method_sums *method)
{
    if (method->caller == method->frame || 2 * method->from_caller <= method->running_self)
        return r->layout.style->verbose ? NULL : r->frames[method->frame].module;
    return keep(r,
                nt_format("%sfrom %s", method->from_caller < method->running_self ? "mostly " : "",
                          name_of(r, method->caller)));
}

static void add_running(report *r)
{
    const nt_samples *samples = &r->analysis->samples;
    uint64_t all = samples->running_count;

    nt_layout_heading(&r->layout, "Running", "%s of %s samples, on %s thread%s",
                      percent(all, samples->count).text, nt_show_count(samples->count).text,
                      nt_show_count(samples->thread_count).text, plural(samples->thread_count));
    nt_summary_sort(r->summary, NT_BY_RUNNING_SELF);
    for (size_t i = 0; i < limit(r, r->summary->method_count, RUNNING_ROWS); i++) {
        const nt_method_sums *method = &r->summary->methods[i];
        const nt_frame *frame = &r->frames[method->frame];

        if (!method->running_self)
            break;
        add_row(r,
                (nt_row){{percent(method->running_self, all), percent(method->running_total, all)},
                         name_of(r, method->frame),
                         origin_of(r, method),
                         frame->kind == NT_FRAME_OWN,
                         RUNNING_BAR,
                         (double)method->running_self / (double)all});
    }
    end_table(r, 2, (const char *[]){"Self", "Total", "Method", "Caller or module"});
}

static void add_waiting(report *r)
{
    const nt_samples *samples = &r->analysis->samples;
    uint64_t all = samples->count - samples->running_count;

    if (!all)
        return;
    nt_layout_heading(&r->layout, "Waiting or in native code", "%s of the samples",
                      percent(all, samples->count).text);
    for (size_t i = 0; i < limit(r, r->summary->wait_count, WAITING_ROWS); i++) {
        const nt_wait *wait = &r->summary->waits[i];
        bool called = wait->caller != wait->frame;

        add_row(r, (nt_row){{percent(wait->samples, all)},
                            name_of(r, wait->frame),
                            called ? keep(r, nt_format("from %s", name_of(r, wait->caller))) : NULL,
                            r->frames[wait->frame].kind == NT_FRAME_OWN,
                            WAITING_BAR,
                            (double)wait->samples / (double)all});
    }
    end_table(r, 1, (const char *[]){"Share", "Method", "Caller"});
}

static void add_gc(report *r)
{
    const nt_gc_findings *gc = &r->analysis->findings.gc;
    const nt_window *window = &r->analysis->window;

    if (!gc->count) {
        nt_layout_heading(&r->layout, "GC", "no collections recorded");
        return;
    }
    nt_layout_heading(&r->layout, "GC", "%s collection%s, %s paused (%s of the time), longest %s",
                      nt_show_count(gc->count).text, plural(gc->count),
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
    const nt_finding_list *types = &r->analysis->findings.exceptions;
    size_t shown = limit(r, types->count, FINDING_ROWS);

    if (!shown) {
        nt_layout_heading(&r->layout, "Exceptions", "none recorded");
        return;
    }
    nt_layout_heading(&r->layout, "Exceptions", "%s thrown%s",
                      nt_show_count(types->total_count).text, of_all(r, shown, types->count));
    for (const nt_finding *type = types->items; type < types->items + shown; type++) {
        const char *first = type->detail;

        if (type->frame != NT_NO_FRAME)
            first = keep(r, nt_format("in %s: %s", name_of(r, type->frame), type->detail));
        add_row(r, (nt_row){{nt_show_count(type->count)}, type->name, first});
    }
    end_table(r, 1, (const char *[]){"Count", "Type", "The first"});
}

static void add_locks(report *r)
{
    const nt_finding_list *locks = &r->analysis->findings.locks;
    size_t shown = limit(r, locks->count, FINDING_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Lock contention", "%s wait%s, %s in all%s",
                      nt_show_count(locks->total_count).text, plural(locks->total_count),
                      nt_show_duration(locks->total_amount).text, of_all(r, shown, locks->count));
    for (const nt_finding *site = locks->items; site < locks->items + shown; site++)
        add_row(r, (nt_row){{nt_show_duration(site->amount)},
                            name_of(r, site->frame),
                            keep(r, nt_format("%s time%s", nt_show_count(site->count).text,
                                              plural(site->count)))});
    end_table(r, 1, (const char *[]){"Waited", "Method", "Count"});
}

static void add_allocations(report *r)
{
    const nt_finding_list *types = &r->analysis->findings.allocations;
    size_t shown = limit(r, types->count, FINDING_ROWS);

    if (!shown)
        return;
    nt_layout_heading(&r->layout, "Allocations", "%s, by sampled type%s",
                      nt_show_size(types->total_amount).text, of_all(r, shown, types->count));
    for (const nt_finding *type = types->items; type < types->items + shown; type++)
        add_row(r, (nt_row){{nt_show_size(type->amount)}, type->name});
    end_table(r, 1, (const char *[]){"Size", "Type", NULL});
}

/* A counter that stayed at zero has nothing to say, unless all were asked for. */
static void add_counters(report *r)
{
    const nt_finding_list *counters = &r->analysis->findings.counters;

    if (!counters->count)
        return;
    for (size_t i = 0; i < counters->count && r->count < limit(r, SIZE_MAX, COUNTER_ROWS); i++) {
        const nt_finding *c = &counters->items[i];

        if (c->least != 0 || c->most != 0 || r->layout.style->rows)
            add_row(r,
                    (nt_row){{figure(c->sum / (double)c->count), figure(c->most), figure(c->last)},
                             c->name,
                             c->detail});
    }
    nt_layout_heading(&r->layout, "Counters", "%zu recorded%s", counters->count,
                      of_all(r, r->count, counters->count));
    end_table(r, 3, (const char *[]){"Mean", "Highest", "Last", "Counter", "Unit"});
}

static void add_marks(report *r)
{
    const nt_window *window = &r->analysis->window;
    size_t all = 0;

    for (size_t i = 0; i < window->mark_count; i++) {
        const nt_timed_mark *mark = &window->marks[i];
        nt_row row = {.name = mark->label};

        if (!nt_window_has(window, mark->time) || all++ >= limit(r, SIZE_MAX, MARK_ROWS))
            continue;
        snprintf(row.figures[0].text, sizeof(row.figures[0].text), "%.3fs",
                 (double)mark->time / 1e9);
        add_row(r, row);
    }
    if (all)
        nt_layout_heading(&r->layout, "Marks", "for --from and --to%s", of_all(r, r->count, all));
    end_table(r, 1, (const char *[]){"Time", "Label", NULL});
}

static void add_group_title(report *r, const nt_thread_group *group)
{
    size_t ids = r->layout.style->verbose ? group->count : NT_MIN(group->count, THREAD_IDS);
    nt_buf title = {0}, list = {0};

    for (size_t i = 0; i < ids; i++)
        nt_buf_printf(&list, "%s%s", i ? ", " : "",
                      keep(r, nt_describe_thread(r->analysis, group->threads[i])));
    if (ids < group->count)
        nt_buf_puts(&list, ", ...");
    if (group->count == 1)
        nt_buf_printf(&title, "Thread %s, ", list.data);
    else
        nt_buf_printf(&title, "%s threads, ", nt_show_count(group->count).text);
    nt_buf_puts(&title, group->running ? "running" : "waiting");
    if (!group->running && group->unchanged)
        nt_buf_printf(&title, " here for %s", nt_show_duration(group->unchanged).text);
    nt_layout_block_line(&r->layout, 2, NT_PLAIN, title.data, group->count > 1 ? list.data : NULL);
    nt_buf_free(&title);
    nt_buf_free(&list);
}

/* The innermost call, the one that the application made, and the application's own. */
static bool tells(const report *r, nt_calls stack, size_t at, size_t telling, bool terse)
{
    const nt_frame *frame = &r->frames[stack.frames[at]];

    if (r->layout.style->verbose || at == telling || strcmp(frame->name, NT_CUT_STACK) == 0)
        return true;
    /* Overloads that call each other would look like one line twice. */
    if (terse || (at && frame->brief == r->frames[stack.frames[at - 1]].brief))
        return false;
    return at == 0 || at + 1 == telling ||
           (at > telling && at < telling + TELLING_CALLS &&
            frame->kind >= r->frames[stack.frames[telling]].kind);
}

/* Returns the lines that it took. */
static size_t add_stack(report *r, nt_calls stack, bool terse)
{
    size_t telling = nt_telling_call(&r->analysis->frames, stack), lines = 0;

    for (size_t at = terse ? telling : 0, next; at < stack.depth; at = next, lines++) {
        bool own = r->frames[stack.frames[at]].kind == NT_FRAME_OWN;
        const char *left_out = NULL;

        for (next = at + 1; next < stack.depth && !tells(r, stack, next, telling, terse);)
            next++;
        if (next > at + 1)
            left_out = keep(r, nt_format("+%zu caller%s", next - at - 1, plural(next - at - 1)));
        nt_layout_block_line(&r->layout, 6, own ? NT_BOLD : NT_PLAIN, name_of(r, stack.frames[at]),
                             left_out);
    }
    return lines;
}

static void add_threads(report *r)
{
    const nt_summary *summary = r->summary;
    size_t shown = limit(r, summary->group_count, r->layout.style->verbose ? SIZE_MAX : GROUP_ROWS);
    bool must_fit = !r->layout.style->rows && !r->layout.style->verbose;
    size_t threads = 0, lines = 0;

    if (!shown)
        return;
    for (size_t i = 0; i < summary->group_count; i++)
        threads += summary->groups[i].count;
    nt_layout_heading(&r->layout, "Threads at the end", "%zu in %zu place%s at %s%s", threads,
                      summary->group_count, plural(summary->group_count),
                      nt_show_duration(summary->groups[0].threads[0]->last_time).text,
                      of_all(r, shown, summary->group_count));
    nt_layout_begin_block(&r->layout);
    for (const nt_thread_group *group = summary->groups; group < summary->groups + shown; group++) {
        add_group_title(r, group);
        lines += 1 + add_stack(r, group->stack, must_fit && lines >= STACK_LINES);
    }
}

void nt_report_text(nt_buf *out, const nt_analysis *analysis, nt_summary *summary,
                    const nt_report_style *style)
{
    report r = {{out, style}, analysis, summary, analysis->frames.items};

    add_title(&r);
    add_notes(&r);
    if (analysis->samples.count) {
        add_running(&r);
        add_waiting(&r);
    }
    add_gc(&r);
    add_exceptions(&r);
    add_locks(&r);
    add_allocations(&r);
    add_counters(&r);
    add_marks(&r);
    add_threads(&r);
    free(r.rows);
    nt_strings_free(&r.texts);
}
