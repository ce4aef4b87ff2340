/* The text report's first sections: where the CPU time went, and where the threads waited. */
#include "sections.h"

#include <string.h>

#include "ntrace/export/describe.h"

/* What fits a screen. */
enum {
    RUNNING_ROWS = 7,
    IDLE_CPU_ROWS = 3, /* for a program that mostly waited */
    WAITING_ROWS = 3,
    LINE_METHODS = 4,
    THREAD_NAMES = 4
};

/* Shares of fewer samples would claim more than is known. Also in page/dom.js. */
enum {
    FEW_SAMPLES = 100
};

#define RUNNING_BAR "33"
#define WAITING_BAR "2"

/* What a table's figures are parts of. */
typedef struct {
    nt_metric metric;
    uint64_t weight;
    bool is_few; /* it comes from so few samples that the figures are not given as shares */
} whole;

static nt_label show_part(uint64_t part, whole of)
{
    if (!of.is_few)
        return nt_show_percent(part, of.weight);
    return of.metric == NT_METRIC_SAMPLES ? nt_show_count(part) : nt_show_duration(part);
}

static const nt_function *function_at(const nt_text_report *r, uint32_t number)
{
    return &r->profile->frames.functions[number];
}

/* Names the caller of a framework's method if there is one main one, and otherwise the module. */
static const char *origin_of(nt_text_report *r, const nt_place *self)
{
    const nt_function *function = function_at(r, self->frame);
    bool shows_module = r->layout.style->verbose || function->origin == NT_ORIGIN_PACKAGE;

    if (self->label == self->frame || 2 * self->labelled <= self->weight)
        return shows_module || !nt_is_managed(function) ? NULL : function->module;
    return nt_strings_format(&r->texts, "%sfrom %s", self->labelled < self->weight ? "mostly " : "",
                             nt_text_name(r, self->label));
}

/* Ranks the methods by their own running time, and returns how many have any. */
static size_t rank_running(nt_summary *summary)
{
    size_t count = 0;

    nt_summary_rank(summary, NT_BY_RUNNING_SELF);
    while (count < summary->ranked_count && summary->ranked[count]->running_self)
        count++;
    return count;
}

static void add_running_table(nt_text_report *r, const nt_summary *summary, size_t shown, whole of)
{
    for (size_t i = 0; i < shown; i++) {
        const nt_function_sums *method = summary->ranked[i];

        nt_text_add_row(
            r, (nt_table_row){
                   {show_part(method->running_self, of), show_part(method->running_total, of)},
                   nt_text_method(r, method->function),
                   origin_of(r, nt_place_at(&summary->callers, method->function)),
                   function_at(r, method->function)->origin == NT_ORIGIN_APPLICATION,
                   of.is_few ? NULL : RUNNING_BAR,
                   (double)method->running_self / (double)of.weight});
    }
    nt_text_end_table(r, 2, (const char *[]){"Self", "Total", "Method", "Caller or module"});
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const nt_table_row *)a)->name, ((const nt_table_row *)b)->name);
}

static void add_unranked_table(nt_text_report *r, const nt_summary *summary, size_t shown)
{
    for (size_t i = 0; i < shown; i++) {
        uint32_t method = summary->ranked[i]->function;

        nt_text_add_row(r, (nt_table_row){{{""}},
                                          nt_text_method(r, method),
                                          origin_of(r, nt_place_at(&summary->callers, method)),
                                          function_at(r, method)->origin == NT_ORIGIN_APPLICATION});
    }
    if (shown)
        qsort(r->rows, r->count, sizeof(*r->rows), compare_names);
    nt_text_end_table(r, 0, (const char *[]){"Method", "Caller or module"});
}

