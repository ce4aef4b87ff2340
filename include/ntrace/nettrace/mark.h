/* Marks, for a stream of version 4 that is being copied to a file as it arrives. */
#ifndef NT_NETTRACE_MARK_H
#define NT_NETTRACE_MARK_H

#include "ntrace/base/buf.h"

/* One for each file; starts as {0}. */
typedef struct {
    uint32_t count;
} nt_marker;

/*
 * Appends the blocks of one mark, which belong at `offset` of the file: between two blocks, after
 * the header. Their size is a multiple of 4, so the padding of the runtime's later blocks stays
 * right. Give them to the stream's decoder too, and its tally is the file's.
 */
void nt_write_mark(nt_marker *marker, nt_buf *out, uint64_t offset, const char *label,
                   uint64_t timestamp);

#endif
