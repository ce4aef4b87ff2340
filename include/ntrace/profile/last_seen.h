/* What each thread was doing when it was last seen. */
#ifndef NT_PROFILE_LAST_SEEN_H
#define NT_PROFILE_LAST_SEEN_H

#include "ntrace/profile/frames.h"

typedef struct {
    nt_calls stack; /* its depth is 0 for a thread that was never seen */
    uint64_t time;  /* when it was last seen */
    uint64_t since; /* when it came to this stack */
    bool running;   /* in managed code */
    bool at_end;    /* it was still there at the end of the window */
    bool contended; /* it had begun to wait for a lock, and that wait never ended */
} nt_sighting;

/* {0} is empty. */
typedef struct {
    nt_sighting *threads; /* by the profile's index */
    size_t count, capacity;
    uint64_t time;     /* of the latest sample of any thread */
    size_t seen_count; /* of the threads that were seen */
    nt_pool stacks;    /* equal stacks are one object here */
} nt_last_seen;

void nt_last_seen_free(nt_last_seen *last_seen); /* leaves it empty */

#endif
