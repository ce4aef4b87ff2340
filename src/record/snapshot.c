#include "ntrace/record/snapshot.h"

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/record/outcome.h"

/* Time for the runtime to flush, and for the spool to write, what came before the request. */
#define SETTLING_TIME (250 * NT_MILLISECOND)

/* People take snapshots of processes that hang. The names session serves if this runs out. */
#define CHECKPOINT_PATIENCE (3 * NT_SECOND)

typedef struct {
    cJSON *traces;
    nt_error error;
    size_t pending;
    nt_snapshot_cb *done;
    void *owner;
} batch;

typedef struct {
    batch *batch;
    nt_capture *capture;
    nt_part *part;
    nt_sidecar *checkpoint;
    nt_timer *settling, *review;
    char *output, *checkpoint_path;
    uv_work_t work;
    nt_seal_request request;
    nt_seal_result result;
    nt_error error;
} copy;

static void release_batch(batch *b)
{
    cJSON *reply;

    if (--b->pending)
        return;
    reply = b->error.kind ? nt_message_from_error(&b->error) : nt_message_new("snapshot");
    nt_json_set(reply, "traces", b->traces);
    b->done(b->owner, reply);
    free(b);
}

static void seal(uv_work_t *work)
{
    copy *c = NT_OWNER(work, copy, work);

    if (!nt_seal(&c->request, &c->result, &c->error))
        c->error.kind = NT_E_NONE;
    nt_file_remove(c->checkpoint_path);
}

static void on_sealed(uv_work_t *work, int status)
{
    copy *c = NT_OWNER(work, copy, work);

    (void)status;
    if (c->error.kind)
        c->batch->error = c->error;
    else
        cJSON_AddItemToArray(c->batch->traces,
                             nt_describe_trace(&c->capture->identity, c->output,
                                               nt_status_name(c->result.status), &c->result.tally));
    c->part->holds--;
    nt_capture_wake(c->capture);
    release_batch(c->batch);
    free(c->output);
    free(c->checkpoint_path);
    free(c);
}

static void review(void *owner)
{
    copy *c = owner;
    bool wants_names = nt_config_wants_names(c->capture->recorder->config);

    if (nt_timer_is_running(c->settling) || !nt_sidecar_is_done(c->checkpoint))
        return;
    nt_sidecar_free(c->checkpoint);
    nt_timer_free(c->settling);
    nt_timer_free(c->review);
    c->request = (nt_seal_request){
        .path = c->part->path,
        .output = c->output,
        .length = nt_spool_status_of(c->part->spool)->written,
        .closing_rundown = c->checkpoint_path,
        .reason = "the process gave no rundown for the snapshot",
        .command_line = c->capture->identity.command,
        .rundown_expected = wants_names,
        .rundown_off = !wants_names,
    };
    uv_queue_work(&c->capture->recorder->loop, &c->work, seal, on_sealed);
}

static void wake(void *owner)
{
    nt_timer_start(((copy *)owner)->review, 0);
}

static char *name_copy(nt_namer *namer, const nt_capture *capture, nt_error *error)
{
    char *path;

    if (namer->folder) {
        nt_series series = nt_namer_begin(namer, &capture->identity);

        path = nt_namer_next(namer, &series, false, error);
        nt_namer_end(namer, &series, true);
    } else {
        char *trace = nt_trace_stem(capture->part->path), *stem = nt_format("%s.snapshot", trace);

        path = nt_create_unique(stem, NT_TRACE_EXTENSION, error);
        free(trace);
        free(stem);
    }
    return path;
}

static void start_copy(batch *b, nt_capture *capture, char *output)
{
    nt_record_config hasty = *capture->recorder->config;
    copy *c = nt_alloc(1, sizeof(*c));

    b->pending++;
    c->batch = b;
    c->capture = capture;
    c->part = capture->part;
    c->part->holds++;
    c->output = output;
    c->checkpoint_path = nt_path_temporary(output);
    c->review = nt_timer_new(&capture->recorder->loop, review, c);
    c->settling = nt_timer_new(&capture->recorder->loop, review, c);
    nt_timer_start(c->settling, SETTLING_TIME);
    hasty.connect_timeout = hasty.stop_timeout = CHECKPOINT_PATIENCE;
    if (nt_config_wants_names(&hasty))
        c->checkpoint = nt_sidecar_open(capture->runtime, NT_SIDECAR_CHECKPOINT, c->checkpoint_path,
                                        &hasty, wake, c);
}

void nt_snapshot(nt_recorder *recorder, const char *output, nt_snapshot_cb *done, void *owner)
{
    batch *b = nt_alloc(1, sizeof(*b));
    nt_namer namer = {0};
    nt_error error;

    *b = (batch){.traces = cJSON_CreateArray(), .pending = 1, .done = done, .owner = owner};
    if (*output)
        nt_namer_init(&namer, output, &b->error);
    NT_LIST_EACH (link, &recorder->captures) {
        nt_capture *capture = NT_OWNER(link, nt_capture, link);
        char *path;

        if (b->error.kind || capture->tap->state != NT_STATE_STREAMING ||
            nt_spool_status_of(capture->part->spool)->special)
            continue;
        if ((path = name_copy(&namer, capture, &error)) != NULL)
            start_copy(b, capture, path);
        else
            b->error = error;
    }
    if (b->pending == 1 && !b->error.kind)
        nt_fail(&b->error, NT_E_NO_SESSION,
                "session '%s' is not recording any process to a file now",
                nt_json_text(recorder->entry, "session"));
    nt_namer_free(&namer);
    release_batch(b);
}
