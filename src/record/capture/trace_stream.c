#include "trace_stream.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/injector.h"
#include "ntrace/nettrace/seal_tail.h"
#include "ntrace/nettrace/splitter.h"

/* A runtime flushes every 100 ms. After this much silence, nothing older is on its way. */
#define SILENCE (150 * NT_MILLISECOND)

/* Readers keep every stack until the next sequence point, and an idle runtime writes none. */
#define MOST_STACK_BYTES (8 * NT_MB)

/* How long, and how much of, the runtime's stream may wait for a source's late events. */
#define LONGEST_HOLD (500 * NT_MILLISECOND)
#define MOST_HELD_BYTES (4 * NT_MB)
#define HOLD_STEP (25 * NT_MILLISECOND)

struct nt_trace_stream {
    nt_trace_stream_options options;
    nt_eventpipe_session *session;
    nt_decoder *decoder;
    const nt_tally *tally; /* the decoder's */
    nt_error fault;
    uint64_t origin; /* the uv_hrtime() of the trace's start */

    nt_splitter *splitter; /* NULL unless it rewrites */
    nt_buf rewritten;      /* the splitter's blocks, until they are passed on */
    nt_decoder *file;      /* reads all that the file gets; without a splitter it is `decoder` */
    nt_seal_tail *notes;   /* of that file; NULL once they are taken */
    uint64_t earlier_events;
    uint64_t
        delivered; /* the newest timestamp before the last sequence point, as readers have it */

    nt_list sources;
    nt_injector injector;
    nt_timer *silence;
    nt_timer *hold; /* runs while a block waits for a source */
    bool sources_stopped;
    bool has_met_end, is_finishing; /* the end tag waits, since sources may have more to say */
};

/*
 * The header's start time was read while the runtime served our request. If it lies in that span
 * the clock is ours. If not (a phone, a time namespace, macOS after sleep) the span is the best
 * guess.
 */
static void set_clock(nt_trace_stream *stream)
{
    uint64_t asked_at = stream->session->asked_at, accepted_at = stream->session->accepted_at;
    uint64_t start = nt_ticks_to_ns(&stream->tally->header, stream->tally->header.start_ticks);
    bool is_ours = start + NT_MILLISECOND >= asked_at && start <= uv_hrtime() + NT_MILLISECOND;

    stream->origin = is_ours ? start : asked_at + (accepted_at - asked_at) / 2;
}

uint64_t nt_trace_stream_ticks(const nt_trace_stream *stream, uint64_t time)
{
    const nt_trace_header *header = &stream->tally->header;
    uint64_t since = time - NT_MIN(time, stream->origin);

    return header->start_ticks + since / NT_SECOND * header->frequency +
           since % NT_SECOND * header->frequency / NT_SECOND;
}

uint64_t nt_trace_stream_time(const nt_trace_stream *stream, uint64_t timestamp)
{
    return stream->origin + nt_trace_time(&stream->tally->header, timestamp);
}

/* Passes on blocks of our own making. */
static void pass_made(nt_trace_stream *stream, const nt_buf *blocks)
{
    nt_error ignored;
    nt_block block;

    if (!blocks->length)
        return;
    for (size_t at = 0; nt_decode(stream->file, blocks->data + at, blocks->length - at, &block,
                                  &ignored) == NT_DECODED;)
        at += block.size;
    stream->options.write(stream->options.owner, blocks->data, blocks->length);
}

static void pass_rewritten(nt_trace_stream *stream)
{
    nt_splitter_flush(stream->splitter);
    pass_made(stream, &stream->rewritten);
    nt_buf_resize(&stream->rewritten, 0);
}

/* Events can be added only to version 4, which is what every runtime sends. */
static bool takes_events(const nt_trace_stream *stream)
{
    return stream->tally->header.version == 4 && !stream->tally->ended && !stream->fault.kind;
}