/* Threads of one name, such as the pool's workers, count together. */
static void add_cpu_threads(nt_text_report *r, uint64_t all)
{
    nt_event_sums names = {0};
    nt_buf text = {0};
    size_t shown;

    for (const nt_thread *t = r->profile->threads;
         t && t < r->profile->threads + r->profile->thread_count; t++)
        if (t->totals.all[NT_METRIC_CPU] && !nt_is_tracing_thread(t->name))
            nt_event_sums_add(&names, t->name ? t->name : "unnamed", 1,
                              t->totals.all[NT_METRIC_CPU]);
    nt_event_sums_sort(&names);
    shown = nt_text_limit(r, names.count, THREAD_NAMES);
    for (size_t i = 0; i < shown; i++) {
        const nt_event_sum *name = &names.items[i];

        nt_buf_printf(&text, "%s%s %s",
                      i ? ", " : "By thread: ", nt_show_percent(name->amount, all).text,
                      name->name);
        if (name->count > 1)
            nt_buf_printf(&text, " (%s threads)", nt_show_count(name->count).text);
    }
    nt_buf_puts(&text, shown < names.count ? ", ..." : "");
    if (shown)
        nt_layout_remark(&r->layout, text.data);
    nt_buf_free(&text);
    nt_event_sums_free(&names);
}

/* A package that no code of the application was seen to call counts as one. */
static const char *method_of(const nt_text_report *r, const nt_place *place)
{
    const nt_function *function = nt_function_of(&r->profile->frames, place->frame);

    if (function->origin == NT_ORIGIN_PACKAGE)
        return function->module;
    return function->origin > NT_ORIGIN_PACKAGE ? function->name : NULL;
}

/* The runtime's samples stop at safe points, so of theirs only the line of a call can be trusted.
 */
static nt_table_row line_row(nt_text_report *r, const nt_place *place, uint64_t method, whole of)
{
    const nt_frame *frame = &r->profile->frames.items[place->frame];
    const nt_function *function = function_at(r, frame->function);
    nt_table_row row = {{{""}, show_part(method, of)},
                        nt_text_method(r, frame->function),
                        nt_text_callee(r, place),
                        function->origin == NT_ORIGIN_APPLICATION};

    if (function->origin == NT_ORIGIN_PACKAGE) {
        row.name = function->module;
        row.aside = "with none of the application's code on the stack";
    } else if (function->origin == NT_ORIGIN_GENERATED) {
        row.aside = nt_strings_format(&r->texts, "%s%sgenerated, and its callees may be inlined",
                                      row.aside ? row.aside : "", row.aside ? "; " : "");
    } else if (frame->source.file && (row.aside || r->analysis->cpu.source == NT_CPU_SAMPLED)) {
        row.figures[0] = show_part(place->weight, of);
        row.name = nt_text_place(r, place->frame);
    }
    return row;
}

/*
 * An estimate can give a quarter of all time to the wrong method, even counting each with what it
 * calls. So it vouches only for one that would still lead if the next had that much of its time.
 */
static size_t count_vouched(const nt_event_sums *methods, whole of)
{
    uint64_t next = methods->count > 1 ? methods->items[1].amount : 0;

    return methods->count && methods->items[0].amount - next > of.weight / 2;
}

/* Whether the user's methods may be hidden in the frame, for want of the JIT's notes. */
static bool may_hide_inlined(const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = frame == NT_NO_FRAME ? NULL : nt_function_of(frames, frame);

    if (!function || function->origin != NT_ORIGIN_GENERATED)
        return false;
    for (size_t i = 0; i < frames->function_count; i++)
        if (frames->functions[i].is_inlined)
            return strstr(function->brief, NT_INVOKER_OF);
    return true;
}

