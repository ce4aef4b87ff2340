/*
 * The decoder of nettrace 4, 5 and 6, for live streams and files alike. The caller keeps the bytes
 * that are not yet consumed in one piece, and offers them from their start:
 *
 *     while (nt_decode(decoder, at, left, &block, &error) == NT_DECODED)
 *         at += block.size, left -= block.size;
 */
#ifndef NT_NETTRACE_DECODER_H
#define NT_NETTRACE_DECODER_H

#include "ntrace/base/error.h"
#include "ntrace/base/secrets.h"
#include "ntrace/nettrace/event.h"
#include "ntrace/nettrace/tally.h"

/* Input past one of these fails with NT_E_LIMIT. */
enum {
    NT_MAX_BLOCK = 16 << 20,    /* bytes */
    NT_MAX_NAME = 4096,         /* characters of a provider's, an event's or a field's name */
    NT_MAX_NESTING = 32,        /* structs and arrays within each other */
    NT_MAX_FIELDS = 4096,       /* of one type of event */
    NT_MAX_METADATA = 32 << 20, /* bytes of memory for all types of event */
    NT_MAX_STACKS = 128 << 20,  /* bytes of memory for the stacks between two sequence points */
    NT_MAX_THREADS = 1 << 20    /* threads, or lists of labels, between two sequence points */
};

typedef enum {
    NT_BLOCK_HEADER, /* the file's signature and its trace object */
    NT_BLOCK_METADATA,
    NT_BLOCK_STACKS,
    NT_BLOCK_EVENTS,
    NT_BLOCK_SEQUENCE_POINT,
    NT_BLOCK_THREADS, /* this and the next two: version 6 only */
    NT_BLOCK_THREADS_REMOVED,
    NT_BLOCK_LABELS,
    NT_BLOCK_UNKNOWN,
    NT_BLOCK_END,
    NT_BLOCK_SECOND_END, /* see nt_tally.unfinished */
    NT_BLOCK_TRAILER /* whatever else follows the end tag; or another trace, after one that was cut
                      */
} nt_block_kind;

typedef struct {
    nt_block_kind kind;
    uint64_t offset;        /* in the stream */
    size_t size;            /* framing included */
    const uint8_t *content; /* within the caller's bytes */
    size_t content_size;
    uint64_t lowest_timestamp, highest_timestamp; /* of events or a sequence point; else 0 */
    const char *flaw; /* why other readers refuse this header or block of stacks; usually NULL */
} nt_block;

/* An event as a block holds it. In version 6 its threads are indexes, and it has no activities. */
typedef struct {
    nt_event event; /* a writer uses neither .type nor .stack */
    uint32_t type_id, stack_id, sequence;
} nt_record;

/* Each callback may be NULL. */
typedef struct {
    void (*event)(void *context, const nt_event *event);
    /* Events that a sequence point shows to be lost; it comes before that point's own call. */
    void (*lost)(void *context, uint64_t capture_thread, uint32_t count);
    /* No event after this is older, and none before it is newer. */
    void (*sequence_point)(void *context, uint64_t timestamp);
    void *context;
    bool keep_stacks;
    bool
        strict; /* what makes TraceEvent give up counts as damage; needs `keep_stacks` for stacks */
    uint32_t pid; /* of a shared file, `event` gets only this process's events; 0 for all */
    /* Unless NULL, events are masked within the caller's bytes, before any callback sees them. */
    const nt_secrets *secrets;
    /* Each frame of each stack as that is defined, which costs far less than to keep them. */
    void (*frame)(void *context, uint64_t address);
    bool skips_routine; /* `event` is not called for those */
} nt_consumer;

/* As nearly all of a large trace's are. Such an event tells nothing of code or of the process. */
static inline bool nt_is_routine(const nt_event *event)
{
    return event->type->kind <= NT_EVENT_SAMPLE && !event->lost_before;
}

typedef enum {
    NT_DECODE_FAILED = -1, /* NT_E_NOT_TRACE, NT_E_LIMIT or NT_E_DAMAGED */
    NT_DECODE_MORE,        /* no whole block yet; nothing was consumed */
    NT_DECODED
} nt_decode_result;

typedef struct nt_decoder nt_decoder;

nt_decoder *nt_decoder_new(const nt_consumer *consumer); /* copies it; NULL only keeps a tally */
void nt_decoder_free(nt_decoder *decoder);               /* NULL is fine */
const nt_tally *nt_decoder_tally(const nt_decoder *decoder); /* lasts as long as the decoder */

/* Gets ready for another trace. The types of the last one stay valid, and are shared if equal. */
void nt_decoder_restart(nt_decoder *decoder);

/*
 * Version 4: a new decoder that stands where this one does, but has no consumer and knows no types
 * or stacks. It can read blocks that are appended to the trace, and that need none of those.
 */
nt_decoder *nt_decoder_fork(const nt_decoder *decoder);

/* Takes back the end tag, if it has read one, so that it can read what is put in its place. */
void nt_decoder_reopen(nt_decoder *decoder);

/* Describes the next block, if it is whole, without consuming it or calling anything. */
nt_decode_result nt_decoder_peek(const nt_decoder *decoder, const void *bytes, size_t length,
                                 nt_block *block, nt_error *error);

/* Consumes one block, of block->size bytes. */
nt_decode_result nt_decode(nt_decoder *decoder, void *bytes, size_t length, nt_block *block,
                           nt_error *error);

/*
 * For the end of the input, when nt_decode() wants more: delivers the whole events of the block
 * that was cut. True if there were any, and then block->content_size covers just those. After
 * NT_E_DAMAGED from nt_decode(), block->content_size likewise covers what was delivered.
 */
bool nt_decode_cut_block(nt_decoder *decoder, void *bytes, size_t length, nt_block *block);

/* The same, for one who stores the input. Returns how many of the bytes are fit to be stored. */
size_t nt_decode_rest(nt_decoder *decoder, void *bytes, size_t length);

/* Version 4: gives the records of the block of events that was just decoded. */
void nt_decoder_replay(nt_decoder *decoder, const nt_block *block,
                       void (*visit)(void *context, nt_record *record), void *context);

/* The file has `size` bytes in the place of that block. */
void nt_decoder_replace(nt_decoder *decoder, const nt_block *block, size_t size);

/* Steps over bytes that cannot be decoded. */
void nt_decoder_skip(nt_decoder *decoder, size_t length);

/* The sequence number of a capture thread's last event; 0 if it had none. */
uint32_t nt_decoder_sequence(const nt_decoder *decoder, uint64_t capture_thread);

/* Whether that provider has described an event, which a runtime does as it first sends one. */
bool nt_decoder_has_met(const nt_decoder *decoder, const char *provider);

/* The lowest id from which on none is in use, for events and for version 6's threads. */
uint64_t nt_decoder_unused_id(const nt_decoder *decoder);

#endif
