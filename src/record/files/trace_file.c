#include "trace_file.h"

#include <string.h>

#include "ntrace/nettrace/reader.h"
#include "ntrace/os/file.h"

enum {
    MOST_SEALS = 4 /* of one file, if another program disturbs each */
};

/* Opening a named pipe blocks until it has a reader, so that is left to the spool. */
static void claim(nt_trace_file *file, bool is_exact)
{
    file->is_placeholder = !is_exact || !nt_file_exists(file->path);
    file->is_special = nt_path_is_special(file->path);
    file->fd = file->is_special ? -1 : nt_spool_claim(file->path);
}

nt_trace_file *nt_trace_file_create(const nt_process_names *names, unsigned number, nt_error *error)
{
    nt_trace_file *file = nt_alloc(1, sizeof(*file));

    file->path = nt_process_names_reserve(names, number, error);
    while (file->path) {
        claim(file, names->exact && strcmp(file->path, names->exact) == 0);
        if (file->fd != UV_EBUSY) {
            file->sidecar_stem = nt_strdup(file->path);
            return file;
        }
        free(file->path);
        file->path = nt_create_unique(names->stem, NT_TRACE_EXTENSION, error);
        file->was_renamed = true;
    }
    free(file);
    return NULL;
}

void nt_trace_file_open(nt_trace_file *file, uv_loop_t *loop, nt_callback *changed, void *owner)
{
    nt_spool_options options = {file->path, file->fd, file->is_special, changed, owner};

    file->spool = nt_spool_new(loop, &options);
    file->fd = -1;
}

bool nt_trace_file_is_used(const nt_trace_file *file)
{
    return file->spool && nt_spool_status_of(file->spool)->accepted > 0;
}

static void close_file(nt_trace_file *file)
{
    if (file->spool)
        nt_spool_close(file->spool);
    else if (file->fd >= 0)
        nt_file_close(file->fd);
    file->fd = -1;
}

void nt_trace_file_discard(nt_trace_file *file)
{
    uv_stat_t stat;

    close_file(file);
    if (file->is_placeholder && !nt_file_stat(file->path, &stat) && !stat.st_size) {
        nt_remove_sidecars(file->path);
        nt_file_remove(file->path);
    }
}

void nt_trace_file_judge(const nt_trace_file *file, const nt_record_config *config,
                         nt_trace_result *result)
{
    const nt_spool_status *spool = nt_spool_status_of(file->spool);
    const nt_tally *tally = &file->ending.tally;

    nt_trace_result_set(&result->path, nt_strdup(file->path));
    nt_trace_result_set(&result->reason, nt_strdup(file->ending.reason));
    result->tally = *tally;
    result->tally.bytes = spool->written;
    result->status = nt_tally_status(tally, nt_config_wants_names(config));
    if (spool->error || spool->written != tally->bytes)
        result->status = NT_TRUNCATED;
    if (!spool->error)
        return;
    nt_trace_result_set(&result->reason, nt_strdup("the process " NT_OUTRAN_DISK));
    result->error = nt_format("cannot write %s: %s", file->path,
                              spool->error == UV_ETIMEDOUT ? "the write does not return"
                                                           : uv_strerror(spool->error));
}

static void declare_lost(nt_trace_result *result, char *reason)
{
    nt_trace_result_lose(result, reason);
    nt_trace_result_set(&result->error, nt_format("%s is lost: %s", result->path, reason));
}

/* Another program's file is never overwritten, so the recording gets a new name beside it. */
static int put_aside(const nt_held_file *held, nt_trace_result *result)
{
    nt_error ignored;
    char *stem = nt_trace_stem(result->path);
    char *path = nt_create_unique(stem, NT_TRACE_EXTENSION, &ignored);
    int failure = path ? nt_held_file_copy(held, path) : UV_EEXIST;

    if (path && failure)
        nt_file_remove(path);
    if (failure) {
        free(path);
    } else {
        result->warning = nt_format("another file has taken the place of %s, so the recording is "
                                    "in %s",
                                    result->path, path);
        nt_trace_result_set(&result->path, path);
    }
    free(stem);
    return failure;
}

/* Undoes what others have done to the file, as far as that can be done. */
static void put_back(const nt_held_file *held, nt_trace_result *result)
{
    uv_stat_t stat;
    int failure;

    if (!nt_held_file_has_its_start(held)) {
        declare_lost(result, nt_strdup("another program emptied or overwrote it"));
        return;
    }
    if (!result->error && !nt_file_fstat(held->fd, &stat) && stat.st_size != held->written) {
        result->status = NT_TRUNCATED;
        nt_trace_result_set(&result->reason,
                            nt_strdup("another program changed the file's length"));
    }
    failure = nt_held_file_restore(held, result->path);
    if (failure == UV_EEXIST)
        failure = put_aside(held, result);
    if (failure)
        declare_lost(result, nt_format("it was deleted while it was recorded, and cannot be put "
                                       "back: %s",
                                       uv_strerror(failure)));
}

typedef enum {
    SEAL_DONE,
    SEAL_FAILED,
    SEAL_DISTURBED /* another program deleted, swapped or emptied the file meanwhile */
} seal_outcome;

