#include "ntrace/nettrace/decoder.h"

#include <string.h>

#include "flaws.h"
#include "masking.h"
#include "ntrace/base/text.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/own_events.h"
#include "stacks.h"
#include "threads.h"
#include "types.h"

enum {
    QUICK_IDS = 256, /* types with a lower id are found without a hash table */
    /*
     * Only the rundown provider's events in this range show that a rundown of names has begun. It
     * sends others even when none was asked for, as under the gc-collect profile.
     */
    FIRST_RUNDOWN_ID = 141,
    LAST_RUNDOWN_ID = 186
};

struct nt_decoder {
    nt_consumer consumer;
    nt_tally tally;
    uint64_t offset;
    uint64_t rundown_thread;
    nt_types types;
    const nt_event_type *quick_types[QUICK_IDS]; /* runtimes count ids from 1 */
    nt_stacks stacks;
    nt_threads threads;
    nt_masker masker;
    uint64_t *own_frames; /* of `own_stack` */
    size_t own_capacity;
    nt_stack own_stack; /* a copy of the event's, in the space of its process */
};

/* A record's header. A compressed one holds only what differs from the one before. */
typedef struct {
    nt_event event;
    uint32_t type_id, stack_id, sequence;
    uint64_t thread, capture_thread, labels; /* in version 6, indexes */
} record;

static int malformed(nt_error *error, const char *what)
{
    return nt_fail(error, NT_E_DAMAGED, "a block of %s is malformed", what);
}

/* A number of `bits` bits, at seven to a byte. One that takes more room is damage. */
static inline uint64_t take_long_var(nt_cursor *input, int bits)
{
    const uint8_t *start = input->at;
    uint64_t value = nt_take_var(input);

    if (bits < 64 && (input->at - start > (bits + 6) / 7 || value >> bits))
        nt_cursor_fail(input);
    return value;
}

/* The same, but faster for numbers of up to three bytes, which nearly all are. */
static inline uint64_t take_var(nt_cursor *input, int bits)
{
    const uint8_t *at = input->at;

    if (input->end - at < 3)
        return take_long_var(input, bits);
    if (at[0] < 0x80) {
        input->at += 1;
        return at[0];
    }
    if (at[1] < 0x80) {
        input->at += 2;
        return (at[0] & 0x7FU) | (uint32_t)at[1] << 7;
    }
    if (at[2] < 0x80) {
        input->at += 3;
        return (at[0] & 0x7FU) | (at[1] & 0x7FU) << 7 | (uint32_t)at[2] << 14;
    }
    return take_long_var(input, bits);
}

static inline void take_guid(nt_cursor *input, uint8_t guid[16])
{
    const uint8_t *bytes = nt_take(input, 16);

    if (bytes)
        memcpy(guid, bytes, 16);
}

/* Updates `last` from the next record, and returns the NT_RECORD_* flags of what changed. */
static inline unsigned take_compressed(nt_cursor *input, record *last, bool version_6)
{
    unsigned flags = nt_take_u8(input);

    last->sequence++;
    /* Most records of a large trace are the sample of one more idle thread. */
    if (flags == NT_RECORD_THREAD) {
        last->thread = take_var(input, 64);
        last->event.timestamp += take_var(input, 64);
        last->event.payload = nt_take(input, last->event.payload_size);
        return NT_RECORD_THREAD;
    }
    if (flags & NT_RECORD_TYPE)
        last->type_id = (uint32_t)take_var(input, 32);
    if (flags & NT_RECORD_CAPTURE) {
        last->sequence += (uint32_t)take_var(input, 32);
        last->capture_thread = take_var(input, 64);
        last->event.processor = (uint32_t)take_var(input, 32);
    }
    if (flags & NT_RECORD_THREAD)
        last->thread = take_var(input, 64);
    if (flags & NT_RECORD_STACK)
        last->stack_id = (uint32_t)take_var(input, 32);
    last->event.timestamp += take_var(input, 64);
    if (flags & (NT_RECORD_ACTIVITY | NT_RECORD_RELATED)) {
        if (version_6 && (flags & NT_RECORD_ACTIVITY))
            last->labels = take_var(input, 32);
        if (!version_6 && (flags & NT_RECORD_ACTIVITY))
            take_guid(input, last->event.activity);
        if (!version_6 && (flags & NT_RECORD_RELATED))
            take_guid(input, last->event.related_activity);
    }
    if (flags & NT_RECORD_SIZE)
        last->event.payload_size = (uint32_t)take_var(input, 32);
    last->event.payload = nt_take(input, last->event.payload_size);
    return flags;
}

