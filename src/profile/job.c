#include "ntrace/profile/job.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/parallel.h"

/* A process's start is known only to a clock tick, and the clocks that tell it differ a little. */
#define SLACK_MS 1000

/* Each process of a shared file costs a pass over all of it. */
#define MOST_OF_SHARED_FILE 16

static bool drop_batch(void *context, nt_profile *profile, const nt_batch *batch)
{
    (void)context;
    (void)profile;
    (void)batch;
    return true;
}

static void read_trace(void *traces, size_t index)
{
    nt_job_trace *trace = (nt_job_trace *)traces + index;
    nt_batch_consumer totals = {nt_metric_bit(NT_METRIC_WALL) | nt_metric_bit(NT_METRIC_CPU),
                                NT_DETAIL_TOTALS, drop_batch};
    nt_query query = nt_query_of((nt_query){.pid = trace->pid}, trace->files);

    trace->failed = nt_analyse(&trace->analysis, &query, &totals, &trace->error);
    if (!trace->failed && !trace->analysis.reading.tally.header.version)
        trace->failed =
            nt_fail(&trace->error, NT_E_DAMAGED, "%s ends within its header", query.path);
}

static uint64_t start_of(const nt_analysis *trace)
{
    return (uint64_t)NT_MAX(trace->profile.start_time, 0);
}

static uint64_t end_of(const nt_analysis *trace)
{
    return start_of(trace) + trace->duration / NT_MILLISECOND;
}

static int by_end(const void *a, const void *b)
{
    const nt_analysis *first = *(const nt_analysis *const *)a;
    const nt_analysis *second = *(const nt_analysis *const *)b;
    int order = NT_COMPARE(end_of(first), end_of(second));

    return order ? order : strcmp(first->path, second->path);
}

/* Makes a member of each process that the traces tell of, or `all` does, which it frees. */
static void add_logged(nt_traced_job *job, const nt_analysis **traces, size_t count,
                       nt_process_log all)
{
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < traces[i]->processes.count; at++)
            nt_process_log_add(&all, &traces[i]->processes.items[at]);
    job->members = nt_alloc(all.count + count + 1, sizeof(*job->members));
    for (; job->member_count < all.count; job->member_count++) {
        nt_job_process *facts = &all.items[job->member_count];

        facts->flags &= ~(uint32_t)NT_PROCESS_IS_TRACED_HERE;
        job->members[job->member_count].facts = *facts;
    }
    all.count = 0; /* The members have the texts now. */
    nt_process_log_free(&all);
}

static bool is_trace_of(const nt_analysis *trace, const nt_job_process *own,
                        const nt_job_member *member)
{
    const nt_process *process = trace->profile.processes;
    const nt_job_process *facts = &member->facts;

    if (own)
        return facts->pid == own->pid && facts->start_time == own->start_time;
    if (facts->pid != process->pid)
        return false;
    /* Of rotated files, only the last may have the command line. */
    if (member->is_from_header)
        return !*facts->command || !process->command ||
               strcmp(facts->command, process->command) == 0;
    return start_of(trace) + SLACK_MS >= facts->start_time &&
           (!facts->ending || start_of(trace) <= facts->end_time + SLACK_MS);
}

static void replace_text(char **text, const char *with)
{
    free(*text);
    *text = nt_strdup(with);
}

static void add_trace(nt_traced_job *job, const nt_analysis *trace)
{
    const nt_job_process *own = nt_process_log_own(&trace->processes);
    const nt_process *process = trace->profile.processes;
    nt_job_member *member = job->members, *end = member + job->member_count;
    nt_job_process *facts;

    while (member < end && !is_trace_of(trace, own, member))
        member++;
    facts = &member->facts;
    if (member == end) {
        job->member_count++;
        member->is_from_header = true;
        *facts = (nt_job_process){process->pid, .start_time = start_of(trace),
                                  .name = nt_strdup(process->name), .command = nt_strdup("")};
    }
    NT_APPEND(member->traces, member->trace_count, member->trace_capacity, trace);
    facts->flags |= NT_PROCESS_IS_DOTNET;
    if (!*facts->command && process->command)
        replace_text(&facts->command, process->command);
    if (member->is_from_header) {
        facts->start_time = NT_MIN(facts->start_time, start_of(trace));
        facts->cpu += NT_MAX(trace->cpu.clock_time, trace->profile.totals.all[NT_METRIC_CPU]);
    }
    if (!facts->ending)
        facts->end_time = NT_MAX(facts->end_time, end_of(trace));
}

