/* Writes blocks of nettrace 4 or 6 into a buffer. The injector, splitter and seal share it. */
#ifndef NT_NETTRACE_WRITER_H
#define NT_NETTRACE_WRITER_H

#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/decoder.h"

/* The records of a block in the making. */
typedef struct {
    nt_buf bytes;
    nt_record last;
    uint64_t lowest, highest;
    uint16_t padding; /* bytes that lengthen the block's header, which readers skip */
} nt_record_run;

/* Set the first three, and zero the rest. */
typedef struct {
    nt_buf *out;     /* borrowed; its owner may drain it between calls */
    uint64_t offset; /* in the file, of the next byte to be appended */
    uint32_t version;
    nt_record_run definitions, events;
    nt_buf stacks;
    uint32_t first_stack, stack_count;
} nt_writer;

/* These append at once, after all that was waiting. */
void nt_write_header(nt_writer *writer, const nt_trace_header *header); /* of version 4 */
void nt_write_block(nt_writer *writer, nt_block_kind kind, const void *content, size_t size);
void nt_write_end(nt_writer *writer);

/* It lists `thread` as having reached `sequence`, or with a `sequence` of 0 no thread. */
void nt_write_sequence_point(nt_writer *writer, uint64_t timestamp, uint64_t thread,
                             uint32_t sequence);

/* Version 6: gives an index to a thread. */
void nt_write_thread(nt_writer *writer, uint64_t index, uint32_t pid, uint64_t thread);

/* The framing alone, for content that is in the file already. The offset passes over that. */
void nt_write_block_opening(nt_writer *writer, nt_block_kind kind, size_t size);
void nt_write_block_closing(nt_writer *writer);

/* These wait for a flush, or for a block to fill. */
void nt_write_type(nt_writer *writer, uint32_t id, const nt_known_event *known, uint32_t version);
void nt_write_type_copy(nt_writer *writer, uint32_t id, const nt_event_type *type); /* version 4 */
void nt_write_stack(nt_writer *writer, uint32_t id, const nt_stack *stack, uint32_t pointer_size);
void nt_write_event(nt_writer *writer, const nt_record *record);

/* Takes the thread and the stack off a record, if its kind is stored without them. */
void nt_record_store_as(nt_record *record, nt_event_kind kind);

void nt_writer_flush(nt_writer *writer);

/* Version 4: pads the events that wait, if any, to end a multiple of 4 bytes after `offset`. */
void nt_writer_flush_aligned_with(nt_writer *writer, uint64_t offset);

void nt_writer_free(nt_writer *writer); /* drops what was waiting */

#endif