/*
 * The same for a record that is not compressed. Its bit for "sorted" is ignored, because the
 * specification and TraceEvent give it opposite meanings.
 */
static unsigned take_plain(nt_cursor input, record *last, bool version_6, nt_cursor *rest)
{
    nt_take_u32(&input);
    last->type_id = nt_take_u32(&input) & INT32_MAX;
    last->sequence = nt_take_u32(&input);
    last->thread = nt_take_u64(&input);
    last->capture_thread = nt_take_u64(&input);
    last->event.processor = nt_take_u32(&input);
    last->stack_id = nt_take_u32(&input);
    last->event.timestamp = nt_take_u64(&input);
    if (version_6) {
        last->labels = nt_take_u32(&input);
    } else {
        take_guid(&input, last->event.activity);
        take_guid(&input, last->event.related_activity);
    }
    last->event.payload_size = nt_take_u32(&input);
    last->event.payload = nt_take(&input, last->event.payload_size);
    if (!version_6)
        nt_take(&input, (0 - last->event.payload_size) % 4);
    *rest = input;
    return 0xFFU & ~(unsigned)NT_RECORD_SORTED;
}

static int check_threads(const nt_decoder *decoder, nt_error *error)
{
    if (nt_threads_size(&decoder->threads) <= NT_MAX_THREADS)
        return 0;
    return nt_fail(error, NT_E_LIMIT, "it passes the limit of %d threads or lists of labels",
                   NT_MAX_THREADS);
}

static void count_lost(nt_decoder *decoder, uint64_t thread, uint32_t count)
{
    nt_tally *tally = &decoder->tally;

    tally->lost += count;
    /* DCEndComplete is small enough to fit a full buffer; the loss then shows only after it. */
    if (tally->rundown_begun && thread == decoder->rundown_thread)
        tally->rundown_lost += count;
}

static void count_rundown(nt_decoder *decoder, const nt_event *event)
{
    nt_tally *tally = &decoder->tally;
    nt_event_kind kind = event->type->kind;

    if (!tally->rundown_begun || event->capture_thread != decoder->rundown_thread) {
        /* Events lost just before this one were rundown, unless this one opens the rundown. */
        if (!tally->rundown_begun && kind != NT_EVENT_RUNDOWN_BEGIN)
            tally->rundown_lost += event->lost_before;
        tally->rundown_begun = true;
        decoder->rundown_thread = event->capture_thread;
    }
    tally->rundown_events++;
    tally->rundown_ended |= kind == NT_EVENT_RUNDOWN_END;
}

static bool is_notable(const nt_event_type *type)
{
    return type->is_rundown || type->kind == NT_EVENT_MARK || type->kind == NT_EVENT_SEAL ||
           type->exposure;
}

static void meet_notable(nt_decoder *decoder, nt_event *event)
{
    nt_event_kind kind = event->type->kind;

    if (event->thread == NT_THREADLESS)
        event->thread = nt_restored_thread(event);
    if (event->capture_thread == NT_NAMES_THREAD)
        decoder->tally.has_read_names = true;
    else if (event->type->is_rundown && event->capture_thread != NT_OWN_THREAD &&
             (decoder->tally.rundown_begun ||
              (event->type->id >= FIRST_RUNDOWN_ID && event->type->id <= LAST_RUNDOWN_ID)))
        count_rundown(decoder, event);
    decoder->tally.marks += kind == NT_EVENT_MARK;
    decoder->tally.sealed |= kind == NT_EVENT_SEAL;
    decoder->tally.process_infos += kind == NT_EVENT_PROCESS_INFO;
    if (event->type->exposure && decoder->consumer.secrets)
        nt_mask_event(event, decoder->consumer.secrets, &decoder->masker);
}

