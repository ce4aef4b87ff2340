/* The outer layer of a trace: its header, and where each block begins and ends. */
#ifndef NT_NETTRACE_FRAMING_H
#define NT_NETTRACE_FRAMING_H

#include "ntrace/base/cursor.h"
#include "ntrace/nettrace/decoder.h"

#define NT_SIGNATURE "Nettrace"
#define NT_SERIALIZER "!FastSerialization.1"

enum {
    NT_TAG_END = 1, /* also the type of a type */
    NT_TAG_BEGIN_OBJECT = 5,
    NT_TAG_END_OBJECT = 6,
    NT_EVENT_BLOCK_HEADER = 20
};

/* What a compressed record holds besides a timestamp. The rest is as in the record before. */
enum {
    NT_RECORD_TYPE = 0x01,
    NT_RECORD_CAPTURE = 0x02,
    NT_RECORD_THREAD = 0x04,
    NT_RECORD_STACK = 0x08,
    NT_RECORD_ACTIVITY = 0x10, /* in version 6, a list of labels */
    NT_RECORD_RELATED = 0x20,
    NT_RECORD_SORTED = 0x40,
    NT_RECORD_SIZE = 0x80
};

/* How versions 4 and 6 name each kind of block: NULL or -1 where one has no such kind. */
typedef struct {
    const char *name;
    int number;
} nt_block_label;

extern const nt_block_label nt_block_labels[NT_BLOCK_TRAILER + 1];

nt_decode_result nt_framing_header(nt_cursor input, nt_block *block, nt_trace_header *header,
                                   nt_error *error);

/*
 * Frames the block at block->offset. With NT_DECODE_MORE, `block` has as much of the content as
 * there is.
 */
nt_decode_result nt_framing_block(nt_cursor input, uint32_t version, nt_block *block,
                                  nt_error *error);

/* Overwrites the date in a whole header with the first moment of 1970. */
void nt_framing_reset_date(char *header, uint32_t version);

bool nt_framing_begins_trace(nt_cursor input);

/*
 * How many bytes of `input` lie before the next place where a block or another trace may begin.
 * Version 6 has nothing by which to know a block, so there only another trace is found.
 */
size_t nt_framing_search(nt_cursor input, uint32_t version);

/* Version 6's string: a count, then UTF-8. */
static inline nt_cursor nt_take_vstr(nt_cursor *cursor)
{
    return nt_take_cursor(cursor, nt_take_var(cursor));
}

#endif
