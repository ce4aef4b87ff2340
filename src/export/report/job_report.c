/* Reads a job, chooses the process that its report is mostly about, and lists its processes. */
#include "ntrace/export/report.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"
#include "ntrace/profile/clock_time.h"
#include "sections.h"

enum {
    NAMES_SHOWN = 8
};

static bool has_id(const nt_job_process *process, const char *pattern)
{
    char *id = nt_format("%" PRIu32, process->pid);
    bool matches = strcmp(id, pattern) == 0;

    free(id);
    return matches;
}

static bool has_name(const nt_job_process *process, const char *pattern)
{
    return nt_glob_within(pattern, process->name);
}

static bool has_command(const nt_job_process *process, const char *pattern)
{
    return nt_glob_within(pattern, process->command);
}

/*
 * A project's name is also on the command line of each tool that builds it. So the first of these
 * ways to match that finds a traced process is the one that counts.
 */
static void find_wanted(nt_job_report *report, const char *pattern)
{
    static bool (*const ways[])(const nt_job_process *, const char *) = {has_id, has_name,
                                                                         has_command};
    const nt_traced_job *job = &report->job;
    bool found = false;

    for (size_t way = 0; way < NT_COUNT(ways) && !found; way++) {
        for (size_t i = 0; i < job->member_count; i++) {
            report->is_wanted[i] = !pattern || ways[way](&job->members[i].facts, pattern);
            found |= report->is_wanted[i] && job->members[i].trace_count;
        }
    }
}

static bool covers(const nt_analysis *trace, const char *time)
{
    int64_t start = trace->profile.start_time, moment;
    int64_t end = nt_moment_after(start, trace->duration);

    return nt_parse_clock_time(time, start, end, &moment) && moment >= start && moment <= end;
}

/* Of a service that was restarted, a time of day means the run that was there at that time. */
static void want_those_at(nt_job_report *report, const char *time)
{
    const nt_traced_job *job = &report->job;
    bool *is_there = nt_alloc(job->member_count + 1, sizeof(*is_there)), found = false;

    for (size_t i = 0; i < job->member_count; i++) {
        const nt_analysis *trace = nt_last_trace(&job->members[i]);

        is_there[i] = report->is_wanted[i] && trace && covers(trace, time);
        found |= is_there[i];
    }
    if (found)
        memcpy(report->is_wanted, is_there, job->member_count * sizeof(*is_there));
    free(is_there);
}

/* The SDK's own processes are seldom what a job is about. */
static bool is_of_more_interest(const nt_job_member *member, const nt_job_member *than)
{
    bool is_sdk = member->facts.flags & NT_PROCESS_IS_SDK;

    if (is_sdk != (bool)(than->facts.flags & NT_PROCESS_IS_SDK))
        return !is_sdk;
    if (member->facts.cpu != than->facts.cpu)
        return member->facts.cpu > than->facts.cpu;
    return nt_last_trace(member)->profile.totals.running[NT_METRIC_SAMPLES] >
           nt_last_trace(than)->profile.totals.running[NT_METRIC_SAMPLES];
}

static const nt_job_member *choose_member(const nt_job_report *report)
{
    const nt_job_member *best = NULL;

    for (size_t i = 0; i < report->diagnoses.count; i++) {
        const nt_analysis *guilty = report->diagnoses.items[i].analysis;

        for (size_t at = 0; guilty && at < report->job.member_count; at++)
            if (report->is_wanted[at] && nt_last_trace(&report->job.members[at]) == guilty)
                return &report->job.members[at];
    }
    for (size_t i = 0; i < report->job.member_count; i++) {
        const nt_job_member *member = &report->job.members[i];

        if (report->is_wanted[i] && member->trace_count &&
            (!best || is_of_more_interest(member, best)))
            best = member;
    }
    return best;
}

static int fail_to_match(const nt_traced_job *job, const char *pattern, nt_error *error)
{
    nt_buf known = {0};
    size_t count = 0;

    for (const nt_job_member *m = job->members; m && m < job->members + job->member_count; m++)
        if ((m->trace_count || job->has_shared_file) && count++ < NAMES_SHOWN)
            nt_buf_printf(&known, "%s%.60s (%" PRIu32 ")", known.length ? ", " : "", m->facts.name,
                          m->facts.pid);
    nt_fail(error, NT_E_USAGE, "--process: no traced process matches '%s'; the traces are of %s%s",
            pattern, nt_buf_text(&known), count > NAMES_SHOWN ? " and more" : "");
    nt_buf_free(&known);
    return -1;
}

int nt_job_report_read(nt_job_report *report, const nt_strings *paths, const char *pattern,
                       const char *from, nt_error *error)
{
    *report = (nt_job_report){nt_read_job(paths, pattern)};
    report->is_wanted = nt_alloc(report->job.member_count + 1, sizeof(*report->is_wanted));
    if (!report->job.member_count) {
        *error = report->job.traces[0].error;
        return -1;
    }
    report->diagnoses = nt_diagnose(&report->job);
    find_wanted(report, pattern);
    if (from)
        want_those_at(report, from);
    report->chosen = choose_member(report);
    return report->chosen ? 0 : fail_to_match(&report->job, pattern, error);
}

