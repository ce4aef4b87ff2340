/*
 * The awaits that were still pending at the end, from TplEventSource. A suspended method is on no
 * thread's stack, so samples cannot show it.
 */
#ifndef NT_PROFILE_AWAITS_H
#define NT_PROFILE_AWAITS_H

#include "ntrace/profile/sites.h"

enum {
    NT_MAX_AWAITS = 1 << 18 /* that are pending at one time */
};

typedef struct {
    uint32_t frame;
    nt_frame_kind kind;
    uint64_t count;
    uint64_t longest; /* nanoseconds */
} nt_awaiting_method;

/* {0} is empty. */
typedef struct {
    uint64_t begun, finished;
    bool too_many; /* then none is listed */

    /* Once it is closed: */
    uint64_t pending;
    nt_awaiting_method *methods; /* the application's first, then the longest */
    size_t method_count, method_capacity;

    nt_sites sites;
    struct nt_await *open;
    size_t open_count, open_capacity, swept;
    nt_map ends;    /* that no beginning has claimed yet, by task */
    nt_map blocked; /* the task + 1 that each thread waits for without an await */
} nt_awaits;

/* Takes any event, from before the window too. */
void nt_awaits_add(nt_awaits *awaits, const nt_event *event, uint64_t time);
void nt_awaits_close(nt_awaits *awaits, nt_frames *frames, uint64_t end);
void nt_awaits_free(nt_awaits *awaits);

#endif
