#include "summary.h"

#include <string.h>

#include "files/output_names.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/date.h"
#include "ntrace/os/file.h"
#include "ntrace/record/stored_summary.h"

enum {
    SCHEMA = 1
};

static cJSON *trace_json(const nt_trace_result *result)
{
    cJSON *trace = cJSON_CreateObject();

    nt_json_set_text(trace, "path", result->path);
    nt_json_set_count(trace, "pid", result->pid);
    nt_json_set_text(trace, "command", result->command);
    nt_json_set_text(trace, "status", nt_trace_result_status(result));
    if (result->tally.header.start_time > 0)
        nt_json_set_count(trace, "start_ms", (uint64_t)result->tally.header.start_time);
    nt_json_set_count(trace, "bytes", result->tally.bytes);
    nt_json_set_count(trace, "events", result->tally.events);
    nt_json_set_count(trace, "events_lost", result->tally.lost);
    if (result->reason && (result->is_lost || result->status != NT_COMPLETE))
        nt_json_set_text(trace, "reason", result->reason);
    if (result->error)
        nt_json_set_text(trace, "error", result->error);
    if (result->was_moved)
        cJSON_AddTrueToObject(trace, "moved");
    if (result->converted)
        nt_json_set_text(trace, "converted", result->converted);
    return trace;
}

static char *text_or_null(const cJSON *trace, const char *key)
{
    return nt_strdup(cJSON_GetStringValue(nt_json_member(trace, key)));
}

/* JSON has no stamp, so a file that has kept its size counts as unchanged, and is not read. */
static nt_trace_result trace_from_json(const cJSON *trace)
{
    const char *status = nt_json_text(trace, "status");
    nt_trace_result result = {
        .path = nt_strdup(nt_json_text(trace, "path")),
        .command = nt_strdup(nt_json_text(trace, "command")),
        .pid = nt_json_count(trace, "pid"),
        .is_lost = strcmp(status, "lost") == 0,
        .was_moved = nt_json_is_true(trace, "moved"),
        .tally.header.pid = (uint32_t)nt_json_count(trace, "pid"),
        .tally.header.start_time = (int64_t)nt_json_count(trace, "start_ms"),
        .tally.bytes = nt_json_count(trace, "bytes"),
        .tally.events = nt_json_count(trace, "events"),
        .tally.lost = nt_json_count(trace, "events_lost"),
        .reason = text_or_null(trace, "reason"),
        .error = text_or_null(trace, "error"),
        .converted = text_or_null(trace, "converted"),
    };

    while (result.status < NT_TRUNCATED && strcmp(status, nt_status_name(result.status)) != 0)
        result.status++;
    nt_trace_result_stamp(&result);
    return result;
}

bool nt_summary_check_traces(cJSON *holder)
{
    cJSON *traces = cJSON_GetObjectItemCaseSensitive(holder, "traces");
    bool is_flawed = false;

    for (cJSON *trace = traces ? traces->child : NULL, *next; trace; trace = next) {
        nt_trace_result result;

        next = trace->next;
        if (strcmp(nt_json_text(trace, "status"), "recording") == 0)
            continue;
        result = trace_from_json(trace);
        nt_trace_result_check(&result);
        is_flawed |= result.is_lost || result.status != NT_COMPLETE;
        cJSON_ReplaceItemViaPointer(traces, trace, trace_json(&result));
        nt_trace_result_free(&result);
    }
    return is_flawed;
}

void nt_summary_add_traces(cJSON *array, const nt_trace_results *traces)
{
    for (size_t i = 0; i < traces->count; i++)
        cJSON_AddItemToArray(array, trace_json(&traces->items[i]));
}

void nt_summary_add_warnings(cJSON *object, const nt_messages *messages)
{
    nt_json_set_strings(object, "warnings", &messages->warnings);
    nt_json_set_count(object, "warnings_omitted", messages->omitted);
}

static void add_saved(cJSON *array, const nt_saved_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const nt_saved_file *file = &files->items[i];
        char *time = nt_iso_time((int64_t)file->time);
        cJSON *object = cJSON_CreateObject();

        nt_json_set_text(object, "path", file->path);
        nt_json_set_count(object, "pid", file->pid);
        nt_json_set_text(object, "condition", file->condition);
        nt_json_set_text(object, "time", time);
        cJSON_AddItemToArray(array, object);
        free(time);
    }
}

