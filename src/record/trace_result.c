#include "trace_result.h"

#include "ntrace/nettrace/reader.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"

nt_file_stamp nt_file_stamp_of(const char *path)
{
    uv_stat_t stat;

    if (!path || nt_file_stat(path, &stat) || !nt_is_regular(&stat))
        return (nt_file_stamp){0};
    return (nt_file_stamp){true, stat.st_ino, stat.st_size, stat.st_mtim};
}

bool nt_file_stamp_holds(nt_file_stamp stamp, const char *path)
{
    nt_file_stamp now = nt_file_stamp_of(path);

    return stamp.exists && now.exists && now.inode == stamp.inode && now.size == stamp.size &&
           now.modified.tv_sec == stamp.modified.tv_sec &&
           now.modified.tv_nsec == stamp.modified.tv_nsec;
}

nt_trace_result nt_trace_result_of(const nt_identity *identity)
{
    return (nt_trace_result){.command = nt_strdup(identity->command), .pid = identity->pid};
}

nt_trace_result nt_trace_result_copy(const nt_trace_result *result)
{
    nt_trace_result copy = *result;

    copy.path = nt_strdup(result->path);
    copy.command = nt_strdup(result->command);
    copy.reason = nt_strdup(result->reason);
    copy.error = nt_strdup(result->error);
    copy.warning = nt_strdup(result->warning);
    copy.converted = nt_strdup(result->converted);
    return copy;
}

void nt_trace_result_free(nt_trace_result *result)
{
    free(result->path);
    free(result->command);
    free(result->reason);
    free(result->error);
    free(result->warning);
    free(result->converted);
    *result = (nt_trace_result){0};
}

void nt_trace_result_set(char **field, char *text)
{
    free(*field);
    *field = text;
}

void nt_trace_result_lose(nt_trace_result *result, char *reason)
{
    result->is_lost = true;
    result->stamp = (nt_file_stamp){0};
    nt_trace_result_set(&result->reason, reason);
}

const char *nt_trace_result_status(const nt_trace_result *result)
{
    if (result->is_live || result->is_lost)
        return result->is_live ? "recording" : "lost";
    return nt_status_name(result->status);
}

void nt_trace_result_stamp(nt_trace_result *result)
{
    if (!result->is_lost)
        result->stamp = nt_file_stamp_of(result->path);
    result->converted_stamp = nt_file_stamp_of(result->converted);
}

/* A stored summary has no header: only the start time, or from older releases the process id. */
static bool is_same_trace(const nt_trace_header *now, const nt_trace_header *then)
{
    if (then->version)
        return now->pid == then->pid && now->start_ticks == then->start_ticks;
    return now->version &&
           (then->start_time ? now->start_time == then->start_time : now->pid == then->pid);
}

/* The file has changed, but may be the same trace still: copied back, say, or repaired. */
static void read_again(nt_trace_result *result)
{
    nt_reading reading;
    nt_error error;
    bool is_same = !nt_read_trace(result->path, &(nt_read_options){0}, &reading, &error) &&
                   is_same_trace(&reading.tally.header, &result->tally.header);
    nt_status status = nt_tally_status(&reading.tally, false);

    if (result->error && (!is_same || status == NT_TRUNCATED)) {
        /* It was never good, and says so. */
    } else if (!is_same) {
        nt_trace_result_lose(result, nt_strdup("another program emptied or replaced it"));
    } else if (result->is_lost || reading.stored_bytes != result->tally.bytes ||
               reading.tally.events != result->tally.events || reading.tally.damaged_bytes) {
        if (result->is_lost || status != result->status)
            nt_trace_result_set(&result->reason, nt_strdup("another program changed the file"));
        result->is_lost = false;
        result->tally = reading.tally;
        result->tally.bytes = reading.stored_bytes;
        result->status = status;
    }
    nt_reading_free(&reading);
}

void nt_trace_result_check(nt_trace_result *result)
{
    if (result->converted && !nt_file_exists(result->converted))
        nt_trace_result_set(&result->converted, NULL);
    if (result->was_moved || (result->is_lost && result->error) ||
        nt_path_is_special(result->path) ||
        (result->stamp.size == result->tally.bytes &&
         nt_file_stamp_holds(result->stamp, result->path)))
        return;
    if (!nt_file_exists(result->path))
        nt_trace_result_lose(result, nt_strdup("another program deleted or moved it"));
    else
        read_again(result);
}

void nt_trace_result_delete(const nt_trace_result *result)
{
    if (nt_file_stamp_holds(result->stamp, result->path) && !nt_file_remove(result->path))
        nt_remove_sidecars(result->path);
    if (nt_file_stamp_holds(result->converted_stamp, result->converted))
        nt_file_remove(result->converted);
}

void nt_trace_results_add(nt_trace_results *list, nt_trace_result result)
{
    NT_GROW(list->items, list->count + 1, list->capacity);
    list->items[list->count++] = result;
}

void nt_trace_results_free(nt_trace_results *list)
{
    for (size_t i = 0; i < list->count; i++)
        nt_trace_result_free(&list->items[i]);
    free(list->items);
    *list = (nt_trace_results){0};
}
