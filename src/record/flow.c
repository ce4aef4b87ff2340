#include "ntrace/record/flow.h"

#include "ntrace/base/list.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/mark.h"
#include "ntrace/nettrace/splitter.h"

/* A runtime flushes every 100 ms. After this much silence, nothing older is on its way. */
#define SILENCE (150 * NT_MILLISECOND)

typedef struct {
    nt_list link;
    char *label;
    uint64_t time;
} mark;

struct nt_flow {
    nt_flow_options options;
    nt_tap *tap;
    nt_decoder *decoder;
    const nt_tally *tally;
    nt_splitter *splitter;
    nt_buf made; /* bytes of our own making, until they are passed on */
    nt_error fault;
    uint64_t origin; /* the uv_hrtime() of the trace's start */
    nt_list marks;
    nt_marker marker;
    nt_timer *silence;
};

/*
 * The header's start time was read while the runtime served our request. If it lies in that span
 * the clock is ours. If not (a phone, a time namespace, macOS after sleep) the span is the best
 * guess.
 */
static void set_clock(nt_flow *flow)
{
    const nt_tap *tap = flow->tap;
    uint64_t start = nt_ticks_to_ns(&flow->tally->header, flow->tally->header.start_ticks);
    bool is_ours = start + NT_MILLISECOND >= tap->asked_at && start <= uv_hrtime() + NT_MILLISECOND;

    flow->origin = is_ours ? start : tap->asked_at + (tap->accepted_at - tap->asked_at) / 2;
}

static uint64_t to_ticks(const nt_flow *flow, uint64_t time)
{
    const nt_trace_header *header = &flow->tally->header;
    uint64_t since = time - NT_MIN(time, flow->origin);

    return header->start_ticks + since / NT_SECOND * header->frequency +
           since % NT_SECOND * header->frequency / NT_SECOND;
}

static void pass_made(nt_flow *flow)
{
    if (flow->splitter)
        nt_splitter_flush(flow->splitter);
    if (flow->made.length)
        flow->options.write(flow->options.owner, flow->made.data, flow->made.length);
    nt_buf_resize(&flow->made, 0);
}

static void write_mark(nt_flow *flow, const char *label, uint64_t timestamp)
{
    nt_buf *made = &flow->made;
    nt_error ignored;
    nt_block block;

    if (flow->splitter) {
        nt_splitter_mark(flow->splitter, label, timestamp);
    } else {
        nt_write_mark(&flow->marker, made, flow->tally->bytes, label, timestamp);
        for (size_t at = 0; nt_decode(flow->decoder, made->data + at, made->length - at, &block,
                                      &ignored) == NT_DECODED;)
            at += block.size;
    }
    pass_made(flow);
}

static void free_mark(mark *m)
{
    nt_list_remove(&m->link);
    free(m->label);
    free(m);
}

static void write_marks_up_to(nt_flow *flow, uint64_t timestamp)
{
    bool takes_marks = flow->tally->header.version == 4 && !flow->tally->ended && !flow->fault.kind;

    NT_LIST_EACH (link, &flow->marks) {
        mark *m = NT_OWNER(link, mark, link);

        if (!flow->tally->header.version || to_ticks(flow, m->time) > timestamp)
            break;
        if (takes_marks)
            write_mark(flow, m->label, to_ticks(flow, m->time));
        free_mark(m);
    }
}

static void on_silence(void *owner)
{
    write_marks_up_to(owner, UINT64_MAX);
}

void nt_flow_mark(nt_flow *flow, const char *label, uint64_t time)
{
    mark *m = nt_alloc(1, sizeof(*m));

    m->label = nt_strdup(label);
    m->time = time;
    nt_list_add(&flow->marks, &m->link);
    nt_timer_start(flow->silence, SILENCE);
}

bool nt_flow_holds_marks(const nt_flow *flow)
{
    return !nt_list_empty(&flow->marks);
}

void nt_flow_begin_file(nt_flow *flow)
{
    const nt_trace_header *header = &flow->tally->header;

    nt_splitter_begin(flow->splitter, header,
                      NT_MAX(flow->tally->settled_timestamp, header->start_ticks));
    pass_made(flow);
}

static void begin_session(nt_flow *flow)
{
    set_clock(flow);
    if (flow->splitter && flow->tally->header.version != 4)
        nt_fail(&flow->fault, NT_E_DAMAGED, "files of nettrace version 6 cannot be rotated");
    else if (flow->splitter)
        nt_flow_begin_file(flow);
}

static bool is_backlog(const nt_flow *flow, const nt_block *block)
{
    return block->kind == NT_BLOCK_EVENTS && flow->tap->stopped_at &&
           block->lowest_timestamp <= to_ticks(flow, flow->tap->stopped_at);
}

