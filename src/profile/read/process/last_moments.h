/* The collector of nt_last_moments. */
#ifndef NT_PROFILE_READ_PROCESS_LAST_MOMENTS_H
#define NT_PROFILE_READ_PROCESS_LAST_MOMENTS_H

#include "ntrace/profile/address_names.h"
#include "ntrace/profile/analysis.h"

enum {
    NT_KEPT_THROWS = 16
};

typedef struct {
    const nt_event_type *type; /* the first pass's decoder owns it */
    nt_buf payload, addresses;
    uint64_t timestamp, thread;
} nt_kept_throw;

/* Start with `analysis`, which it borrows, and zero for the rest. */
typedef struct {
    nt_analysis *analysis;
    uint64_t rundown_thread;              /* 0 until a rundown begins */
    nt_kept_throw throws[NT_KEPT_THROWS]; /* a ring of the latest exceptions */
    size_t throw_count;
    uint64_t end; /* by when the process had crashed */
} nt_last_moments_reader;

/* Takes any event, once. */
void nt_last_moments_add(nt_last_moments_reader *reader, const nt_event *event);

/* Call it once the threads' sightings are complete. */
void nt_last_moments_close(nt_last_moments_reader *reader, nt_address_names *names);

void nt_last_moments_reader_free(nt_last_moments_reader *reader); /* but not what it has found */

#endif