void nt_trace_stream_inject(nt_trace_stream *stream, const nt_known_event *type,
                            const nt_event *event)
{
    const nt_tally *file = nt_decoder_tally(stream->file);
    uint64_t earliest =
        NT_MAX(NT_MAX(file->settled_timestamp, file->header.start_ticks), stream->delivered);
    nt_event placed = *event;

    placed.timestamp = NT_MAX(event->timestamp, earliest);
    if (takes_events(stream))
        nt_injector_add(&stream->injector, type, &placed);
}

static void fetch_events(nt_trace_stream *stream, uint64_t until)
{
    bool has_more = false;

    if (!stream->tally->header.version || !stream->notes)
        return;
    nt_injector_begin(&stream->injector, nt_decoder_tally(stream->file));
    NT_LIST_EACH (link, &stream->sources) {
        nt_event_source *source = NT_OWNER(link, nt_event_source, link);

        has_more |= source->inject(source, stream, until);
    }
    pass_made(stream, nt_injector_end(&stream->injector));
    if (has_more)
        nt_timer_start(stream->silence, SILENCE);
}

void nt_trace_stream_fetch_now(nt_trace_stream *stream, nt_event_source *source)
{
    if (!stream->tally->header.version || stream->is_finishing)
        return;
    nt_injector_begin(&stream->injector, nt_decoder_tally(stream->file));
    source->inject(source, stream, UINT64_MAX);
    pass_made(stream, nt_injector_end(&stream->injector));
}

/* `next_timestamp` is that of the runtime's next event: no event may cross a sequence point. */
static void let_stacks_lapse(nt_trace_stream *stream, uint64_t next_timestamp)
{
    uint64_t newest = nt_decoder_tally(stream->file)->last_timestamp;

    if (!stream->splitter || stream->injector.stack_bytes < MOST_STACK_BYTES ||
        next_timestamp < newest || !takes_events(stream))
        return;
    nt_splitter_sequence_point(stream->splitter, newest);
    pass_rewritten(stream);
}

static void on_silence(void *owner)
{
    nt_trace_stream *stream = owner;

    if (nt_timer_is_running(stream->hold)) {
        nt_timer_start(stream->silence, SILENCE);
        return;
    }
    let_stacks_lapse(stream, UINT64_MAX);
    fetch_events(stream, uv_hrtime() - SILENCE + NT_MILLISECOND);
}

void nt_trace_stream_expect_events(nt_trace_stream *stream)
{
    if (stream->session->state != NT_STATE_CLOSED && !nt_timer_is_running(stream->silence))
        nt_timer_start(stream->silence, SILENCE);
}

static void on_file_event(void *context, const nt_event *event)
{
    nt_trace_stream *stream = context;

    nt_seal_tail_add(stream->notes, event);
    if (!stream->splitter && stream->options.admit) {
        nt_event copy = *event;

        stream->options.admit(stream->options.owner, &copy);
    }
    if (stream->options.event)
        stream->options.event(stream->options.owner, event);
}

static void on_file_frame(void *context, uint64_t address)
{
    nt_trace_stream *stream = context;

    if (nt_seal_tail_add_frame(stream->notes, address) && stream->options.address)
        stream->options.address(stream->options.owner, address);
}

static void on_file_sequence_point(void *context, uint64_t timestamp)
{
    nt_trace_stream *stream = context;

    (void)timestamp;
    stream->delivered = nt_decoder_tally(stream->file)->last_timestamp;
    nt_injector_forget_stacks(&stream->injector);
}

static nt_decoder *new_file_decoder(nt_trace_stream *stream)
{
    bool is_watched = stream->options.event || (stream->options.admit && !stream->options.rewrites);

    nt_seal_tail_free(stream->notes);
    stream->notes = nt_seal_tail_new();
    return nt_decoder_new(
        &(nt_consumer){.event = on_file_event,
                       .frame = on_file_frame,
                       .skips_routine = !is_watched,
                       .sequence_point = on_file_sequence_point,
                       .context = stream,
                       .secrets = stream->options.rewrites ? NULL : stream->options.secrets});
}

