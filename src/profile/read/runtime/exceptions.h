/*
 * The collector of exceptions, which makes the rows of the metric `exception`. The runtime reports
 * an exception anew at each `throw;` and at each await that passes it on. Here it counts once,
 * where it was first thrown.
 */
#ifndef NT_PROFILE_READ_RUNTIME_EXCEPTIONS_H
#define NT_PROFILE_READ_RUNTIME_EXCEPTIONS_H

#include "ntrace/profile/event_stats.h"

#include "../stacks/rows.h"
#include "../stacks/store.h"

/* Start with the source of `rows`, which it borrows, and zero for the rest. */
typedef struct {
    nt_late_rows rows; /* their stacks are indexes of `throws` */

    nt_event_stacks stacks;
    nt_pool kinds; /* a type, a NUL and a message: all that tells one exception from another */
    nt_pool keys;  /* of `throws` */
    struct nt_throw *throws;
    size_t capacity;
    nt_map latest; /* by thread: the kind + 1 of its latest exception */
    nt_buf text, scratch;
} nt_exceptions;

/* Takes any event of the window. */
void nt_exceptions_add(nt_exceptions *exceptions, const nt_event *event, uint64_t time);

/* Finishes the rows, and fills in `stats`. */
void nt_exceptions_close(nt_exceptions *exceptions, nt_address_names *names, nt_event_stats *stats);

void nt_exceptions_free(nt_exceptions *exceptions); /* leaves only what it started with */

#endif