/* The methods that cost most, each by its hottest line and by any other that matters. */
static void add_hottest_lines(nt_text_report *r, const nt_summary *summary, whole of)
{
    const nt_frames *frames = &r->profile->frames;
    const nt_place_list *places = &summary->running.by_frame;
    uint64_t least = of.weight / (r->layout.style->rows ? 100 : 20);
    nt_event_sums methods = {0};
    bool is_estimate = of.metric == NT_METRIC_CPU && r->analysis->cpu.source == NT_CPU_ESTIMATE;
    bool is_news = is_estimate; /* it says more than the table of methods does */
    bool may_hide = false;
    size_t shown;

    for (size_t i = 0; i < places->count && !of.is_few; i++)
        if (method_of(r, &places->items[i]))
            nt_event_sums_add(&methods, method_of(r, &places->items[i]), 1,
                              places->items[i].weight);
    nt_event_sums_sort(&methods);
    shown =
        is_estimate ? count_vouched(&methods, of) : nt_text_limit(r, methods.count, LINE_METHODS);
    for (size_t m = 0; m < shown; m++) {
        const nt_event_sum *method = &methods.items[m];
        size_t first = r->count;

        for (size_t i = 0; i < places->count && 100 * method->amount >= of.weight; i++) {
            const char *name = method_of(r, &places->items[i]);
            nt_table_row row;

            if (r->count > first && places->items[i].weight < least)
                break;
            if (!name || strcmp(name, method->name) != 0)
                continue;
            row = line_row(r, &places->items[i], method->amount, of);
            if (r->count == first || *row.figures[0].text)
                nt_text_add_row(r, row);
            is_news |= row.aside || *row.figures[0].text;
            may_hide |= may_hide_inlined(frames, places->items[i].frame) ||
                        may_hide_inlined(frames, places->items[i].label);
        }
    }
    r->count = is_news ? r->count : 0;
    if (r->count)
        nt_layout_heading(&r->layout, "Hottest lines",
                          "with the packages and the framework that they call");
    nt_text_end_table(r, 2, (const char *[]){"Line", "Method", "Place", "Callee"});
    if (may_hide)
        nt_layout_remark(
            &r->layout,
            "To see inlined methods, start the process through `ntrace collect --`, or with "
            "DOTNET_RichDebugInfo=1 and DOTNET_TrackDynamicMethodDebugInfo=1.");
    nt_event_sums_free(&methods);
}

static void add_cpu(nt_text_report *r, nt_summary *summary)
{
    const nt_cpu_facts *cpu = &r->analysis->cpu;
    whole of = {NT_METRIC_CPU, r->profile->totals.all[NT_METRIC_CPU] - summary->tracing,
                cpu->samples < FEW_SAMPLES};
    uint64_t span = r->profile->window.to - r->profile->window.from;
    size_t methods = rank_running(summary);
    size_t shown = nt_text_limit(r, methods, of.weight < span / 10 ? IDLE_CPU_ROWS : RUNNING_ROWS);
    const char *in_kernel = "";

    add_hottest_lines(r, summary, of);
    if (cpu->kernel_time)
        in_kernel = nt_strings_format(&r->texts, ", %s of it in the kernel",
                                      nt_show_duration(cpu->kernel_time).text);
    nt_layout_heading(
        &r->layout, "CPU", "%s%s%s; %.2f cores on average%s", nt_show_duration(of.weight).text,
        cpu->source == NT_CPU_ESTIMATE ? ", placed by estimate, so in no order" : "", in_kernel,
        (double)of.weight / (double)NT_MAX(span, 1), nt_show_cut(shown, methods).text);
    if (cpu->source == NT_CPU_ESTIMATE)
        add_unranked_table(r, summary, shown);
    else
        add_running_table(r, summary, shown, of);
    add_cpu_threads(r, of.weight);
    nt_layout_remark(&r->layout, nt_strings_adopt(&r->texts, nt_describe_cpu_source(cpu)));
    if (summary->tracing)
        nt_layout_remark(
            &r->layout,
            nt_strings_format(
                &r->texts,
                "Left out: %s in the runtime's threads for tracing, such as its sampler.",
                nt_show_duration(summary->tracing).text));
}

/* This is so in a hang, where all that ran was the start-up. */
static bool hardly_ran(const nt_profile *profile)
{
    uint64_t running = profile->totals.running[NT_METRIC_SAMPLES], rounds = 0;

    for (size_t i = 0; i < profile->thread_count; i++)
        rounds = NT_MAX(rounds, profile->threads[i].totals.all[NT_METRIC_SAMPLES]);
    return running < FEW_SAMPLES && 10 * running <= rounds;
}