/* Returns the size of the block that it passed on; 0 if there is none yet. */
static size_t pass_block(nt_flow *flow, const char *bytes, size_t length)
{
    nt_error ignored;
    nt_block block;

    if (nt_flow_holds_marks(flow) &&
        nt_decoder_peek(flow->decoder, bytes, length, &block, &ignored) == NT_DECODED)
        write_marks_up_to(flow, block.kind == NT_BLOCK_END ? UINT64_MAX : block.highest_timestamp);
    if (nt_decode(flow->decoder, bytes, length, &block, &flow->fault) != NT_DECODED)
        return 0;
    if (block.kind == NT_BLOCK_HEADER)
        begin_session(flow);
    if (flow->fault.kind)
        return 0;
    if (flow->splitter && block.kind == NT_BLOCK_END)
        nt_splitter_end(flow->splitter);
    if (flow->splitter)
        pass_made(flow);
    else
        flow->options.write(flow->options.owner, bytes, block.size);
    if (is_backlog(flow, &block))
        nt_tap_cue(flow->tap, NT_ON_PROGRESS);
    flow->options.between_blocks(flow->options.owner);
    return block.size;
}

static void pass_raw(nt_flow *flow)
{
    nt_buf *input = &flow->tap->input;

    if (input->length)
        flow->options.write(flow->options.owner, input->data, input->length);
    nt_buf_resize(input, 0);
}

void nt_flow_advance(nt_flow *flow)
{
    nt_buf *input = &flow->tap->input;
    size_t at = 0;

    for (size_t size = 1; size && !flow->fault.kind && !flow->tally->ended; at += size)
        size = pass_block(flow, input->data + at, input->length - at);
    nt_buf_consume(input, at);
    if (flow->fault.kind)
        pass_raw(flow);
    if (nt_flow_holds_marks(flow))
        nt_timer_start(flow->silence, SILENCE);
    if (flow->tally->rundown_begun)
        nt_tap_cue(flow->tap, NT_ON_PROGRESS);
    /* A child of the target may have inherited the connection, and would keep it open. */
    if (flow->tally->ended)
        nt_tap_cue(flow->tap, NT_ON_STREAM_END);
}

void nt_flow_finish(nt_flow *flow)
{
    const nt_buf *input = &flow->tap->input;
    nt_block block;

    if (flow->tally->header.version)
        write_marks_up_to(flow, UINT64_MAX);
    else
        NT_LIST_EACH (link, &flow->marks)
            free_mark(NT_OWNER(link, mark, link));
    if (flow->tally->ended)
        return;
    if (flow->splitter && flow->tally->header.version) {
        nt_decode_cut_block(flow->decoder, input->data, input->length, &block);
        pass_made(flow);
    } else {
        pass_raw(flow);
    }
}

static void on_event(void *context, const nt_event *event)
{
    nt_flow *flow = context;

    if (flow->splitter)
        nt_splitter_event(flow->splitter, event);
    if (flow->options.event)
        flow->options.event(flow->options.owner, event);
}

static void on_lost(void *context, uint64_t capture_thread, uint32_t count)
{
    nt_splitter_lost(((nt_flow *)context)->splitter, capture_thread, count);
}

static void on_sequence_point(void *context, uint64_t timestamp)
{
    nt_splitter_sequence_point(((nt_flow *)context)->splitter, timestamp);
}

nt_flow *nt_flow_new(nt_tap *tap, const nt_flow_options *options)
{
    nt_flow *flow = nt_alloc(1, sizeof(*flow));
    nt_consumer consumer = {.event = options->event ? on_event : NULL, .context = flow};

    if (options->splits) {
        flow->splitter = nt_splitter_new(&flow->made);
        consumer = (nt_consumer){on_event, on_lost, on_sequence_point, flow, true};
    }
    flow->options = *options;
    flow->tap = tap;
    flow->decoder = nt_decoder_new(&consumer);
    flow->tally = nt_decoder_tally(flow->decoder);
    flow->silence = nt_timer_new(nt_runtime_loop(tap->runtime), on_silence, flow);
    nt_list_init(&flow->marks);
    return flow;
}

void nt_flow_free(nt_flow *flow)
{
    nt_timer_free(flow->silence);
    nt_splitter_free(flow->splitter);
    nt_decoder_free(flow->decoder);
    nt_buf_free(&flow->made);
    free(flow);
}

bool nt_flow_lags(const nt_flow *flow, uint64_t nanoseconds)
{
    return flow->tally->last_timestamp < to_ticks(flow, uv_hrtime() - nanoseconds);
}

bool nt_flow_has_heard(const nt_flow *flow, const char *provider)
{
    return nt_decoder_has_met(flow->decoder, provider);
}

const nt_tally *nt_flow_session_tally(const nt_flow *flow)
{
    return flow->tally;
}

const nt_tally *nt_flow_file_tally(const nt_flow *flow)
{
    return flow->splitter ? nt_splitter_tally(flow->splitter) : flow->tally;
}

const char *nt_flow_fault(const nt_flow *flow)
{
    return flow->fault.kind ? flow->fault.text : NULL;
}
