/* The collector of nt_last_seen. Whatever sees a thread in a stack tells it so. */
#ifndef NT_PROFILE_READ_THREADS_LAST_SEEN_H
#define NT_PROFILE_READ_THREADS_LAST_SEEN_H

#include "ntrace/profile/last_seen.h"

#include "../stacks/store.h"

/* Start with `result`, which it borrows, and zero for the rest. */
typedef struct {
    nt_last_seen *result;
    struct nt_thread_trail *trails; /* by thread */
    size_t capacity;
    size_t step_count;  /* of all the trails */
    unsigned thinnings; /* how often they have grown too long */
} nt_sightings;

/*
 * The thread was in `stack`, one of nt_address_rows, each time that it was looked at from `first`
 * to `last`. It `follows` if the thread was not missed since the sighting before.
 */
void nt_sightings_add(nt_sightings *sightings, uint32_t thread, const nt_interned *stack,
                      bool running, uint64_t first, uint64_t last, bool follows);

/* Names the stacks, once. */
void nt_sightings_close(nt_sightings *sightings, nt_naming *naming);

void nt_sightings_free(nt_sightings *sightings); /* leaves it empty, and the result as it is */

#endif