static inline const nt_event_type *find_type(nt_decoder *decoder, uint32_t id)
{
    if (id >= QUICK_IDS)
        return nt_types_find(&decoder->types, id);
    if (!decoder->quick_types[id])
        decoder->quick_types[id] = nt_types_find(&decoder->types, id);
    return decoder->quick_types[id];
}

/* Returns where the sequence number of the record's capture thread is kept. */
static uint64_t *switch_thread(nt_decoder *decoder, record *now)
{
    nt_event *event = &now->event;
    uint64_t *sequence = nt_threads_advance(&decoder->threads, now->capture_thread,
                                            now->sequence - 1, &event->lost_before);

    event->capture_thread = nt_threads_id(&decoder->threads, now->capture_thread);
    count_lost(decoder, event->capture_thread, event->lost_before);
    return sequence;
}

/* Leaves `content` at the records, and says whether they are compressed. */
static bool take_block_header(nt_cursor *content)
{
    uint16_t size = nt_take_u16(content);
    uint16_t flags = nt_take_u16(content);

    if (size < NT_EVENT_BLOCK_HEADER)
        nt_cursor_fail(content);
    else
        nt_take(content, size - 4U);
    return flags & 1;
}

static inline unsigned take_record(nt_cursor *input, record *last, bool compressed, bool version_6)
{
    nt_cursor rest; /* a copy, so that the compiler can keep the caller's cursor in registers */
    unsigned flags;

    if (compressed)
        return take_compressed(input, last, version_6);
    flags = take_plain(*input, last, version_6, &rest);
    *input = rest;
    return flags;
}

static int define_type(nt_decoder *decoder, nt_cursor definition, nt_error *error)
{
    memset(decoder->quick_types, 0, sizeof(decoder->quick_types));
    return nt_types_define(&decoder->types, &decoder->tally.header, definition,
                           decoder->consumer.strict, error);
}

/* Processes that share a file also share its stacks. */
static void resolve_process(nt_decoder *decoder, record *now)
{
    nt_event *event = &now->event;
    nt_stack *stack = nt_stacks_find(&decoder->stacks, now->stack_id);

    nt_threads_owner(&decoder->threads, now->thread, event);
    event->stack = stack;
    if (!stack || !event->space)
        return;
    NT_GROW(decoder->own_frames, stack->depth, decoder->own_capacity);
    for (uint32_t i = 0; i < stack->depth; i++)
        decoder->own_frames[i] = stack->frames[i] ^ event->space;
    decoder->own_stack = (nt_stack){decoder->own_frames, stack->depth};
    event->stack = &decoder->own_stack;
}

NT_OUT_OF_LINE static void resolve_version_6(nt_decoder *decoder, record *now, unsigned changed)
{
    nt_event *event = &now->event;

    event->thread = nt_threads_id(&decoder->threads, now->thread);
    if (changed & (NT_RECORD_TYPE | NT_RECORD_ACTIVITY)) {
        nt_overrides overrides = nt_threads_label(&decoder->threads, now->labels, event);

        event->type = find_type(decoder, now->type_id);
        if (overrides.has_any)
            event->type = nt_types_override(&decoder->types, event->type, &overrides);
    }
    if (decoder->tally.header.is_shared)
        resolve_process(decoder, now);
}

/* Brings now->event up to date with the `changed` parts of its record. False if it has no type. */
static inline bool resolve(nt_decoder *decoder, record *now, unsigned changed, bool version_6)
{
    nt_event *event = &now->event;

    if (changed & NT_RECORD_TYPE) {
        event->type = find_type(decoder, now->type_id);
        if (!event->type)
            return false;
    }
    if (changed & NT_RECORD_STACK)
        event->stack = nt_stacks_find(&decoder->stacks, now->stack_id);
    event->thread = now->thread;
    if (version_6)
        resolve_version_6(decoder, now, changed);
    event->sorted = changed & NT_RECORD_SORTED;
    event->lost_before = 0;
    return true;
}