/* What the thread samples add up to: "11,995 samples", or "8.4s in 84 samples, one every 100ms". */
static const char *show_samples(nt_text_report *r, nt_metric metric)
{
    const nt_profile *profile = r->profile;
    uint64_t samples = profile->totals.all[NT_METRIC_SAMPLES];
    nt_buf text = {0};

    if (metric == NT_METRIC_WALL)
        nt_buf_printf(&text, "%s in ", nt_show_duration(profile->totals.all[metric]).text);
    nt_buf_printf(&text, "%s sample%s", nt_show_count(samples).text, nt_plural(samples));
    if (profile->interval)
        nt_buf_printf(&text, " taken every %s", nt_show_duration(profile->interval).text);
    return nt_strings_adopt(&r->texts, nt_buf_detach(&text));
}

static nt_label show_whole(const nt_text_report *r, whole part)
{
    return show_part(part.weight,
                     (whole){part.metric, r->profile->totals.all[part.metric], part.is_few});
}

static void add_running(nt_text_report *r, nt_summary *summary)
{
    const nt_totals *totals = &r->profile->totals;
    whole of = {summary->metric, totals->running[summary->metric],
                totals->running[NT_METRIC_SAMPLES] < FEW_SAMPLES};
    size_t threads = r->analysis->last_seen.seen_count, methods = rank_running(summary);
    size_t shown = nt_text_limit(r, methods, hardly_ran(r->profile) ? 0 : RUNNING_ROWS);

    add_hottest_lines(r, summary, of);
    nt_layout_heading(
        &r->layout, "Running", "%s of %s, on %s thread%s%s", show_whole(r, of).text,
        show_samples(r, of.metric), nt_show_count(threads).text, nt_plural(threads),
        methods && !shown
            ? nt_strings_format(&r->texts, " (too few to rank; -n %zu lists them)", methods)
            : nt_show_cut(shown, methods).text);
    add_running_table(r, summary, shown, of);
    if (shown)
        nt_layout_remark(
            &r->layout,
            "These are the runtime's samples, which favour safe points and leave out native work.");
}

static void add_waiting(nt_text_report *r, nt_summary *summary)
{
    const nt_totals *totals = &r->profile->totals;
    uint64_t samples = totals->all[NT_METRIC_SAMPLES] - totals->running[NT_METRIC_SAMPLES];
    whole of = {summary->metric, totals->all[summary->metric] - totals->running[summary->metric],
                samples < FEW_SAMPLES};
    size_t listed =
        nt_wait_count(summary, r->layout.style->verbose || (!summary->waiting.by_frame.count &&
                                                            !r->profile->frames.is_service));
    size_t shown = nt_text_limit(r, listed, WAITING_ROWS);
    bool counts = of.metric == NT_METRIC_SAMPLES;

    if (!of.weight)
        return;
    nt_layout_heading(&r->layout, "Waiting or in native code", "%s of %s%s", show_whole(r, of).text,
                      counts ? "the samples" : show_samples(r, of.metric),
                      nt_show_cut(shown, listed).text);
    for (size_t i = 0; i < shown; i++) {
        const nt_place *wait = nt_wait_in(summary, i);

        nt_text_add_row(r, (nt_table_row){{show_part(wait->weight, of)},
                                          nt_text_place(r, wait->frame),
                                          nt_text_callee(r, wait),
                                          nt_is_application(&r->profile->frames, wait->frame),
                                          of.is_few ? NULL : WAITING_BAR,
                                          (double)wait->weight / (double)of.weight});
    }
    nt_text_end_table(r, 1,
                      (const char *[]){!of.is_few ? "Share"
                                       : counts   ? "Samples"
                                                  : "Time",
                                       "Place", "Callee"});
    if (listed < nt_wait_count(summary, true))
        nt_layout_remark(&r->layout, "-v adds the waits of idle threads.");
}

/* CPU time says all that Running does, and more truly, so it takes its place. */
void nt_report_methods(nt_text_report *r, nt_report *source)
{
    const nt_totals *totals = &r->profile->totals;
    nt_summary *samples = &source->summaries[source->metric];

    if (source->metric > NT_METRIC_CPU)
        return;
    if (totals->all[NT_METRIC_CPU])
        add_cpu(r, &source->summaries[NT_METRIC_CPU]);
    if (source->metric == NT_METRIC_CPU || !totals->all[NT_METRIC_SAMPLES])
        return;
    if (!totals->all[NT_METRIC_CPU])
        add_running(r, samples);
    add_waiting(r, samples);
}
