#include "outcome.h"

#include <string.h>

#include "ntrace/nettrace/event.h"

enum {
    MOST_SNAPSHOTS = 50,
    MOST_MOVED = 1000 /* traces that are listed although --after-each has carried them off */
};

static void free_saved(nt_saved_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

void nt_outcome_free(nt_outcome *outcome)
{
    nt_trace_results_free(&outcome->traces);
    free_saved(&outcome->dumps);
    free_saved(&outcome->snapshots);
}

static void add_saved(nt_saved_files *files, nt_saved_file file)
{
    NT_GROW(files->items, files->count + 1, files->capacity);
    files->items[files->count++] = file;
}

void nt_outcome_add_dump(nt_outcome *outcome, nt_saved_file dump)
{
    add_saved(&outcome->dumps, dump);
}

void nt_outcome_count_spared(nt_outcome *outcome)
{
    outcome->spared++;
}

void nt_outcome_count_traced(nt_outcome *outcome)
{
    outcome->traced++;
}

void nt_outcome_count_missed(nt_outcome *outcome, nt_error_kind why)
{
    outcome->missed++;
    outcome->write_failed |= why == NT_E_IO;
}

static void delete_files(void *result)
{
    nt_trace_result_delete(result);
    nt_trace_result_free(result);
}

static void delete_trace(nt_outcome *outcome, size_t index)
{
    nt_trace_results *traces = &outcome->traces;
    nt_trace_result *doomed = nt_alloc(1, sizeof(*doomed));

    *doomed = traces->items[index];
    traces->count--;
    memmove(traces->items + index, traces->items + index + 1,
            (traces->count - index) * sizeof(*doomed));
    nt_work_queue_add(outcome->chores, delete_files, free, doomed);
}

static void keep_newest(nt_outcome *outcome, unsigned process)
{
    uint64_t newer = 0;

    for (size_t i = outcome->traces.count; i-- > 0;)
        if (outcome->traces.items[i].process == process && ++newer > outcome->config->keep)
            delete_trace(outcome, i);
}

static void delete_oldest_snapshot(nt_outcome *outcome)
{
    nt_saved_files *snapshots = &outcome->snapshots;
    nt_trace_result *doomed = nt_alloc(1, sizeof(*doomed));

    *doomed = (nt_trace_result){snapshots->items->path, .stamp = snapshots->items->stamp};
    memmove(snapshots->items, snapshots->items + 1, --snapshots->count * sizeof(*snapshots->items));
    outcome->old_snapshots++;
    nt_work_queue_add(outcome->chores, delete_files, free, doomed);
}

static uint64_t snapshot_bytes(const nt_outcome *outcome)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < outcome->snapshots.count; i++)
        bytes += outcome->snapshots.items[i].stamp.size;
    return bytes;
}

static uint64_t bytes_of(const nt_trace_result *trace)
{
    return trace->stamp.size + trace->converted_stamp.size;
}

/* The newest trace stays, whatever its size. */
static void keep_within_size(nt_outcome *outcome)
{
    const nt_trace_results *traces = &outcome->traces;
    uint64_t most = outcome->config->keep_size, bytes = snapshot_bytes(outcome);

    for (size_t i = traces->count; most && i-- > 0;) {
        bytes += bytes_of(&traces->items[i]);
        if (bytes > most && i + 1 < traces->count)
            delete_trace(outcome, i);
    }
}

/* The newest stays, whatever its size. The other half of --keep-size is for the traces. */
void nt_outcome_add_snapshot(nt_outcome *outcome, nt_saved_file snapshot)
{
    const nt_saved_files *snapshots = &outcome->snapshots;
    uint64_t most = outcome->config->keep_size / 2;

    add_saved(&outcome->snapshots, snapshot);
    while (snapshots->count > MOST_SNAPSHOTS ||
           (most && snapshots->count > 1 && snapshot_bytes(outcome) > most))
        delete_oldest_snapshot(outcome);
    keep_within_size(outcome);
}

/*
 * Traces go first, then snapshots, and never the newest of those. If even all that would not be
 * enough, the disk is not ours to mend, and all stay.
 */
bool nt_outcome_make_room(nt_outcome *outcome, uint64_t bytes)
{
    const nt_trace_results *traces = &outcome->traces;
    const nt_saved_files *snapshots = &outcome->snapshots;
    uint64_t spare = 0, freed = 0;

    for (size_t i = 0; i < traces->count; i++)
        spare += bytes_of(&traces->items[i]);
    for (size_t i = 0; i + 1 < snapshots->count; i++)
        spare += snapshots->items[i].stamp.size;
    if (spare < bytes || !nt_config_deletes(outcome->config))
        return false;
    for (; freed < bytes && traces->count; delete_trace(outcome, 0))
        freed += bytes_of(traces->items);
    for (; freed < bytes; delete_oldest_snapshot(outcome))
        freed += snapshots->items->stamp.size;
    if (nt_is_first_on(outcome->messages, NT_TOPIC_EARLY_DELETION))
        nt_warning(outcome->messages, "the disk is nearly full, so the oldest files are deleted "
                                      "sooner than --keep or --keep-size would");
    return true;
}

void nt_outcome_note_full_disk(nt_outcome *outcome)
{
    outcome->write_failed = true;
    nt_warning(outcome->messages,
               "the recording ends early: the disk is nearly full, or has failed");
}