static inline void count_event(nt_decoder *decoder, nt_event *event)
{
    nt_tally *tally = &decoder->tally;

    if (event->timestamp < tally->first_timestamp || !tally->events)
        tally->first_timestamp = event->timestamp;
    tally->last_timestamp = NT_MAX(tally->last_timestamp, event->timestamp);
    if (event->sorted)
        tally->settled_timestamp = event->timestamp;
    tally->events++;
    if (event->type->kind == NT_EVENT_SAMPLE) {
        tally->samples++;
        tally->sampler_thread = event->capture_thread;
    } else if (event->type->kind == NT_EVENT_CPU_SAMPLE) {
        tally->cpu_samples++;
    } else if (is_notable(event->type) || event->thread == NT_THREADLESS) {
        meet_notable(decoder, event);
    }
}

/* In version 6, other readers refuse the index of a thread that was never described. */
static bool is_unknown_thread(const nt_decoder *decoder, uint64_t key)
{
    return decoder->tally.header.version >= 6 && !nt_map_find(&decoder->threads.ids, key);
}

static inline bool is_flawed(const nt_decoder *decoder, const record *now, bool version_6)
{
    if (version_6 && (is_unknown_thread(decoder, now->thread) ||
                      is_unknown_thread(decoder, now->capture_thread) ||
                      (now->labels && !nt_map_find(&decoder->threads.labels, now->labels))))
        return true;
    return now->event.type && nt_may_be_flawed(now->event.type) && nt_event_is_flawed(&now->event);
}

static bool is_wanted(const nt_decoder *decoder, const nt_event *event)
{
    return !decoder->consumer.pid || event->pid == decoder->consumer.pid;
}

/* The hot loop, over events or version 4's metadata. A failure trims `block` to what was good. */
static int decode_records(nt_decoder *decoder, nt_block *block, nt_error *error)
{
    const bool version_6 = decoder->tally.header.version >= 6;
    const bool metadata = block->kind == NT_BLOCK_METADATA;
    const bool strict = decoder->consumer.strict, skips_routine = decoder->consumer.skips_routine;
    nt_cursor content = nt_cursor_over(block->content, block->content_size);
    const bool compressed = take_block_header(&content);
    nt_cursor input = content;
    const uint8_t *good = input.at;
    unsigned first = NT_RECORD_TYPE | NT_RECORD_CAPTURE;
    uint64_t nowhere, *sequence = &nowhere;
    record now = {0};
    int result = 0;

    for (; nt_cursor_left(&input); good = input.at, first = 0) {
        unsigned changed = first | take_record(&input, &now, compressed, version_6);

        if (input.failed)
            break;
        if (metadata) {
            result = define_type(decoder, nt_cursor_over(now.event.payload, now.event.payload_size),
                                 error);
            if (result)
                break;
            continue;
        }
        if (!resolve(decoder, &now, changed, version_6) ||
            (strict && is_flawed(decoder, &now, version_6)))
            break;
        if (changed & NT_RECORD_CAPTURE) {
            sequence = switch_thread(decoder, &now);
            result = check_threads(decoder, error);
            if (result)
                break;
        }
        *sequence = now.sequence;
        count_event(decoder, &now.event);
        if (skips_routine && nt_is_routine(&now.event))
            continue;
        if (decoder->consumer.event && (!version_6 || is_wanted(decoder, &now.event)))
            decoder->consumer.event(decoder->consumer.context, &now.event);
    }
    if (good == input.end && !input.failed && !(strict && first && !metadata))
        return 0;
    block->content_size = first ? 0 : (size_t)(good - block->content);
    return result ? result : malformed(error, metadata ? "metadata" : "events");
}