cJSON *nt_summary_json(const nt_session_summary *summary)
{
    const nt_outcome *outcome = summary->outcome;
    cJSON *json = cJSON_CreateObject();

    nt_json_set_count(json, "schema", SCHEMA);
    nt_json_set_text(json, "session", summary->session);
    nt_json_set_text(json, "stop_reason", nt_stop_reasons[summary->stop_reason].key);
    nt_json_set(json, "command_exit_code",
                summary->command_exit_code >= 0
                    ? cJSON_CreateNumber((double)summary->command_exit_code)
                    : cJSON_CreateNull());
    nt_json_set(json, "cpu_s",
                summary->command_exit_code >= 0
                    ? cJSON_CreateNumber((double)summary->cpu_time / NT_SECOND)
                    : cJSON_CreateNull());
    nt_summary_add_traces(cJSON_AddArrayToObject(json, "traces"), &outcome->traces);
    nt_json_set_count(json, "traces_deleted", outcome->deleted);
    add_saved(cJSON_AddArrayToObject(json, "snapshots"), &outcome->snapshots);
    nt_json_set_count(json, "snapshots_omitted", outcome->old_snapshots);
    add_saved(cJSON_AddArrayToObject(json, "dumps"), &outcome->dumps);
    nt_json_set(json, "diagnoses",
                summary->verdict ? cJSON_Duplicate(summary->verdict->diagnoses, true)
                                 : cJSON_CreateArray());
    nt_summary_add_warnings(json, outcome->messages);
    return json;
}

int nt_summary_write_untraced(const nt_record_config *config, const char *warning,
                              int64_t exit_code, uint64_t cpu_time)
{
    nt_messages messages = {0};
    nt_outcome outcome = {config, &messages};
    char *path = nt_path_resolve(config->summary);
    int result = nt_folder_make_parent(path);
    nt_buf text = {0};
    cJSON *json;

    nt_strings_add(&messages.warnings, warning);
    json = nt_summary_json(&(nt_session_summary){config->session ? config->session : "",
                                                 NT_STOP_EXIT, exit_code, cpu_time, &outcome});
    nt_json_set_text(json, "stop_reason", "untraced");
    nt_buf_add_json(&text, json);
    if (!result)
        result = nt_file_replace(path, text.data, text.length);
    nt_strings_free(&messages.warnings);
    nt_buf_free(&text);
    cJSON_Delete(json);
    free(path);
    return result;
}

int nt_summary_file_init(nt_summary_file *file, const nt_outcome *outcome, const char *trace,
                         nt_error *error)
{
    const char *given = outcome->config->summary;
    int result;

    if (!given)
        return 0;
    *file = (nt_summary_file){nt_path_resolve(given), outcome->messages, outcome->chores};
    if (!*nt_path_name(given) || nt_names_a_descriptor(given) || nt_path_is_special(file->path))
        return nt_fail(error, NT_E_USAGE, "--summary %s: it must be an ordinary file", given);
    if (trace && strcmp(trace, file->path) == 0)
        return nt_fail(error, NT_E_USAGE, "--summary and -o name the same file");
    if ((result = nt_file_check_writable(file->path)) != 0)
        return nt_fail(error, NT_E_IO, "cannot write the summary to %s: %s", given,
                       uv_strerror(result));
    return 0;
}

void nt_summary_file_free(nt_summary_file *file)
{
    nt_buf_free(&file->text);
    free(file->path);
}

static void on_done(void *context)
{
    const nt_summary_file *file = context;

    if (file->error)
        nt_warning(file->messages, "cannot write the summary to %s: %s", file->path,
                   uv_strerror(file->error));
}

static void remove_file(void *context)
{
    nt_file_remove(((nt_summary_file *)context)->path);
}

void nt_summary_file_remove(nt_summary_file *file)
{
    if (file->path)
        nt_work_queue_add(file->chores, remove_file, on_done, file);
}

/* One that has replaced ours is a later session's, and stays. */
static void write_file(void *context)
{
    nt_summary_file *file = context;

    file->error = 0;
    if (file->stamp.exists && nt_file_exists(file->path) &&
        !nt_file_stamp_holds(file->stamp, file->path))
        return;
    nt_folder_make_parent(file->path);
    file->error = nt_file_replace(file->path, file->text.data, file->text.length);
    file->stamp = nt_file_stamp_of(file->path);
}

void nt_summary_file_write(nt_summary_file *file, const nt_session_summary *summary)
{
    cJSON *json;

    if (!file->path)
        return;
    json = nt_summary_json(summary);
    nt_buf_resize(&file->text, 0);
    nt_buf_add_json(&file->text, json);
    cJSON_Delete(json);
    nt_work_queue_add(file->chores, write_file, on_done, file);
}

bool nt_summary_file_has_failed(const nt_summary_file *file)
{
    return file->error != 0;
}
