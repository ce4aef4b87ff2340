/*
 * Writes the events of one runtime session as a series of files that each stand alone. nt_seal()
 * closes a file that ends before the session does.
 */
#ifndef NT_NETTRACE_SPLITTER_H
#define NT_NETTRACE_SPLITTER_H

#include "ntrace/nettrace/decoder.h"

typedef struct nt_splitter nt_splitter;

/*
 * Appends whole blocks to `out`, which it borrows and the caller drains at will. After a flush, the
 * caller may put the injector's blocks into the file.
 */
nt_splitter *nt_splitter_new(nt_buf *out);
void nt_splitter_free(nt_splitter *splitter); /* NULL is fine */

/*
 * Begins a file, the first too, and writes its header. Flush and drain the last one first. It
 * starts at the timestamp `cut`, which later events should not precede: take the tally's
 * settled_timestamp, or the start of the session. Returns the header.
 */
nt_trace_header nt_splitter_begin(nt_splitter *splitter, const nt_trace_header *session,
                                  uint64_t cut);

/*
 * These three suit an nt_consumer, with the splitter as its context. The stream must be of version
 * 4 or 5, and the decoder must keep stacks, whose tags the splitter uses.
 */
void nt_splitter_event(void *context, const nt_event *event);
void nt_splitter_lost(void *context, uint64_t capture_thread, uint32_t count);
void nt_splitter_sequence_point(void *context, uint64_t timestamp);

/* Writes out all that it was given. Call it after each block of the source. */
void nt_splitter_flush(nt_splitter *splitter);

/* When the session's own end tag has come: flushes, and gives the last file one too. */
void nt_splitter_end(nt_splitter *splitter);

#endif
