/* Waits for locks, from the runtime's contention events. Each counts for its part in the window. */
#ifndef NT_PROFILE_LOCKS_H
#define NT_PROFILE_LOCKS_H

#include "ntrace/profile/samples.h"
#include "ntrace/profile/sites.h"

typedef struct {
    uint64_t count, wait;
    uint64_t open; /* of the count: those that had not ended */
} nt_lock_sums;

/* {0} is empty. */
typedef struct {
    nt_sites sites;
    nt_lock_sums *sums; /* by site */
    size_t count, capacity;
    nt_map open_sites, open_times; /* by thread; a site is its number + 1 */
} nt_locks;

/* Takes any event, from before the window too. `from` is the start of the window. */
void nt_locks_add(nt_locks *locks, const nt_event *event, uint64_t time, uint64_t from);

/* Ends the waits of threads that were later sampled elsewhere: a Lock sends no end at a timeout. */
void nt_locks_check(nt_locks *locks, const nt_samples *samples, nt_frames *frames, uint64_t from);

/* Counts the waits that never ended, up to `to`. */
void nt_locks_close(nt_locks *locks, uint64_t from, uint64_t to);

static inline bool nt_locks_block(const nt_locks *locks, uint64_t thread)
{
    return nt_map_get(&locks->open_sites, thread) != 0;
}

void nt_locks_free(nt_locks *locks);

#endif
