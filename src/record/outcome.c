#include "ntrace/record/outcome.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/os/file.h"
#include "ntrace/record/launch.h"

enum {
    SCHEMA = 1
};

int nt_outcome_prepare(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;
    int result;

    if (config->summary) {
        recorder->summary_path = nt_path_resolve(config->summary);
        if (!*nt_path_name(config->summary) || nt_names_a_descriptor(config->summary) ||
            nt_path_is_special(recorder->summary_path))
            return nt_fail(error, NT_E_USAGE, "--summary %s: it must be an ordinary file",
                           config->summary);
        if (recorder->namer.file && !strcmp(recorder->namer.file, recorder->summary_path))
            return nt_fail(error, NT_E_USAGE, "--summary and -o name the same file");
        if ((result = nt_file_check_writable(recorder->summary_path)) != 0)
            return nt_fail(error, NT_E_IO, "cannot write the summary to %s: %s", config->summary,
                           uv_strerror(result));
    }
    if (!config->log)
        return 0;
    nt_folder_make_parent(config->log);
    recorder->log = nt_file_open(config->log, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_APPEND);
    if (recorder->log < 0)
        return nt_fail(error, NT_E_IO, "cannot write the log to %s: %s", config->log,
                       uv_strerror(recorder->log));
    return 0;
}

/* What tells a file from a later one of that name; "" if there is none. The caller frees it. */
static char *stamp_of(const char *path)
{
    uv_stat_t stat;

    if (nt_file_stat(path, &stat) || !nt_is_regular(&stat))
        return nt_strdup("");
    return nt_format("%" PRIu64 " %" PRIu64 " %ld.%ld", stat.st_ino, stat.st_size,
                     stat.st_mtim.tv_sec, stat.st_mtim.tv_nsec);
}

static void stamp(nt_recorder *recorder, const char *path)
{
    char *text = stamp_of(path);

    nt_json_set_text(recorder->stamps, path, text);
    free(text);
}

/* Whether there is a file, and it is as this session left it. */
static bool is_ours(const nt_recorder *recorder, const char *path)
{
    char *text = stamp_of(path);
    bool same = *text && strcmp(text, nt_json_text(recorder->stamps, path)) == 0;

    free(text);
    return same;
}

static bool delete_if_ours(nt_recorder *recorder, const char *path)
{
    bool deleted = is_ours(recorder, path) && !nt_file_remove(path);

    cJSON_DeleteItemFromObjectCaseSensitive(recorder->stamps, path);
    return deleted;
}

cJSON *nt_describe_trace(const nt_identity *identity, const char *path, const char *status,
                         const nt_tally *tally)
{
    cJSON *trace = cJSON_CreateObject();

    nt_json_set_text(trace, "path", path);
    nt_json_set_count(trace, "pid", identity->pid);
    nt_json_set_text(trace, "command", identity->command);
    nt_json_set_text(trace, "status", status);
    nt_json_set_count(trace, "bytes", tally->bytes);
    nt_json_set_count(trace, "events", tally->events);
    nt_json_set_count(trace, "events_lost", tally->lost);
    return trace;
}

void nt_outcome_add(nt_recorder *recorder, const nt_part *part)
{
    cJSON *trace =
        nt_describe_trace(part->identity, part->path, nt_status_name(part->status), &part->tally);

    if (part->status != NT_COMPLETE)
        nt_json_set_text(trace, "reason", part->ending.reason);
    if (part->error.kind)
        nt_json_set_text(trace, "error", part->error.text);
    if (part->converted) {
        nt_json_set_text(trace, "converted", part->converted);
        stamp(recorder, part->converted);
    }
    stamp(recorder, part->path);
    recorder->write_failed |= part->error.kind || part->conversion.kind == NT_E_IO;
    if (part->conversion.kind)
        nt_warning(recorder, "--format: %s", part->conversion.text);
    if (part->status == NT_RECOVERED && recorder->config->no_recovery)
        nt_warning(recorder, "%s opens, but --no-recovery left it without method names",
                   part->path);
    cJSON_AddItemToArray(recorder->traces, trace);
    recorder->events += part->tally.events;
}

static void delete_trace(nt_recorder *recorder, cJSON *trace)
{
    const char *path = nt_json_text(trace, "path");

    if (delete_if_ours(recorder, path))
        nt_remove_sidecars(path);
    delete_if_ours(recorder, nt_json_text(trace, "converted"));
    cJSON_Delete(cJSON_DetachItemViaPointer(recorder->traces, trace));
}