/* The system's name for every .NET program is the host's, so its command line tells more. */
static void name_member(nt_job_member *member)
{
    nt_job_process *facts = &member->facts;
    bool use_command = facts->flags & NT_PROCESS_IS_DOTNET || !*facts->name;
    char *name = use_command ? nt_name_of_command(facts->command) : NULL;

    if (name)
        replace_text(&facts->name, name);
    free(name);
}

static int by_start(const void *a, const void *b)
{
    const nt_job_process *first = &((const nt_job_member *)a)->facts;
    const nt_job_process *second = &((const nt_job_member *)b)->facts;
    int order = NT_COMPARE(first->start_time, second->start_time);

    if (!order)
        order = NT_COMPARE(first->pid, second->pid);
    return order ? order : strcmp(first->command, second->command);
}

/*
 * The members must be in the order of their starts. Ids are reused, so a parent is the last process
 * of its id to start before the child. Within one clock tick it may also sort after the child.
 */
static void find_parents(nt_job_member *members, size_t count)
{
    nt_map latest = {0}; /* by id: the index + 1 */

    for (size_t i = 0, known = 0; i < count; i++) {
        uint64_t number;

        for (; known < count && members[known].facts.start_time <= members[i].facts.start_time;
             known++)
            *nt_map_at(&latest, members[known].facts.pid) = known + 1;
        number = members[i].facts.parent ? nt_map_get(&latest, members[i].facts.parent) : 0;
        members[i].parent = number ? (size_t)number - 1 : NT_NO_MEMBER;
    }
    nt_map_free(&latest);
}

/* How the members hang together, by index. Each link is an index + 1, or 0. */
typedef struct {
    size_t first_child, next_sibling;
    size_t place; /* in the tree's order, + 1; 0 until it has one */
} links;

/* Appends `root` and its descendants to `ordered`. It does not recurse, since a file sets the
 * depth. */
static void place_tree(const nt_job_member *members, links *all, size_t root,
                       nt_job_member *ordered, size_t *placed)
{
    for (size_t at = root;;) {
        size_t child;

        if (!all[at].place) {
            nt_job_member *member = &ordered[*placed];

            *member = members[at];
            member->parent = at == root ? NT_NO_MEMBER : all[member->parent].place - 1;
            member->depth = at == root ? 0 : ordered[member->parent].depth + 1;
            all[at].place = ++*placed;
        }
        child = all[at].first_child;
        if (child) {
            all[at].first_child = all[child - 1].next_sibling;
            at = child - 1 == root ? at : child - 1;
        } else if (at == root) {
            return;
        } else {
            at = members[at].parent;
        }
    }
}

static void order_as_tree(nt_traced_job *job)
{
    size_t count = job->member_count, placed = 0;
    nt_job_member *members = job->members, *ordered = nt_alloc(count + 1, sizeof(*ordered));
    links *all = nt_alloc(count + 1, sizeof(*all));

    NT_SORT(members, count, by_start);
    find_parents(members, count);
    for (size_t i = count; i--;) {
        if (members[i].parent == NT_NO_MEMBER)
            continue;
        all[i].next_sibling = all[members[i].parent].first_child;
        all[members[i].parent].first_child = i + 1;
    }
    for (size_t i = 0; i < count; i++)
        if (members[i].parent == NT_NO_MEMBER)
            place_tree(members, all, i, ordered, &placed);
    /* A damaged file may make processes each other's parents. */
    for (size_t i = 0; i < count; i++)
        if (!all[i].place)
            place_tree(members, all, i, ordered, &placed);
    job->members = ordered;
    free(members);
    free(all);
}

