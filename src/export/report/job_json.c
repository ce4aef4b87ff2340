/* The keys of `report --json` that are about the job. They are a promise, as the others are. */
#include "ntrace/export/job_report.h"

#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"

#include "diagnoses.h"

static void add_count_if(cJSON *object, const char *key, bool is_known, uint64_t count)
{
    nt_json_set(object, key, is_known ? cJSON_CreateNumber((double)count) : cJSON_CreateNull());
}

static void add_ending(cJSON *row, const nt_job_member *member)
{
    const nt_job_process *facts = &member->facts;
    char *text = nt_describe_member_ending(member);

    nt_json_set_text(row, "ending", text);
    free(text);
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

void nt_add_job_json(cJSON *json, const nt_traced_job *job, const nt_job_member *chosen)
{
    cJSON *processes = cJSON_AddArrayToObject(json, "processes");
    nt_strings unreadable = {0};

    for (size_t i = 0; i < job->member_count; i++) {
        cJSON *row = new_member(job, &job->members[i]);

        cJSON_AddBoolToObject(row, "in_detail", &job->members[i] == chosen);
        cJSON_AddItemToArray(processes, row);
    }
    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed)
            nt_strings_add(&unreadable, job->traces[i].error.text);
    nt_json_set_strings(json, "unreadable", &unreadable);
    nt_strings_free(&unreadable);
}

void nt_add_job_report_json(cJSON *json, const nt_job_report *report)
{
    nt_add_job_json(json, &report->job, report->chosen);
    nt_json_set(json, "diagnoses", nt_diagnoses_json(&report->diagnoses));
}

void nt_add_processes_json(cJSON *json, const nt_analysis *analysis)
{
    nt_traced_job alone = nt_job_of_trace(analysis);
    const nt_job_member *own = alone.members;

    while (!own->trace_count)
        own++;
    nt_add_job_json(json, &alone, own);
    nt_traced_job_free(&alone);
}
