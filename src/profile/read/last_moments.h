/* The collector of nt_last_moments. */
#ifndef NT_PROFILE_READ_LAST_MOMENTS_H
#define NT_PROFILE_READ_LAST_MOMENTS_H

#include "ntrace/profile/analysis.h"

/* Start with `analysis`, which it borrows, and zero for the rest. */
typedef struct {
    nt_analysis *analysis;
    uint64_t rundown_thread; /* 0 until a rundown begins */
} nt_last_moments_reader;

/* Takes any event, once. */
void nt_last_moments_add(nt_last_moments_reader *reader, const nt_event *event);

/* Call it once the threads' sightings are complete. */
void nt_last_moments_close(nt_last_moments_reader *reader, const nt_methods *methods);

#endif