static void find_members(nt_traced_job *job, const nt_analysis **traces, size_t count,
                         nt_process_log known)
{
    qsort(traces, count, sizeof(const nt_analysis *), by_end);
    add_logged(job, traces, count, known);
    for (size_t i = 0; i < count; i++)
        add_trace(job, traces[i]);
    for (size_t i = 0; i < job->member_count; i++) {
        nt_job_process *facts = &job->members[i].facts;

        name_member(&job->members[i]);
        facts->end_time = NT_MAX(facts->end_time, facts->start_time);
        job->start_time = i ? NT_MIN(job->start_time, facts->start_time) : facts->start_time;
        job->end_time = NT_MAX(job->end_time, facts->end_time);
    }
    order_as_tree(job);
}

static void plan_trace(nt_traced_job *job, const nt_strings *files, uint32_t pid)
{
    NT_APPEND(job->traces, job->trace_count, job->trace_capacity, (nt_job_trace){files, pid});
}

static int busiest_first(const void *a, const void *b)
{
    const nt_job_process *first = a, *second = b;
    int order =
        NT_COMPARE(second->flags & NT_PROCESS_IS_DOTNET, first->flags & NT_PROCESS_IS_DOTNET);

    if (!order)
        order = NT_COMPARE(second->cpu, first->cpu);
    return order ? order : NT_COMPARE(first->pid, second->pid);
}

static bool fits(const nt_job_process *process, const char *pattern)
{
    return !pattern || strtoul(pattern, NULL, 10) == process->pid ||
           nt_glob_within(pattern, process->name);
}

/* Reads the file once for its processes, which it adds to `known`. */
static void plan_shared_file(nt_traced_job *job, const nt_strings *files, const char *pattern,
                             nt_process_log *known)
{
    nt_query query = nt_query_of((nt_query){0}, files);
    size_t planned = 0;
    nt_process_log *log;
    nt_analysis survey;
    nt_error ignored; /* the next reading fails too */

    nt_analyse(&survey, &query, &(nt_batch_consumer){.lines = NT_LINES_NOWHERE}, &ignored);
    job->has_shared_file = true;
    log = &survey.processes;
    NT_SORT(log->items, log->count, busiest_first);
    for (size_t i = 0; i < log->count; i++) {
        const nt_job_process *process = &log->items[i];
        bool is_idle = !process->cpu && !(process->flags & NT_PROCESS_IS_DOTNET);

        nt_process_log_add(known, process);
        if (!fits(process, pattern) || (is_idle && planned))
            continue;
        if (planned++ < MOST_OF_SHARED_FILE)
            plan_trace(job, files, process->pid);
        else
            job->unread_processes++;
    }
    if (!planned)
        plan_trace(job, files, log->count ? log->items->pid : 0);
    nt_analysis_free(&survey);
}

nt_traced_job nt_read_job(const nt_strings *paths, const char *pattern)
{
    nt_traced_job job = {.series = nt_find_series(paths)};
    nt_process_log known = {0};
    const nt_analysis **readable;
    size_t count = 0;

    for (size_t i = 0; i < job.series.count; i++) {
        const nt_strings *files = &job.series.items[i];

        if (nt_read_header(files->items[0]).is_shared)
            plan_shared_file(&job, files, pattern, &known);
        else
            plan_trace(&job, files, 0);
    }
    nt_in_parallel(job.trace_count, read_trace, job.traces);
    readable = nt_alloc(job.trace_count + 1, sizeof(const nt_analysis *));
    for (size_t i = 0; i < job.trace_count; i++)
        if (!job.traces[i].failed)
            readable[count++] = &job.traces[i].analysis;
    find_members(&job, readable, count, known);
    free(readable);
    return job;
}

nt_traced_job nt_job_of_trace(const nt_analysis *analysis)
{
    nt_traced_job job = {0};

    find_members(&job, &analysis, 1, (nt_process_log){0});
    return job;
}

void nt_traced_job_free(nt_traced_job *job)
{
    for (size_t i = 0; i < job->member_count; i++) {
        nt_job_process_free(&job->members[i].facts);
        free(job->members[i].traces);
    }
    for (size_t i = 0; i < job->trace_count; i++)
        nt_analysis_free(&job->traces[i].analysis);
    free(job->members);
    free(job->traces);
    nt_series_list_free(&job->series);
}
