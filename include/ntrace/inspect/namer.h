/*
 * Names the code at another process's addresses by reading its memory, and after its end by reading
 * what is left of that. The names are events, which docs/file-format.md lists. Calls
 * block, and may come from any thread, one at a time.
 */
#ifndef NT_INSPECT_NAMER_H
#define NT_INSPECT_NAMER_H

#include <uv.h>

#include "ntrace/nettrace/catalog.h"

typedef struct nt_namer nt_namer;

nt_namer *nt_namer_new(uv_pid_t pid, const char *command); /* for each file's ProcessInfo */
void nt_namer_free(nt_namer *namer);                       /* NULL is fine */

typedef struct {
    uint64_t *addresses; /* it sorts them; any that are not managed code are passed over */
    size_t count;
    uint64_t now;     /* in the trace's ticks */
    bool is_new_file; /* which has none of the names that were told before */
    bool rechecks;    /* the code that may be freed, and its address be used again */
    void (*tell)(void *context, const nt_known_event *type, const nt_buf *payload);
    void *context;
} nt_name_request;

typedef struct {
    bool is_waiting; /* for the runtime to start, so ask for the same again */
    bool is_shut;    /* it will never name anything */

    /*
     * It goes on, but from now on only the runtime's own events can give all that a trace needs:
     * some code has no name in memory, or has been freed; or there are tests, which are timed by
     * their compilation.
     */
    bool falls_short;

    /* These are reasons to ask again later, even without addresses. */
    bool has_changed;    /* it has met new assemblies, or new code that may be freed */
    bool wants_rechecks; /* for as long as this file has such code */
} nt_name_outcome;

nt_name_outcome nt_namer_name(nt_namer *namer, const nt_name_request *request);

#endif