static int decode_metadata_6(nt_decoder *decoder, nt_block *block, nt_error *error)
{
    nt_cursor content = nt_cursor_over(block->content, block->content_size);

    nt_take(&content, nt_take_u16(&content));
    block->content_size = content.failed ? 0 : (size_t)(content.at - block->content);
    while (nt_cursor_left(&content)) {
        nt_cursor row = nt_take_cursor(&content, nt_take_u16(&content));

        if (row.failed)
            break;
        if (define_type(decoder, row, error))
            return -1;
        block->content_size = (size_t)(content.at - block->content);
    }
    return content.failed ? malformed(error, "metadata") : 0;
}

/* Reads a thread and the number of its last event, as sequence points and removals list them. */
static void take_thread_sequence(nt_decoder *decoder, nt_cursor *content)
{
    bool version_6 = decoder->tally.header.version >= 6;
    uint64_t key = version_6 ? nt_take_var(content) : nt_take_u64(content);
    uint32_t sequence = version_6 ? (uint32_t)nt_take_var(content) : nt_take_u32(content);
    uint64_t thread = nt_threads_id(&decoder->threads, key);
    uint32_t lost;

    if (decoder->consumer.strict && is_unknown_thread(decoder, key))
        nt_cursor_fail(content);
    if (content->failed || nt_threads_size(&decoder->threads) > NT_MAX_THREADS)
        return;
    nt_threads_advance(&decoder->threads, key, sequence, &lost);
    count_lost(decoder, thread, lost);
    if (lost && decoder->consumer.lost)
        decoder->consumer.lost(decoder->consumer.context, thread, lost);
}

static int decode_sequence_point(nt_decoder *decoder, nt_cursor content, nt_error *error)
{
    bool version_6 = decoder->tally.header.version >= 6;
    uint64_t timestamp = nt_take_u64(&content);
    uint32_t flags = version_6 ? nt_take_u32(&content) : 0;
    uint32_t count = nt_take_u32(&content);

    if (content.failed || count > nt_cursor_left(&content) / (version_6 ? 2 : 12))
        return malformed(error, "sequence numbers");
    for (; count; count--)
        take_thread_sequence(decoder, &content);
    if (content.failed)
        return malformed(error, "sequence numbers");
    if (check_threads(decoder, error))
        return -1;
    nt_stacks_clear(&decoder->stacks);
    nt_threads_lapse(&decoder->threads, flags & 1);
    if (flags & 2) {
        nt_types_forget_ids(&decoder->types);
        memset(decoder->quick_types, 0, sizeof(decoder->quick_types));
    }
    decoder->tally.settled_timestamp = NT_MAX(decoder->tally.settled_timestamp, timestamp);
    if (decoder->consumer.sequence_point)
        decoder->consumer.sequence_point(decoder->consumer.context, timestamp);
    return 0;
}

static bool define_in(nt_threads *threads, const nt_block *block, bool strict)
{
    nt_cursor content = nt_cursor_over(block->content, block->content_size);

    return block->kind == NT_BLOCK_THREADS ? nt_threads_define(threads, content, strict)
                                           : nt_threads_define_labels(threads, content);
}

/* A repair drops all of a malformed block, so it must keep no event that needs a part of it. */
static int define_threads_or_labels(nt_decoder *decoder, const nt_block *block, nt_error *error)
{
    bool strict = decoder->consumer.strict;
    nt_threads trial = {0};
    bool is_whole = (!strict || define_in(&trial, block, strict)) &&
                    define_in(&decoder->threads, block, strict);

    nt_threads_free(&trial);
    return is_whole ? 0 : malformed(error, block->kind == NT_BLOCK_THREADS ? "threads" : "labels");
}

