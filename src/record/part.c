#include "ntrace/record/part.h"

#include "ntrace/os/file.h"

static void open_sidecar(nt_part *part, nt_sidecar_kind kind)
{
    bool is_names = kind == NT_SIDECAR_NAMES;
    char *path = is_names ? nt_names_path(part->path) : nt_checkpoint_path(part->path);

    *(is_names ? &part->names : &part->checkpoint) =
        nt_sidecar_open(part->runtime, kind, path, part->config, part->changed, part->owner);
    free(path);
}

bool nt_part_recovers(const nt_part *part)
{
    return nt_config_wants_names(part->config) && !part->config->no_recovery &&
           !nt_spool_status_of(part->spool)->special;
}

nt_part *nt_part_open(char *path, nt_runtime *runtime, const nt_identity *identity,
                      const nt_record_config *config, nt_callback *changed, void *owner)
{
    nt_part *part = nt_alloc(1, sizeof(*part));

    part->path = path;
    part->config = config;
    part->identity = identity;
    part->runtime = runtime;
    part->changed = changed;
    part->owner = owner;
    part->spool = nt_spool_new(nt_runtime_loop(runtime), path, changed, owner);
    /* Opening a named pipe blocks until it has a reader, so that is left to the worker. */
    if (!nt_spool_status_of(part->spool)->special && nt_spool_claim(part->spool) == UV_EBUSY) {
        nt_part_free(part);
        return NULL;
    }
    return part;
}

void nt_part_follow_names(nt_part *part)
{
    if (nt_part_recovers(part))
        open_sidecar(part, NT_SIDECAR_NAMES);
}

static void remove_unless(const nt_sidecar *ours, char *path)
{
    if (!ours)
        nt_file_remove(path);
    free(path);
}

void nt_part_remove_stale_sidecars(const nt_part *part)
{
    remove_unless(part->names, nt_names_path(part->path));
    remove_unless(part->checkpoint, nt_checkpoint_path(part->path));
}

void nt_part_take_checkpoint(nt_part *part)
{
    open_sidecar(part, NT_SIDECAR_CHECKPOINT);
}

bool nt_part_is_used(const nt_part *part)
{
    return nt_spool_status_of(part->spool)->accepted > 0;
}

void nt_part_close(nt_part *part, const nt_part_ending *ending)
{
    part->state = NT_PART_DRAINING;
    part->ending = *ending;
    nt_spool_drain(part->spool, part->config->stop_timeout);
    nt_sidecar_cue(part->names, NT_ON_STOP);
    nt_sidecar_cue(part->checkpoint, NT_ON_STOP);
    part->changed(part->owner);
}

void nt_part_give_up(nt_part *part)
{
    nt_sidecar_cue(part->names, NT_ON_GIVE_UP);
    nt_sidecar_cue(part->checkpoint, NT_ON_GIVE_UP);
}

static int seal(nt_part *part)
{
    const nt_part_ending *ending = &part->ending;
    bool wants_names = nt_config_wants_names(part->config);
    nt_seal_request request = {
        .path = part->path,
        .sidecars_of = part->sidecars_of,
        .closing_rundown = ending->closing_rundown,
        .reason = ending->reason,
        .command_line = part->identity->command,
        .rundown_expected = wants_names,
        .rundown_off = !wants_names && ending->closing_rundown,
        .tops_up = true,
        .header = ending->tally.header,
    };
    nt_seal_result result;
    nt_error error;
    int failed = nt_seal(&request, &result, &error);

    part->status = result.status;
    part->tally = result.tally;
    if (failed && !part->error.kind)
        part->error = error;
    return failed;
}

/* On a worker thread. The spools have nothing to do, or have given up. */
static void finalise(uv_work_t *work)
{
    nt_part *part = NT_OWNER(work, nt_part, work);
    const nt_spool_status *spool = nt_spool_status_of(part->spool);
    int lost = nt_spool_restore(part->spool);
    bool can_seal = spool->opened && !spool->special && !part->ending.undecodable;
    bool needs_sidecars = part->status != NT_COMPLETE;

    if (lost) {
        part->status = NT_TRUNCATED;
        nt_fail(&part->error, NT_E_IO,
                "%s was deleted while it was recorded, and cannot be put back: %s", part->path,
                uv_strerror(lost));
        return;
    }
    nt_sidecar_restore(part->names);
    nt_sidecar_restore(part->checkpoint);
    /* A rundown leaves out unloaded methods and precompiled stubs, in which threads often wait. */
    if (can_seal && (needs_sidecars || (part->names && part->tally.samples)))
        needs_sidecars = seal(part) != 0;
    if ((!needs_sidecars || !spool->opened) && !part->leaves_sidecars)
        nt_remove_sidecars(part->path);
    if (part->sidecars_of)
        nt_remove_sidecars(part->sidecars_of);
    if (part->config->convert && can_seal && part->status != NT_TRUNCATED)
        part->config->convert(part->path, part->config->format, &part->converted,
                              &part->conversion);
}

static void on_final(uv_work_t *work, int status)
{
    nt_part *part = NT_OWNER(work, nt_part, work);

    (void)status;
    part->state = NT_PART_FINAL;
    part->changed(part->owner);
}

/* What is known without reading the file back. */
static void judge(nt_part *part)
{
    const nt_spool_status *spool = nt_spool_status_of(part->spool);

    part->tally = part->ending.tally;
    part->status = nt_tally_status(&part->tally, nt_config_wants_names(part->config));
    if (spool->error || spool->written != part->tally.bytes)
        part->status = NT_TRUNCATED;
    part->tally.bytes = spool->written;
    if (!spool->error)
        return;
    part->ending.reason = "the process " NT_OUTRAN_DISK;
    nt_fail(&part->error, NT_E_IO, "cannot write %s: %s", part->path,
            spool->error == UV_ETIMEDOUT ? "the write does not return" : uv_strerror(spool->error));
}

/* A file that was there before is as it was. */
static void discard(const nt_part *part)
{
    uv_stat_t stat;

    if (nt_sidecar_size(part->names) || nt_sidecar_size(part->checkpoint))
        nt_remove_sidecars(part->path);
    if (part->is_placeholder && !nt_file_stat(part->path, &stat) && !stat.st_size)
        nt_file_remove(part->path);
}

void nt_part_advance(nt_part *part)
{
    if (part->state != NT_PART_DRAINING || part->holds || !nt_spool_is_idle(part->spool) ||
        !nt_sidecar_is_done(part->names) || !nt_sidecar_is_done(part->checkpoint))
        return;
    judge(part);
    part->state = NT_PART_FINAL;
    if (!nt_part_is_used(part)) {
        discard(part);
    } else if (nt_spool_status_of(part->spool)->error != UV_ETIMEDOUT) {
        part->state = NT_PART_SEALING;
        uv_queue_work(nt_runtime_loop(part->runtime), &part->work, finalise, on_final);
    }
}

void nt_part_free(nt_part *part)
{
    if (!part)
        return;
    nt_spool_free(part->spool);
    nt_sidecar_free(part->names);
    nt_sidecar_free(part->checkpoint);
    free(part->converted);
    free(part->sidecars_of);
    free(part->path);
    free(part);
}
