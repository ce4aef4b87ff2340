/* Where a thread has stayed, although its innermost calls may come and go. */
#ifndef NT_PROFILE_DIAGNOSES_STAY_H
#define NT_PROFILE_DIAGNOSES_STAY_H

#include "ntrace/profile/last_seen.h"

typedef struct {
    uint32_t frame;  /* at the line where it was most; NT_NO_FRAME if there is no such call */
    uint64_t length; /* for which the call has been on every stack */
    bool is_busy;    /* the thread was at work, rather than waiting */
} nt_stay;

/* Finds the application's innermost call that was on all the thread's stacks of the last `span`. */
nt_stay nt_stay_of(const nt_frames *frames, const nt_thread_state *seen, uint64_t span);

#endif
