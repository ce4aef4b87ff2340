/* Reads a job, and chooses the process that its report is mostly about. */
#include "ntrace/export/job_report.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/profile/clock_time.h"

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

void nt_job_report_free(nt_job_report *report)
{
    nt_diagnoses_free(&report->diagnoses);
    nt_traced_job_free(&report->job);
    free(report->is_wanted);
}