void nt_outcome_delete_trace(nt_recorder *recorder, const char *path)
{
    cJSON *trace = recorder->traces->child;

    while (trace && strcmp(nt_json_text(trace, "path"), path) != 0)
        trace = trace->next;
    if (trace)
        delete_trace(recorder, trace);
}

void nt_outcome_delete_all(nt_recorder *recorder)
{
    for (; recorder->traces->child; recorder->deleted++)
        delete_trace(recorder, recorder->traces->child);
}

static void explain_no_trace(nt_recorder *recorder)
{
    const nt_record_config *config = recorder->config;
    const char *variable = nt_diagnostics_switch(0);

    if (config->only.count || config->no_children)
        nt_warning(recorder, "no trace: no .NET process fitted %s",
                   config->no_children ? "--no-children, which leaves only the command itself"
                                       : "--only");
    else if (!config->command || config->awaits_device)
        nt_warning(recorder, "no trace: no .NET process connected");
    else if (variable)
        nt_warning(recorder, "no trace: diagnostics are turned off by %s=0; unset it", variable);
    else
        nt_warning(recorder, "no trace: the command started no .NET process (5 or later), or one "
                             "with diagnostics turned off or a cleared environment");
}

void nt_outcome_add_warnings(nt_recorder *recorder)
{
    const nt_providers *providers = &recorder->config->providers;
    const nt_event_triggers *events = &recorder->config->events;

    if (!recorder->processes && !recorder->missed)
        explain_no_trace(recorder);
    if (recorder->processes && events->name && !recorder->met_stopping_event &&
        !recorder->event_fired)
        nt_note(recorder, "%s sent no event named %s; `ntrace events` shows those that it sent",
                events->provider, events->name);
    for (size_t i = 0; i < providers->count && recorder->processes; i++) {
        const nt_provider *provider = &providers->items[i];

        if (provider->by_name && !recorder->heard[i])
            nt_warning(recorder,
                       "the provider '%s' sent no events; check its name and letter case, or ask "
                       "for all that it has with %s:FFFFFFFFFFFFFFFF:5",
                       provider->name, provider->name);
    }
}

int nt_outcome_verdict(const nt_recorder *recorder)
{
    bool failed = recorder->write_failed, flawed = !recorder->processes || recorder->missed;
    const cJSON *trace;

    cJSON_ArrayForEach (trace, recorder->traces) {
        const char *status = nt_json_text(trace, "status");

        failed |= !strcmp(status, nt_status_name(NT_TRUNCATED));
        flawed |=
            !strcmp(status, nt_status_name(NT_RECOVERED)) || nt_json_count(trace, "events_lost");
    }
    return failed || (flawed && recorder->config->strict) ? NT_EXIT_TRACE : NT_EXIT_OK;
}

cJSON *nt_outcome_summary(const nt_recorder *recorder)
{
    const nt_launch *launch = recorder->launch;
    cJSON *summary = cJSON_CreateObject();

    nt_json_set_count(summary, "schema", SCHEMA);
    nt_json_set_text(summary, "session", nt_json_text(recorder->entry, "session"));
    nt_json_set_text(summary, "stop_reason", nt_reason_info_of(recorder->reason).key);
    nt_json_set(summary, "command_exit_code",
                launch && launch->exit_code >= 0 ? cJSON_CreateNumber((double)launch->exit_code)
                                                 : cJSON_CreateNull());
    nt_json_set_copy(summary, "traces", recorder->traces);
    nt_json_set_count(summary, "traces_deleted", recorder->deleted);
    nt_json_set_copy(summary, "warnings", recorder->warnings);
    return summary;
}

int nt_outcome_write(nt_recorder *recorder)
{
    const char *path = recorder->summary_path;
    nt_buf text = {0};
    cJSON *summary;
    int result;

    if (!path || (nt_json_member(recorder->stamps, path) && nt_file_exists(path) &&
                  !is_ours(recorder, path)))
        return 0;
    summary = nt_outcome_summary(recorder);
    nt_buf_add_json(&text, summary);
    nt_folder_make_parent(path);
    result = nt_file_replace(path, text.data, text.length);
    if (result)
        nt_warning(recorder, "cannot write the summary to %s: %s", path, uv_strerror(result));
    stamp(recorder, path);
    nt_buf_free(&text);
    cJSON_Delete(summary);
    return result;
}