static seal_outcome seal(nt_trace_file *file, const nt_held_file *held, const char *root,
                         const nt_record_config *config, nt_trace_result *result)
{
    bool wants_rundown = nt_config_wants_names(config) && !file->ending.has_its_names;
    nt_seal_request request = {
        .path = result->path,
        .sidecars_of = file->path,
        .closing_rundown = file->closing_rundown,
        .reason = result->reason,
        .command_line = result->command,
        .root = root,
        .rundown_expected = wants_rundown,
        .rundown_off = !wants_rundown && file->ending.was_cut,
        .tops_up = true,
        .header = file->ending.tally.header,
        .notes = &file->ending.notes,
    };
    nt_seal_result sealed;
    nt_error error;
    int failed = nt_seal(&request, &sealed, &error);

    result->status = sealed.status;
    result->tally = sealed.tally;
    if (failed && !result->error)
        result->error = nt_strdup(error.text);
    if (sealed.was_disturbed || !nt_held_file_matches(held, result->path))
        return SEAL_DISTURBED;
    return failed ? SEAL_FAILED : SEAL_DONE;
}

static void convert(const nt_record_config *config, nt_trace_result *result)
{
    nt_error error = {0};

    config->convert(result->path, config->format, &result->converted, &error);
    if (error.kind)
        nt_trace_result_set(&result->warning, nt_format("--format: %s", error.text));
    result->conversion_unwritten = error.kind == NT_E_IO;
}

/* SEAL_FAILED also stands for a file that needs a seal and cannot have one. */
static seal_outcome put_back_and_seal(nt_trace_file *file, const nt_held_file *held,
                                      const nt_held_pair *sidecars, const char *root,
                                      const nt_record_config *config, nt_trace_result *result)
{
    bool is_complete;

    put_back(held, result);
    if (result->is_lost)
        return SEAL_DONE;
    nt_held_pair_restore(sidecars, file->sidecar_stem);
    is_complete = result->status == NT_COMPLETE;
    if (file->ending.undecodable)
        return is_complete ? SEAL_DONE : SEAL_FAILED;
    /* Even a whole rundown lacks lines, tests, unloaded methods and precompiled stubs. */
    if (is_complete && !nt_config_wants_names(config))
        return SEAL_DONE;
    return seal(file, held, root, config, result);
}

void nt_trace_file_finalize(nt_trace_file *file, const nt_held_pair *sidecars, const char *root,
                            const nt_record_config *config, nt_trace_result *result)
{
    nt_held_file held = nt_spool_held_file(file->spool);
    seal_outcome outcome;
    int tries = 0;

    do {
        nt_trace_result_set(&result->error, NULL);
        nt_trace_file_judge(file, config, result);
        outcome = held.fd >= 0 ? put_back_and_seal(file, &held, sidecars, root, config, result)
                               : SEAL_DONE;
    } while (outcome == SEAL_DISTURBED && ++tries < MOST_SEALS);
    result->precedes_gap = file->ending.precedes_gap;
    /* A write that met the full disk only began the gap, if the file has been sealed since. */
    if (result->precedes_gap && outcome == SEAL_DONE && held.fd >= 0 && !result->is_lost)
        nt_trace_result_set(&result->error, NULL);
    if (outcome == SEAL_DONE && !file->is_special)
        nt_remove_sidecars(file->path);
    if (config->convert && held.fd >= 0 && !result->is_lost && !file->ending.undecodable &&
        result->status != NT_TRUNCATED)
        convert(config, result);
    close_file(file);
    nt_seal_notes_free(&file->ending.notes);
    nt_trace_result_stamp(result);
}

static int write_and_read_back(nt_trace_file *file, const nt_buf *bytes, nt_trace_result *result,
                               nt_error *error)
{
    int fault = file->fd < 0 ? file->fd : nt_file_truncate(file->fd, 0);
    nt_reading reading;

    if (!fault)
        fault = nt_file_write(file->fd, bytes->data, bytes->length, 0);
    close_file(file);
    if (fault)
        return nt_fail(error, NT_E_IO, "cannot write %s: %s", file->path, uv_strerror(fault));
    fault = nt_read_trace(file->path, &(nt_read_options){0}, &reading, error);
    result->tally = reading.tally;
    result->status = nt_tally_status(&reading.tally, false);
    nt_reading_free(&reading);
    return fault;
}

int nt_trace_file_write_whole(const nt_process_names *names, const nt_buf *bytes,
                              const nt_record_config *config, nt_trace_result *result,
                              nt_error *error)
{
    nt_trace_file *file = nt_trace_file_create(names, 0, error);
    bool is_ours = file && (file->fd >= 0 || file->is_placeholder);
    int failed = file ? write_and_read_back(file, bytes, result, error) : -1;

    if (!failed) {
        nt_trace_result_set(&result->path, nt_strdup(file->path));
        nt_remove_sidecars(file->path); /* an earlier run's */
        if (config->convert && result->tally.samples)
            convert(config, result);
        nt_trace_result_stamp(result);
    } else if (is_ours) {
        nt_file_remove(file->path);
    }
    nt_trace_file_free(file);
    return failed;
}

void nt_trace_file_free(nt_trace_file *file)
{
    if (!file)
        return;
    nt_spool_free(file->spool);
    nt_seal_notes_free(&file->ending.notes);
    free(file->sidecar_stem);
    free(file->closing_rundown);
    free(file->path);
    free(file);
}