static int decode_table(nt_decoder *decoder, nt_block *block, nt_error *error)
{
    nt_cursor content = nt_cursor_over(block->content, block->content_size);

    switch (block->kind) {
    case NT_BLOCK_STACKS:
        /* Ids start again after a sequence point, so one was probably lost before this block. */
        if (decoder->consumer.strict && nt_stacks_would_redefine(&decoder->stacks, content)) {
            block->flaw = "a stack is defined twice";
            nt_stacks_forget_ids(&decoder->stacks);
        }
        if (decoder->consumer.frame)
            nt_stacks_visit(content, decoder->tally.header.pointer_size, decoder->consumer.frame,
                            decoder->consumer.context);
        return nt_stacks_define(decoder->consumer.keep_stacks ? &decoder->stacks : NULL, content,
                                decoder->tally.header.pointer_size, error);
    case NT_BLOCK_SEQUENCE_POINT:
        return decode_sequence_point(decoder, content, error);
    case NT_BLOCK_THREADS:
    case NT_BLOCK_LABELS:
        return define_threads_or_labels(decoder, block, error);
    case NT_BLOCK_THREADS_REMOVED:
        while (nt_cursor_left(&content))
            take_thread_sequence(decoder, &content);
        return content.failed ? malformed(error, "threads") : 0;
    default:
        return 0;
    }
}

static int decode_content(nt_decoder *decoder, nt_block *block, nt_error *error)
{
    if (block->kind == NT_BLOCK_METADATA && decoder->tally.header.version >= 6)
        return decode_metadata_6(decoder, block, error);
    if (block->kind == NT_BLOCK_EVENTS || block->kind == NT_BLOCK_METADATA)
        return decode_records(decoder, block, error);
    if (!decode_table(decoder, block, error))
        return 0;
    block->content_size = 0;
    return -1;
}

static nt_decode_result frame(const nt_decoder *decoder, nt_cursor input, nt_block *block,
                              nt_trace_header *header, nt_error *error)
{
    const nt_tally *tally = &decoder->tally;
    bool is_second_end;

    *block = (nt_block){.kind = NT_BLOCK_UNKNOWN, .offset = decoder->offset};
    if (!nt_cursor_left(&input))
        return NT_DECODE_MORE;
    if (!tally->header.version)
        return nt_framing_header(input, block, header, error);
    if (!tally->ended && !tally->has_sequel && !nt_framing_begins_trace(input))
        return nt_framing_block(input, tally->header.version, block, error);
    is_second_end = !tally->trailing_bytes && !tally->unfinished && *input.at == NT_TAG_END;
    block->kind = is_second_end ? NT_BLOCK_SECOND_END : NT_BLOCK_TRAILER;
    block->content = input.at;
    block->size = block->content_size = is_second_end ? 1 : nt_cursor_left(&input);
    return NT_DECODED;
}

nt_decode_result nt_decoder_peek(const nt_decoder *decoder, const void *bytes, size_t length,
                                 nt_block *block, nt_error *error)
{
    nt_trace_header header;

    return frame(decoder, nt_cursor_over(bytes, length), block, &header, error);
}

nt_decode_result nt_decode(nt_decoder *decoder, void *bytes, size_t length, nt_block *block,
                           nt_error *error)
{
    nt_tally *tally = &decoder->tally;
    nt_trace_header header = tally->header;
    nt_decode_result result = frame(decoder, nt_cursor_over(bytes, length), block, &header, error);

    if (result == NT_DECODE_FAILED)
        block->content_size = 0;
    if (result != NT_DECODED)
        return result;
    if (decode_content(decoder, block, error) || check_threads(decoder, error))
        return NT_DECODE_FAILED;
    decoder->offset += block->size;
    tally->header = header;
    if (header.is_shared) {
        tally->processes = decoder->threads.processes.count;
        tally->header.pid = tally->processes == 1 ? decoder->threads.pid : 0;
    }
    tally->ended |= block->kind == NT_BLOCK_END;
    tally->flawed |= block->flaw != NULL;
    tally->unfinished |= block->kind == NT_BLOCK_SECOND_END;
    if (block->kind == NT_BLOCK_TRAILER) {
        if (!tally->trailing_bytes)
            tally->has_sequel = nt_framing_begins_trace(nt_cursor_over(bytes, length));
        tally->trailing_bytes += block->size;
    } else if (block->kind != NT_BLOCK_SECOND_END) {
        tally->bytes = decoder->offset;
    }
    return NT_DECODED;
}

