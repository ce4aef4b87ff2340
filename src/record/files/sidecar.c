#include "sidecar.h"

#include "ntrace/nettrace/decoder.h"
#include "spool.h"

/* A rundown has to fit in the buffer, which the runtime allocates only as it fills. */
#define BUFFER_MB 256

/* Methods loaded and unloaded, modules loaded and unloaded, precompiled entry points, IL maps. */
static const uint32_t name_events[] = {143, 144, 152, 153, 159, 190};

static const nt_provider names_provider = {
    .name = NT_RUNTIME_PROVIDER,
    .keywords = NT_KEYWORD_JIT | NT_KEYWORD_LOADER | NT_KEYWORD_IL_MAPS | NT_KEYWORD_PRECOMPILED,
    .level = NT_LEVEL_VERBOSE,
    .only_ids = name_events,
    .only_id_count = NT_COUNT(name_events),
};

/* A session needs a provider, and this one does not exist. */
static const nt_provider silent_provider = {.name = "ntrace-checkpoint", .level = 1};

static const nt_session_spec specs[] = {
    [NT_SIDECAR_NAMES] = {&names_provider, 1, BUFFER_MB, 0, true},
    [NT_SIDECAR_CHECKPOINT] = {&silent_provider, 1, BUFFER_MB, NT_USUAL_RUNDOWN, true},
};

struct nt_sidecar {
    nt_sidecar_kind kind;
    const nt_secrets *secrets;
    nt_decoder *decoder;
    bool has_failed; /* to decode the stream */
    nt_eventpipe_session *session;
    nt_spool *spool;
    nt_callback *changed;
    void *owner;
};

/* A block is written once it is whole, since only then can it be masked. */
static void pass_on(nt_sidecar *sidecar)
{
    nt_buf *input = &sidecar->session->unread;
    size_t at = 0;

    while (!sidecar->has_failed && at < input->length) {
        nt_error ignored;
        nt_block block;
        nt_decode_result result =
            nt_decode(sidecar->decoder, input->data + at, input->length - at, &block, &ignored);

        sidecar->has_failed = result == NT_DECODE_FAILED;
        if (result != NT_DECODED)
            break;
        at += block.size;
    }
    if (sidecar->has_failed && at < input->length) {
        nt_mask_bytes(sidecar->secrets, input->data + at, input->length - at);
        at = input->length;
    } else if (sidecar->session->state == NT_STATE_CLOSED && at < input->length) {
        at += nt_decode_rest(sidecar->decoder, input->data + at, input->length - at);
        nt_buf_resize(input, at);
    }
    if (at)
        nt_spool_write(sidecar->spool, input->data, at);
    nt_buf_consume(input, at);
}

static void on_change(void *owner)
{
    nt_sidecar *sidecar = owner;

    if (sidecar->session->state == NT_STATE_CLOSED) {
        pass_on(sidecar);
        nt_spool_drain(sidecar->spool, sidecar->session->options.stop_timeout);
    }
    nt_eventpipe_session_throttle(sidecar->session, nt_spool_is_full(sidecar->spool));
    sidecar->changed(sidecar->owner);
}

static void on_bytes(void *owner)
{
    nt_sidecar *sidecar = owner;

    pass_on(sidecar);
    if (sidecar->kind == NT_SIDECAR_CHECKPOINT) {
        nt_eventpipe_session_input(sidecar->session, NT_INPUT_STOP);
        nt_eventpipe_session_input(sidecar->session, NT_INPUT_PROGRESS);
    }
    on_change(sidecar);
}

nt_sidecar *nt_sidecar_open(nt_runtime *runtime, nt_sidecar_kind kind, const char *path,
                            const nt_record_config *config, const nt_secrets *secrets,
                            nt_callback *changed, void *owner)
{
    nt_sidecar *sidecar = nt_alloc(1, sizeof(*sidecar));
    nt_eventpipe_session_options options = {
        .spec = specs[kind],
        .connect_timeout = config->connect_timeout,
        .stop_timeout = config->stop_timeout,
        .received = on_bytes,
        .closed = on_change,
        .owner = sidecar,
    };

    sidecar->kind = kind;
    sidecar->secrets = secrets;
    sidecar->decoder = nt_decoder_new(&(nt_consumer){.secrets = secrets});
    sidecar->session = nt_eventpipe_session_open(runtime, &options);
    sidecar->spool = nt_spool_new(nt_runtime_loop(runtime),
                                  &(nt_spool_options){path, -1, false, on_change, sidecar});
    sidecar->changed = changed;
    sidecar->owner = owner;
    return sidecar;
}

void nt_sidecar_input(nt_sidecar *sidecar, nt_input input)
{
    if (sidecar)
        nt_eventpipe_session_input(sidecar->session, input);
}

bool nt_sidecar_is_done(const nt_sidecar *sidecar)
{
    return !sidecar ||
           (sidecar->session->state == NT_STATE_CLOSED && nt_spool_is_idle(sidecar->spool));
}

bool nt_sidecar_has_rundown(const nt_sidecar *sidecar)
{
    return sidecar && sidecar->kind == NT_SIDECAR_CHECKPOINT &&
           nt_tally_rundown(nt_decoder_tally(sidecar->decoder)) == NT_RUNDOWN_FULL;
}

bool nt_sidecar_is_unreachable(const nt_sidecar *sidecar)
{
    return sidecar && sidecar->session->is_unreachable;
}

bool nt_sidecar_lacked_room(const nt_sidecar *sidecar)
{
    return sidecar && nt_spool_status_of(sidecar->spool)->error == UV_ENOSPC;
}

const char *nt_sidecar_failure(const nt_sidecar *sidecar)
{
    const nt_spool_status *spool = sidecar ? nt_spool_status_of(sidecar->spool) : NULL;

    if (!sidecar)
        return NULL;
    if (spool->error)
        return uv_strerror(spool->error);
    if (spool->is_altered)
        return "another program has changed the file that holds them";
    return !sidecar->session->accepted_at && sidecar->session->state == NT_STATE_CLOSED
               ? "the runtime did not grant a second session"
               : NULL;
}

nt_held_file nt_sidecar_held_file(const nt_sidecar *sidecar)
{
    return sidecar ? nt_spool_held_file(sidecar->spool) : (nt_held_file){-1};
}

void nt_sidecar_free(nt_sidecar *sidecar)
{
    if (!sidecar)
        return;
    nt_eventpipe_session_free(sidecar->session);
    nt_spool_free(sidecar->spool);
    nt_decoder_free(sidecar->decoder);
    free(sidecar);
}