/* The next three take the runtime's stream to the splitter. */

static void rewrite_event(void *context, const nt_event *event)
{
    nt_trace_stream *stream = context;
    nt_event kept = *event;

    if (!stream->options.admit || stream->options.admit(stream->options.owner, &kept))
        nt_splitter_event(stream->splitter, &kept);
    else if (event->lost_before)
        nt_splitter_lost(stream->splitter, event->capture_thread, event->lost_before);
}

static void rewrite_loss(void *context, uint64_t capture_thread, uint32_t count)
{
    nt_splitter_lost(((nt_trace_stream *)context)->splitter, capture_thread, count);
}

/* If the runtime fell behind, a source's newer events are in the file, and the point is untrue. */
static void rewrite_sequence_point(void *context, uint64_t timestamp)
{
    nt_trace_stream *stream = context;

    if (timestamp >= nt_decoder_tally(stream->file)->last_timestamp || stream->tally->rundown_begun)
        nt_splitter_sequence_point(stream->splitter, timestamp);
}

static void tell_sources_of_file(nt_trace_stream *stream)
{
    NT_LIST_EACH (link, &stream->sources) {
        nt_event_source *source = NT_OWNER(link, nt_event_source, link);

        if (source->begin_file)
            source->begin_file(source);
    }
    nt_trace_stream_expect_events(stream);
}

void nt_trace_stream_begin_file(nt_trace_stream *stream)
{
    nt_trace_header header = stream->tally->header;

    header.sample_period =
        (uint32_t)NT_MIN(NT_MAX(stream->options.sample_interval, header.sample_period), INT32_MAX);
    stream->earlier_events += nt_decoder_tally(stream->file)->events;
    nt_decoder_free(stream->file);
    stream->file = new_file_decoder(stream);
    nt_injector_free(&stream->injector);
    nt_splitter_begin(stream->splitter, &header,
                      NT_MAX(stream->tally->settled_timestamp, header.start_ticks));
    pass_rewritten(stream);
    tell_sources_of_file(stream);
}

static void begin_session(nt_trace_stream *stream)
{
    set_clock(stream);
    if (stream->splitter && stream->tally->header.version != 4)
        nt_fail(&stream->fault, NT_E_DAMAGED,
                "files of nettrace version 6 cannot be rotated, or given other samples");
    else if (stream->splitter)
        nt_trace_stream_begin_file(stream);
    else
        tell_sources_of_file(stream);
}

static bool is_backlog(const nt_trace_stream *stream, const nt_block *block)
{
    uint64_t stopped_at = stream->session->stopped_at;

    return block->kind == NT_BLOCK_EVENTS && stopped_at &&
           block->lowest_timestamp <= nt_trace_stream_ticks(stream, stopped_at);
}

static bool must_wait(const nt_trace_stream *stream, const nt_block *block)
{
    uint64_t time;

    if (!block->highest_timestamp || stream->session->state == NT_STATE_CLOSED ||
        stream->session->unread.length > MOST_HELD_BYTES)
        return false;
    time = nt_trace_stream_time(stream, block->highest_timestamp);
    NT_LIST_EACH (link, &stream->sources) {
        const nt_event_source *source = NT_OWNER(link, nt_event_source, link);

        if (source->complete_until && source->complete_until(source) < time)
            return uv_hrtime() < time + LONGEST_HOLD && time < uv_hrtime() + LONGEST_HOLD;
    }
    return false;
}

/* Whatever is no newer than the runtime's next block goes before it. */
static void make_way_for(nt_trace_stream *stream, const nt_block *block)
{
    if (block->kind == NT_BLOCK_EVENTS)
        let_stacks_lapse(stream, block->lowest_timestamp);
    if (block->kind == NT_BLOCK_END)
        fetch_events(stream, UINT64_MAX);
    else if (block->kind == NT_BLOCK_EVENTS || block->kind == NT_BLOCK_SEQUENCE_POINT)
        fetch_events(stream, nt_trace_stream_time(stream, block->highest_timestamp));
}