bool nt_decode_cut_block(nt_decoder *decoder, void *bytes, size_t length, nt_block *block)
{
    nt_error ignored;

    nt_decoder_peek(decoder, bytes, length, block, &ignored);
    if (block->kind != NT_BLOCK_EVENTS)
        return false;
    decode_records(decoder, block, &ignored);
    return block->content_size > NT_EVENT_BLOCK_HEADER;
}

/* Half an event is of no use, and half a secret cannot be told from other text. */
size_t nt_decode_rest(nt_decoder *decoder, void *bytes, size_t length)
{
    nt_block block;

    if (nt_decode_cut_block(decoder, bytes, length, &block))
        return (size_t)(block.content - (uint8_t *)bytes) + block.content_size;
    return block.kind == NT_BLOCK_EVENTS ? 0 : length;
}

void nt_decoder_replay(nt_decoder *decoder, const nt_block *block,
                       void (*visit)(void *context, nt_record *record), void *context)
{
    nt_cursor input = nt_cursor_over(block->content, block->content_size);
    const bool compressed = take_block_header(&input);
    record now = {0};

    while (nt_cursor_left(&input)) {
        resolve(decoder, &now, take_record(&input, &now, compressed, false) | NT_RECORD_TYPE,
                false);
        now.event.capture_thread = now.capture_thread;
        visit(context, &(nt_record){now.event, now.type_id, now.stack_id, now.sequence});
    }
}

void nt_decoder_replace(nt_decoder *decoder, const nt_block *block, size_t size)
{
    decoder->tally.bytes = decoder->offset = block->offset + size;
}

void nt_decoder_skip(nt_decoder *decoder, size_t length)
{
    decoder->offset += length;
    decoder->tally.damaged_bytes += length;
}

uint32_t nt_decoder_sequence(const nt_decoder *decoder, uint64_t capture_thread)
{
    return (uint32_t)nt_map_get(&decoder->threads.sequences, capture_thread);
}

bool nt_decoder_has_met(const nt_decoder *decoder, const char *provider)
{
    for (size_t i = 0; i < decoder->types.definitions.count; i++)
        if (nt_same_word(decoder->types.items[i]->provider, provider))
            return true;
    return false;
}

uint64_t nt_decoder_unused_id(const nt_decoder *decoder)
{
    return NT_MAX(decoder->types.highest_id, decoder->threads.highest_index) + 1;
}

const nt_tally *nt_decoder_tally(const nt_decoder *decoder)
{
    return &decoder->tally;
}

nt_decoder *nt_decoder_new(const nt_consumer *consumer)
{
    nt_decoder *decoder = nt_alloc(1, sizeof(*decoder));

    if (consumer)
        decoder->consumer = *consumer;
    return decoder;
}

nt_decoder *nt_decoder_fork(const nt_decoder *decoder)
{
    nt_decoder *fork = nt_decoder_new(NULL);
    nt_map_entry *thread;

    fork->tally = decoder->tally;
    fork->offset = decoder->offset;
    fork->rundown_thread = decoder->rundown_thread;
    fork->types.highest_id = decoder->types.highest_id;
    for (size_t at = 0; (thread = nt_map_next(&decoder->threads.sequences, &at)) != NULL;)
        *nt_map_at(&fork->threads.sequences, thread->key) = thread->value;
    return fork;
}

void nt_decoder_reopen(nt_decoder *decoder)
{
    decoder->tally.bytes = decoder->offset -= decoder->tally.ended;
    decoder->tally.ended = false;
}

void nt_decoder_restart(nt_decoder *decoder)
{
    nt_types_forget_ids(&decoder->types);
    nt_stacks_free(&decoder->stacks);
    nt_threads_free(&decoder->threads);
    free(decoder->own_frames);
    *decoder = (nt_decoder){decoder->consumer, .types = decoder->types, .masker = decoder->masker};
}

void nt_decoder_free(nt_decoder *decoder)
{
    if (!decoder)
        return;
    nt_types_free(&decoder->types);
    nt_masker_free(&decoder->masker);
    nt_stacks_free(&decoder->stacks);
    nt_threads_free(&decoder->threads);
    free(decoder->own_frames);
    free(decoder);
}
