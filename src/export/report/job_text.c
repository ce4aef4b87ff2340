/* The start of a job's text or Markdown report: its diagnoses and the tree of its processes. */
#include "ntrace/export/job_report.h"

#include <inttypes.h>

#include "ntrace/export/describe.h"

#include "diagnoses.h"
#include "text_report.h"

/* What fits a screen. */
enum {
    PROCESS_ROWS = 16,
    DEEPEST_INDENT = 10
};

static uint64_t lifetime(const nt_job_process *process)
{
    return (process->end_time - process->start_time) * NT_MILLISECOND;
}

static bool has_failed(const nt_job_process *process)
{
    return process->ending == NT_ENDING_SIGNAL ||
           (process->ending == NT_ENDING_EXITED && process->code) ||
           process->flags & NT_PROCESS_WAS_IN_HANG;
}

/* Those that failed come first, then the traced ones, and then the longest. */
static int by_interest(const void *a, const void *b)
{
    const nt_job_member *first = *(const nt_job_member *const *)a;
    const nt_job_member *second = *(const nt_job_member *const *)b;
    int order = NT_COMPARE(has_failed(&second->facts), has_failed(&first->facts));

    if (!order)
        order = NT_COMPARE(second->trace_count > 0, first->trace_count > 0);
    if (!order)
        order = NT_COMPARE(lifetime(&second->facts), lifetime(&first->facts));
    return order ? order : NT_COMPARE(first, second);
}

/* A process is shown with its ancestors. Returns how many were not shown before. */
static size_t show(const nt_traced_job *job, const nt_job_member *member, bool *is_shown)
{
    size_t added = 0;

    for (size_t at = (size_t)(member - job->members); at != NT_NO_MEMBER && !is_shown[at];
         at = job->members[at].parent) {
        is_shown[at] = true;
        added++;
    }
    return added;
}

/* Marks about `most` of the wanted members in `is_shown`, and returns how many it marked. */
static size_t choose_rows(const nt_job_report *report, size_t most, bool *is_shown)
{
    const nt_traced_job *job = &report->job;
    const nt_job_member **ranked = nt_alloc(job->member_count, sizeof(const nt_job_member *));
    size_t count = 0, shown = show(job, report->chosen, is_shown);

    for (size_t i = 0; i < job->member_count; i++)
        if (report->is_wanted[i])
            ranked[count++] = &job->members[i];
    qsort(ranked, count, sizeof(const nt_job_member *), by_interest);
    for (size_t i = 0; i < count && shown < most; i++)
        shown += show(job, ranked[i], is_shown);
    free(ranked);
    return shown;
}

static void add_member(nt_text_report *r, const nt_job_report *report, const nt_job_member *member)
{
    const nt_job_process *facts = &member->facts;
    const char *ending = nt_text_keep(r, nt_describe_member_ending(member));
    nt_label unknown = {"-"};
    nt_buf name = {0};

    /* Markdown would not keep spaces. */
    for (size_t i = 0; i < NT_MIN(member->depth, DEEPEST_INDENT); i++)
        nt_buf_puts(&name, r->layout.style->markdown ? ". " : "  ");
    nt_buf_printf(&name, "%s %" PRIu32, facts->name, facts->pid);
    nt_text_add_row(
        r, (nt_table_row){
               {nt_show_duration((facts->start_time - report->job.start_time) * NT_MILLISECOND),
                nt_show_duration(lifetime(facts)),
                facts->cpu || !member->is_from_header ? nt_show_duration(facts->cpu) : unknown,
                facts->peak_memory ? nt_show_size(facts->peak_memory) : unknown},
               nt_text_keep(r, nt_buf_detach(&name)),
               nt_text_keep(
                   r, nt_format("%s%s%s", ending, *facts->command ? ": " : "", facts->command)),
               member == report->chosen});
}

static void add_processes(nt_text_report *r, const nt_job_report *report)
{
    const nt_traced_job *job = &report->job;
    const nt_report_style *style = r->layout.style;
    bool *is_shown = nt_alloc(job->member_count, sizeof(*is_shown));
    bool *could_be_shown = nt_alloc(job->member_count, sizeof(*could_be_shown));
    size_t most = nt_text_limit(r, SIZE_MAX, style->verbose ? SIZE_MAX : PROCESS_ROWS);
    size_t shown = choose_rows(report, most, is_shown);
    size_t all = choose_rows(report, SIZE_MAX, could_be_shown);

    nt_layout_heading(&r->layout, "Processes", "each below its parent%s",
                      nt_show_cut(shown, all).text);
    for (size_t i = 0; i < job->member_count; i++)
        if (is_shown[i])
            add_member(r, report, &job->members[i]);
    nt_text_end_table(
        r, 4, (const char *[]){"Start", "Time", "CPU", "Memory", "Process", "Ending and command"});
    free(is_shown);
    free(could_be_shown);
}

static void add_title(nt_text_report *r, const nt_traced_job *job)
{
    uint64_t cpu = 0;
    nt_buf facts = {0};

    for (size_t i = 0; i < job->member_count; i++)
        cpu += job->members[i].facts.cpu;
    nt_buf_printf(&facts, "%s, %s trace%s",
                  nt_show_duration((job->end_time - job->start_time) * NT_MILLISECOND).text,
                  nt_show_count(job->series.count).text, nt_plural(job->series.count));
    if (cpu)
        nt_buf_printf(&facts, ", %s of CPU", nt_show_duration(cpu).text);
    nt_layout_title(&r->layout, "Job",
                    nt_text_keep(r, nt_format("%s process%s", nt_show_count(job->member_count).text,
                                              job->member_count == 1 ? "" : "es")),
                    NT_PLAIN, facts.data);
    nt_buf_free(&facts);
    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed)
            nt_layout_prose(&r->layout, NT_YELLOW, "Left out: %s.", job->traces[i].error.text);
}

void nt_job_report_text(nt_buf *out, const nt_job_report *report, const nt_report_style *style)
{
    nt_text_report r = {{out, style}};

    add_title(&r, &report->job);
    nt_report_diagnoses(&r.layout, &report->diagnoses);
    add_processes(&r, report);
    nt_layout_remark(&r.layout, nt_text_keep(&r, nt_describe_choice(report->chosen)));
    nt_buf_putc(out, '\n');
    nt_text_report_free(&r);
}