/* NT_THREADLESS says why a block with a ProcessInfo cannot be copied. */
static void pass_threadless(nt_trace_stream *stream, const nt_block *block)
{
    const nt_buf *made = nt_injector_rewrite(&stream->injector, stream->file, block);

    stream->options.write(stream->options.owner, made->data, made->length);
}

/* Returns the size of the block that it passed on; 0 if there is none yet. */
static size_t pass_block(nt_trace_stream *stream, char *bytes, size_t length)
{
    uint64_t process_infos;
    nt_error ignored;
    nt_block block;

    if (nt_decoder_peek(stream->decoder, bytes, length, &block, &ignored) == NT_DECODED) {
        stream->has_met_end = block.kind == NT_BLOCK_END;
        if (stream->has_met_end && !stream->is_finishing)
            return 0;
        if (must_wait(stream, &block)) {
            nt_timer_start(stream->hold, HOLD_STEP);
            return 0;
        }
        make_way_for(stream, &block);
    }
    process_infos = stream->tally->process_infos;
    if (nt_decode(stream->decoder, bytes, length, &block, &stream->fault) != NT_DECODED)
        return 0;
    if (block.kind == NT_BLOCK_HEADER)
        begin_session(stream);
    if (stream->fault.kind)
        return 0;
    if (stream->splitter && block.kind == NT_BLOCK_END)
        nt_splitter_end(stream->splitter);
    if (stream->splitter)
        pass_rewritten(stream);
    else if (stream->tally->process_infos > process_infos && takes_events(stream))
        pass_threadless(stream, &block);
    else
        stream->options.write(stream->options.owner, bytes, block.size);
    if (is_backlog(stream, &block))
        nt_eventpipe_session_input(stream->session, NT_INPUT_PROGRESS);
    return block.size;
}

static void pass_undecoded(nt_trace_stream *stream)
{
    nt_buf *unread = &stream->session->unread;
    size_t length = unread->length;

    /* They would make no sense after rewritten blocks, and may have what `admit` takes out. */
    if (stream->splitter && stream->tally->header.version == 4)
        length = 0;
    else if (stream->fault.kind)
        nt_mask_bytes(stream->options.secrets, unread->data, length);
    else if (length)
        length = nt_decode_rest(stream->decoder, unread->data, length);
    if (length)
        stream->options.write(stream->options.owner, unread->data, length);
    nt_buf_resize(unread, 0);
}

void nt_trace_stream_advance(nt_trace_stream *stream)
{
    nt_buf *unread = &stream->session->unread;
    size_t at = 0;

    nt_timer_stop(stream->hold);
    for (size_t size = 1; size && !stream->fault.kind && !stream->tally->ended; at += size)
        size = pass_block(stream, unread->data + at, unread->length - at);
    nt_buf_consume(unread, at);
    if (stream->fault.kind)
        pass_undecoded(stream);
    if (stream->tally->rundown_begun) {
        nt_trace_stream_stop_sources(stream);
        nt_eventpipe_session_input(stream->session, NT_INPUT_PROGRESS);
    }
    /* A child of the target may have inherited the connection, and would keep it open. */
    if (stream->has_met_end)
        nt_eventpipe_session_input(stream->session, NT_INPUT_STREAM_END);
}

/* The session's owner has more to do after an advance, so it is told as if bytes had come. */
static void on_hold_over(void *owner)
{
    nt_trace_stream *stream = owner;

    stream->session->options.received(stream->session->options.owner);
}

void nt_trace_stream_stop_sources(nt_trace_stream *stream)
{
    if (stream->sources_stopped)
        return;
    stream->sources_stopped = true;
    NT_LIST_EACH (link, &stream->sources) {
        nt_event_source *source = NT_OWNER(link, nt_event_source, link);

        if (source->stop)
            source->stop(source);
    }
}

