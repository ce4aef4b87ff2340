#include "snapshot.h"

#include "ntrace/base/units.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"

/* Time for the runtime to flush, and for the spool to write, what came before the request. */
#define SETTLING_TIME (250 * NT_MILLISECOND)

/* People take snapshots of processes that hang. The names session serves if this runs out. */
#define CHECKPOINT_TIMEOUT (3 * NT_SECOND)

struct nt_snapshot {
    nt_process_names names;
    nt_snapshot_cb *done;
    void *owner;

    nt_excerpt excerpt; /* its `from` is 0 for a plain copy of the live file */

    const nt_trace_file *file;
    const char *root;
    bool takes_rundown;
    nt_timer *settling;
    nt_sidecar *checkpoint;
    char *checkpoint_path;
    nt_held_file original, held_checkpoint;
    uint64_t length; /* of the part of the original that it copies */

    nt_trace_result copy;
    nt_error error;
};

nt_snapshot *nt_snapshot_new(nt_process_names names, nt_snapshot_cb *done, void *owner)
{
    nt_snapshot *snapshot = nt_alloc(1, sizeof(*snapshot));

    snapshot->names = names;
    snapshot->done = done;
    snapshot->owner = owner;
    return snapshot;
}

void nt_snapshot_reach_back(nt_snapshot *snapshot, uint64_t from, const nt_snapshot_cause *cause)
{
    snapshot->excerpt.from = from;
    snapshot->excerpt.cause = *cause;
    snapshot->excerpt.cause.what = nt_strdup(cause->what);
}

void nt_snapshot_begin(nt_snapshot *snapshot, const nt_trace_file *file, nt_runtime *runtime,
                       const nt_record_config *config, bool takes_rundown,
                       const nt_secrets *secrets, nt_callback *changed, void *owner)
{
    nt_record_config hasty = *config;

    if (!snapshot->names.stem) {
        char *stem = nt_trace_stem(file->path);

        snapshot->names.stem = nt_format("%s.snapshot", stem);
        free(stem);
    }
    snapshot->file = file;
    snapshot->takes_rundown = takes_rundown;
    snapshot->settling = nt_timer_new(nt_runtime_loop(runtime), changed, owner);
    nt_timer_start(snapshot->settling, SETTLING_TIME);
    snapshot->checkpoint_path = nt_path_temporary(snapshot->names.stem);
    hasty.connect_timeout = hasty.stop_timeout = CHECKPOINT_TIMEOUT;
    if (snapshot->takes_rundown)
        snapshot->checkpoint =
            nt_sidecar_open(runtime, NT_SIDECAR_CHECKPOINT, snapshot->checkpoint_path, &hasty,
                            secrets, changed, owner);
}

bool nt_snapshot_is_ready(const nt_snapshot *snapshot)
{
    return !nt_timer_is_running(snapshot->settling) && nt_sidecar_is_done(snapshot->checkpoint);
}

void nt_snapshot_give_up(nt_snapshot *snapshot)
{
    nt_sidecar_input(snapshot->checkpoint, NT_INPUT_GIVE_UP);
}

void nt_snapshot_fix_length(nt_snapshot *snapshot, uint64_t length, const nt_trace_results *finals)
{
    for (size_t i = 0; snapshot->excerpt.from && i < finals->count; i++)
        if (finals->items[i].process == snapshot->names.process)
            nt_strings_add(&snapshot->excerpt.files, finals->items[i].path);
    snapshot->original = nt_spool_held_file(snapshot->file->spool);
    snapshot->length = NT_MIN(length, snapshot->original.written);
    snapshot->held_checkpoint = nt_sidecar_held_file(snapshot->checkpoint);
}

static int seal(nt_snapshot *snapshot, const char *source, uint64_t length)
{
    nt_trace_result *copy = &snapshot->copy;
    nt_seal_request request = {
        .path = source,
        .output = copy->path,
        .length = length,
        .earlier = &snapshot->excerpt.files,
        .sidecars_of = snapshot->file->path,
        .closing_rundown = snapshot->checkpoint_path,
        .reason = "the process gave no rundown for the snapshot",
        .command_line = copy->command,
        .root = snapshot->root,
        .rundown_expected = snapshot->takes_rundown,
        .rundown_off = !snapshot->takes_rundown,
    };
    nt_seal_result sealed;
    int failed = nt_seal(&request, &sealed, &snapshot->error);

    copy->status = sealed.status;
    copy->tally = sealed.tally;
    return failed;
}

static int seal_from(nt_snapshot *snapshot, const char *live)
{
    nt_excerpt *excerpt = &snapshot->excerpt;
    char *unsealed;
    int result;

    if (!excerpt->from)
        return seal(snapshot, live, snapshot->length);
    excerpt->length = snapshot->length;
    nt_strings_add(&excerpt->files, live);
    nt_excerpt_choose_files(excerpt);
    unsealed = nt_path_temporary(snapshot->copy.path);
    result = nt_excerpt_write(excerpt, unsealed, &snapshot->error) || seal(snapshot, unsealed, 0);
    nt_file_remove(unsealed);
    free(unsealed);
    return result;
}

/* A trace that the job has deleted is not put back yet, since that could disturb the job. */
static int seal_copy(nt_snapshot *snapshot)
{
    const char *path = snapshot->file->path;
    char *stand_in;
    int result;

    if (!nt_held_file_has_its_start(&snapshot->original))
        return nt_fail(&snapshot->error, NT_E_IO, "another program has emptied or overwritten %s",
                       path);
    if (nt_held_file_is_at(&snapshot->original, path))
        return seal_from(snapshot, path);
    stand_in = nt_path_temporary(snapshot->copy.path);
    result = nt_held_file_copy(&snapshot->original, stand_in);
    if (result)
        nt_fail(&snapshot->error, NT_E_IO, "cannot write %s: %s", snapshot->copy.path,
                uv_strerror(result));
    else
        result = seal_from(snapshot, stand_in);
    nt_file_remove(stand_in);
    free(stand_in);
    return result;
}

void nt_snapshot_seal(nt_snapshot *snapshot, const nt_identity *identity, const char *root)
{
    snapshot->root = root;
    snapshot->copy = nt_trace_result_of(identity);
    snapshot->copy.process = snapshot->names.process;
    snapshot->copy.path = nt_process_names_reserve(&snapshot->names, 0, &snapshot->error);
    nt_held_file_restore(&snapshot->held_checkpoint, snapshot->checkpoint_path);
    if (snapshot->copy.path && !seal_copy(snapshot))
        snapshot->error.kind = NT_E_NONE;
    else if (snapshot->copy.path && !snapshot->names.exact)
        nt_file_remove(snapshot->copy.path);
    nt_file_remove(snapshot->checkpoint_path);
    nt_trace_result_stamp(&snapshot->copy);
}

void nt_snapshot_finish(nt_snapshot *snapshot)
{
    if (snapshot->error.kind)
        nt_trace_result_free(&snapshot->copy);
    snapshot->done(snapshot->owner, &snapshot->copy,
                   snapshot->error.kind ? &snapshot->error : NULL);
    nt_sidecar_free(snapshot->checkpoint);
    nt_timer_free(snapshot->settling);
    nt_process_names_free(&snapshot->names);
    nt_strings_free(&snapshot->excerpt.files);
    free(snapshot->excerpt.cause.what);
    free(snapshot->checkpoint_path);
    free(snapshot);
}