void nt_outcome_note_moved(nt_outcome *outcome, const char *path)
{
    size_t moved = 0;

    for (size_t i = 0; i < outcome->snapshots.count; i++)
        if (strcmp(outcome->snapshots.items[i].path, path) == 0)
            outcome->snapshots.items[i].stamp = (nt_file_stamp){0};
    for (size_t i = outcome->traces.count; i-- > 0;) {
        nt_trace_result *trace = &outcome->traces.items[i];

        if (strcmp(trace->path, path) == 0) {
            trace->was_moved = true;
            trace->stamp = (nt_file_stamp){0};
        }
        if (trace->was_moved && !trace->converted && ++moved > MOST_MOVED)
            delete_trace(outcome, i);
    }
}

void nt_outcome_add(nt_outcome *outcome, nt_trace_result result)
{
    outcome->write_failed |= result.error || result.conversion_unwritten;
    outcome->has_gap |= result.precedes_gap;
    if (result.warning)
        nt_warning(outcome->messages, "%s", result.warning);
    if (result.status == NT_RECOVERED && outcome->config->no_recovery)
        nt_warning(outcome->messages, "%s opens, but --no-recovery left it without method names",
                   result.path);
    nt_trace_results_add(&outcome->traces, result);
    if (outcome->config->keep)
        keep_newest(outcome, result.process);
    keep_within_size(outcome);
}

/* The worker has copies, since the loop may be asked for the status meanwhile. */
typedef struct {
    nt_outcome *outcome;
    nt_trace_results copies;
} file_check;

static void check_copies(void *context)
{
    file_check *check = context;

    for (size_t i = 0; i < check->copies.count; i++)
        nt_trace_result_check(&check->copies.items[i]);
}

static void on_checked(void *context)
{
    file_check *check = context;

    nt_trace_results_free(&check->outcome->traces);
    check->outcome->traces = check->copies;
    free(check);
}

void nt_outcome_check_files(nt_outcome *outcome)
{
    file_check *check = nt_alloc(1, sizeof(*check));

    check->outcome = outcome;
    for (size_t i = 0; i < outcome->traces.count; i++)
        nt_trace_results_add(&check->copies, nt_trace_result_copy(&outcome->traces.items[i]));
    nt_work_queue_add(outcome->chores, check_copies, on_checked, check);
}

void nt_outcome_delete_all(nt_outcome *outcome)
{
    for (; outcome->traces.count; outcome->deleted++)
        delete_trace(outcome, outcome->traces.count - 1);
}

/* Counters send nothing unless an argument asks for them. */
static const char *missing_argument(const nt_provider *provider)
{
    const char *given = provider->arguments ? provider->arguments : "";

    if (strcmp(provider->name, "System.Runtime") == 0 && !strstr(given, "EventCounterIntervalSec"))
        return "an interval for its counters, which `--with counters` gives";
    if (strcmp(provider->name, NT_METRICS_PROVIDER) == 0 && !strstr(given, "Metrics="))
        return "the names of meters: " NT_METRICS_PROVIDER ":2:4:SessionId=s;Metrics=NAME";
    return NULL;
}

void nt_outcome_explain_silence(const nt_outcome *outcome, const nt_provider *provider)
{
    const char *name = provider->name;
    bool is_native = nt_skip_prefix(name, NT_RUNTIME_PROVIDER) || !strcmp(name, NT_SAMPLE_PROVIDER);
    bool has_all_levels = provider->level == NT_LEVEL_VERBOSE || provider->level == NT_LEVEL_ALWAYS;
    const char *need = missing_argument(provider);
    nt_buf text = {0};

    /* That keyword has no events. It only gives those of other providers their activity ids. */
    if (strcmp(name, NT_TASK_PROVIDER) == 0 && provider->keywords == NT_KEYWORD_ACTIVITY_IDS)
        return;
    nt_buf_printf(&text, "the provider '%s' sent no events", name);
    if (need)
        nt_buf_printf(&text, "; it needs %s", need);
    if (!need && !is_native)
        nt_buf_puts(&text, "; check its name and letter case, and that the program was not built "
                           "with EventSourceSupport=false");
    if (!need && (provider->keywords != UINT64_MAX || !has_all_levels))
        nt_buf_printf(&text, "; %s:FFFFFFFFFFFFFFFF:5 asks for all that it has", name);
    nt_warning(outcome->messages, "%s", text.data);
    nt_buf_free(&text);
}

void nt_outcome_explain_no_trace(const nt_outcome *outcome)
{
    const nt_record_config *config = outcome->config;
    const char *variable = nt_diagnostics_switch(0);
    nt_messages *messages = outcome->messages;

    if (outcome->traced || outcome->missed || outcome->spared)
        return;
    if (config->only.count || config->no_children)
        nt_warning(messages, "no trace: no .NET process fitted %s",
                   config->no_children ? "--no-children, which leaves only the command itself"
                                       : "--only");
    else if (config->follows)
        nt_warning(messages, "no trace: no .NET process was named '%s'", config->name);
    else if (!config->command || config->awaits_device)
        nt_warning(messages, "no trace: no .NET process connected");
    else if (variable)
        nt_warning(messages, "no trace: diagnostics are turned off by %s=0; unset it", variable);
    else
        nt_warning(messages, "no trace: the command started no .NET process (5 or later), or one "
                             "with diagnostics turned off or a cleared environment");
}

int nt_outcome_exit_code(const nt_outcome *outcome)
{
    bool failed = outcome->write_failed,
         flawed = !(outcome->traced || outcome->spared) || outcome->missed || outcome->has_gap;

    for (size_t i = 0; i < outcome->traces.count; i++) {
        const nt_trace_result *trace = &outcome->traces.items[i];

        failed |= trace->status == NT_TRUNCATED;
        flawed |= trace->status == NT_RECOVERED || trace->is_lost || trace->tally.lost;
    }
    return failed || (flawed && outcome->config->strict) ? NT_EXIT_TRACE : NT_EXIT_OK;
}