void nt_trace_stream_flush(nt_trace_stream *stream)
{
    nt_trace_stream_stop_sources(stream);
    if (stream->session->unread.length)
        nt_trace_stream_advance(stream);
    fetch_events(stream, UINT64_MAX);
}

nt_seal_notes nt_trace_stream_take_notes(nt_trace_stream *stream)
{
    nt_seal_notes notes = {stream->notes, nt_decoder_fork(stream->file)};

    stream->notes = NULL;
    return notes;
}

void nt_trace_stream_finish(nt_trace_stream *stream)
{
    const nt_buf *unread = &stream->session->unread;
    nt_block block;

    stream->is_finishing = true;
    nt_trace_stream_flush(stream);
    nt_timer_stop(stream->silence);
    if (stream->tally->ended)
        return;
    if (stream->splitter && stream->tally->header.version) {
        nt_decode_cut_block(stream->decoder, unread->data, unread->length, &block);
        pass_rewritten(stream);
    } else {
        pass_undecoded(stream);
    }
}

nt_trace_stream *nt_trace_stream_new(nt_eventpipe_session *session,
                                     const nt_trace_stream_options *options)
{
    nt_trace_stream *stream = nt_alloc(1, sizeof(*stream));

    stream->options = *options;
    stream->session = session;
    stream->decoder = stream->file = new_file_decoder(stream);
    if (options->rewrites) {
        stream->splitter = nt_splitter_new(&stream->rewritten);
        stream->decoder =
            nt_decoder_new(&(nt_consumer){rewrite_event, rewrite_loss, rewrite_sequence_point,
                                          stream, true, .secrets = options->secrets});
    }
    stream->tally = nt_decoder_tally(stream->decoder);
    stream->silence = nt_timer_new(nt_runtime_loop(session->runtime), on_silence, stream);
    stream->hold = nt_timer_new(nt_runtime_loop(session->runtime), on_hold_over, stream);
    nt_list_init(&stream->sources);
    return stream;
}

void nt_trace_stream_free(nt_trace_stream *stream)
{
    if (!stream)
        return;
    NT_LIST_EACH (link, &stream->sources) {
        nt_event_source *source = NT_OWNER(link, nt_event_source, link);

        if (source->free)
            source->free(source);
    }
    if (stream->file != stream->decoder)
        nt_decoder_free(stream->file);
    nt_decoder_free(stream->decoder);
    nt_seal_tail_free(stream->notes);
    nt_splitter_free(stream->splitter);
    nt_injector_free(&stream->injector);
    nt_timer_free(stream->silence);
    nt_timer_free(stream->hold);
    nt_buf_free(&stream->rewritten);
    free(stream);
}

void nt_trace_stream_add_source(nt_trace_stream *stream, nt_event_source *source)
{
    nt_list_add(&stream->sources, &source->link);
}

bool nt_trace_stream_lags(const nt_trace_stream *stream, uint64_t nanoseconds)
{
    return stream->tally->last_timestamp < nt_trace_stream_ticks(stream, uv_hrtime() - nanoseconds);
}

bool nt_trace_stream_has_heard(const nt_trace_stream *stream, const char *provider)
{
    return nt_decoder_has_met(stream->decoder, provider);
}

const nt_tally *nt_trace_stream_session_tally(const nt_trace_stream *stream)
{
    return stream->tally;
}

const nt_tally *nt_trace_stream_file_tally(const nt_trace_stream *stream)
{
    return nt_decoder_tally(stream->file);
}

uint64_t nt_trace_stream_events(const nt_trace_stream *stream)
{
    return stream->earlier_events + nt_decoder_tally(stream->file)->events;
}

const char *nt_trace_stream_fault(const nt_trace_stream *stream)
{
    return stream->fault.kind ? stream->fault.text : NULL;
}
