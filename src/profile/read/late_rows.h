/*
 * Rows that only their collector can finish, once the names are known. Until then their stacks and
 * labels are numbers in that collector's own tables. Like rows are merged, so they take little
 * room.
 */
#ifndef NT_PROFILE_READ_LATE_ROWS_H
#define NT_PROFILE_READ_LATE_ROWS_H

#include "address_rows.h"

/* Start with `source`, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_rows *source; /* for its settings and its table of threads */
    nt_rows rows;
    nt_slicing slicing;
    nt_pool stacks; /* of frames, which the collector fills as it finishes the rows */
} nt_late_rows;

/* Adds something that happened at row.start. */
void nt_late_rows_add(nt_late_rows *late, nt_row row, uint64_t thread);

/* Adds the time from row.start to row.end, as far as it lies in the window. */
void nt_late_rows_add_span(nt_late_rows *late, nt_row row, uint64_t thread);

void nt_late_rows_free(nt_late_rows *late); /* leaves only what it started with */

#endif
