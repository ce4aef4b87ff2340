/* A summary may be given long after it was made, and its files may have gone since. */
#include "session.h"

#include <string.h>

#include "ntrace/nettrace/reader.h"
#include "ntrace/os/file.h"

/* Why the status no longer describes the file, or NULL if it does. */
static const char *find_change(const cJSON *trace)
{
    const char *status = nt_json_text(trace, "status");
    uv_stat_t stat;
    int result;

    if (!strcmp(status, "recording") || !strcmp(status, "lost") || nt_json_is_true(trace, "moved"))
        return NULL;
    result = nt_file_stat(nt_json_text(trace, "path"), &stat);
    if (result == UV_ENOENT || result == UV_ENOTDIR)
        return "another program deleted or moved it";
    /* One that is truncated is meant to be changed, by `repair`. */
    if (!result && nt_is_regular(&stat) && stat.st_size != nt_json_count(trace, "bytes") &&
        strcmp(status, "truncated") != 0)
        return "another program changed or replaced it";
    return NULL;
}

/* A file that was taken away can come back, as `git stash pop` brings it. */
static void revive_if_back(cJSON *trace)
{
    const char *path = nt_json_text(trace, "path");
    nt_reading reading;
    nt_error ignored;
    uv_stat_t stat;

    if (nt_file_stat(path, &stat) || !nt_is_regular(&stat) ||
        stat.st_size != nt_json_count(trace, "bytes"))
        return;
    if (!nt_read_trace(path, &(nt_read_options){0}, &reading, &ignored) &&
        reading.tally.header.pid == nt_json_count(trace, "pid") &&
        reading.tally.events == nt_json_count(trace, "events")) {
        nt_status status = nt_tally_status(&reading.tally, false);

        nt_json_set_text(trace, "status", nt_status_name(status));
        nt_json_set_text(trace, "reason", "another program took the file away and put it back");
        if (status == NT_COMPLETE)
            cJSON_DeleteItemFromObjectCaseSensitive(trace, "reason");
    }
    nt_reading_free(&reading);
}

bool nt_recheck_traces(cJSON *holder)
{
    bool found_lost = false;
    cJSON *trace;

    cJSON_ArrayForEach (trace, cJSON_GetObjectItemCaseSensitive(holder, "traces")) {
        const char *change = find_change(trace);

        if (!strcmp(nt_json_text(trace, "status"), "lost"))
            revive_if_back(trace);
        if (!change)
            continue;
        nt_json_set_text(trace, "status", "lost");
        nt_json_set_text(trace, "reason", change);
        found_lost = true;
    }
    return found_lost;
}

void nt_recheck_entry(cJSON *entry)
{
    if (!nt_recheck_traces(cJSON_GetObjectItemCaseSensitive(entry, "summary")) ||
        !nt_json_is_true(entry, "strict"))
        return;
    nt_json_set_count(entry, "verdict", NT_EXIT_TRACE);
    if (nt_json_member(entry, "exit_code") && !nt_json_count(entry, "exit_code"))
        nt_json_set_count(entry, "exit_code", NT_EXIT_TRACE);
}