nt_job_report nt_job_report_of_trace(const nt_analysis *analysis)
{
    nt_job_report report = {nt_job_of_trace(analysis)};

    report.diagnoses = nt_diagnose(&report.job);
    for (report.chosen = report.job.members; !report.chosen->trace_count;)
        report.chosen++;
    return report;
}

void nt_job_report_free(nt_job_report *report)
{
    nt_diagnoses_free(&report->diagnoses);
    nt_traced_job_free(&report->job);
    free(report->is_wanted);
}

/* The start of a job's text or Markdown report: its diagnoses and the tree of its processes. */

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
    const char *ending = nt_strings_adopt(&r->texts, nt_describe_member_ending(member));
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
               nt_strings_adopt(&r->texts, nt_buf_detach(&name)),
               nt_strings_format(&r->texts, "%s%s%s", ending, *facts->command ? ": " : "",
                                 facts->command),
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
                    nt_strings_format(&r->texts, "%s process%s",
                                      nt_show_count(job->member_count).text,
                                      job->member_count == 1 ? "" : "es"),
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
    nt_layout_remark(&r.layout, nt_strings_adopt(&r.texts, nt_describe_choice(report->chosen)));
    nt_buf_putc(out, '\n');
    nt_text_report_free(&r);
}

/* The keys of `report --json` that are about the job. They are a promise, as the others are. */

static void add_count_if(cJSON *object, const char *key, bool is_known, uint64_t count)
{
    nt_json_set(object, key, is_known ? cJSON_CreateNumber((double)count) : cJSON_CreateNull());
}

static void add_ending(cJSON *row, const nt_job_member *member)
{
    const nt_job_process *facts = &member->facts;

    nt_json_adopt_text(row, "ending", nt_describe_member_ending(member));
    nt_json_set(row, "running",
                member->is_from_header ? cJSON_CreateNull() : cJSON_CreateBool(!facts->ending));
    add_count_if(row, "exit_code", facts->ending == NT_ENDING_EXITED, facts->code);
    add_count_if(row, "signal", facts->ending == NT_ENDING_SIGNAL, facts->code);
    nt_json_set(row, "oom_killed",
                facts->flags & (NT_PROCESS_HAS_OOM_COUNT | NT_PROCESS_WAS_OOM_KILLED)
                    ? cJSON_CreateBool((facts->flags & NT_PROCESS_WAS_OOM_KILLED) != 0)
                    : cJSON_CreateNull());
}

static void add_paths(nt_strings *paths, const nt_analysis *trace)
{
    for (size_t i = 0; trace->series && i + 1 < trace->series->count; i++)
        nt_strings_add(paths, trace->series->items[i]);
    nt_strings_add(paths, trace->path);
}

static cJSON *new_member(const nt_traced_job *job, const nt_job_member *member)
{
    const nt_job_process *facts = &member->facts;
    cJSON *row = cJSON_CreateObject();
    nt_strings paths = {0};

    nt_json_set_count(row, "pid", facts->pid);
    add_count_if(row, "parent_pid", facts->parent != 0, facts->parent);
    nt_json_set_count(row, "depth", member->depth);
    nt_json_set_text(row, "name", facts->name);
    nt_json_set_text(row, "command", *facts->command ? facts->command : NULL);
    cJSON_AddBoolToObject(row, "dotnet", (facts->flags & NT_PROCESS_IS_DOTNET) != 0);
    cJSON_AddNumberToObject(row, "start_s", (double)(facts->start_time - job->start_time) / 1e3);
    cJSON_AddNumberToObject(row, "duration_s", (double)(facts->end_time - facts->start_time) / 1e3);
    nt_json_set(row, "cpu_s",
                facts->cpu || !member->is_from_header ? cJSON_CreateNumber((double)facts->cpu / 1e9)
                                                      : cJSON_CreateNull());
    add_count_if(row, "peak_memory_bytes", facts->peak_memory != 0, facts->peak_memory);
    add_ending(row, member);
    for (size_t i = 0; i < member->trace_count; i++)
        add_paths(&paths, member->traces[i]);
    nt_json_set_strings(row, "traces", &paths);
    nt_strings_free(&paths);
    return row;
}

void nt_add_job_json(cJSON *json, const nt_job_report *report)
{
    const nt_traced_job *job = &report->job;
    cJSON *processes = cJSON_AddArrayToObject(json, "processes");
    nt_strings unreadable = {0};

    for (size_t i = 0; i < job->member_count; i++) {
        cJSON *row = new_member(job, &job->members[i]);

        cJSON_AddBoolToObject(row, "in_detail", &job->members[i] == report->chosen);
        cJSON_AddItemToArray(processes, row);
    }
    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed)
            nt_strings_add(&unreadable, job->traces[i].error.text);
    nt_json_set_strings(json, "unreadable", &unreadable);
    nt_strings_free(&unreadable);
}
