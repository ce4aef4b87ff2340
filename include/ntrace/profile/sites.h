/* The stacks of events, kept as addresses until the names arrive. */
#ifndef NT_PROFILE_SITES_H
#define NT_PROFILE_SITES_H

#include "ntrace/profile/frames.h"

enum {
    NT_SITE_DEPTH = 32
};

/* {0} is empty. */
typedef struct {
    nt_pool stacks;
    uint64_t *timestamps; /* of each one's first event */
    size_t capacity;
} nt_sites;

/* Numbers the innermost `depth` frames, from 0. Past a limit, new stacks share an empty one. */
uint32_t nt_site_of(nt_sites *sites, const nt_event *event, size_t depth);

/* The result borrows `numbers`, and is never empty. */
nt_calls nt_site_calls(const nt_sites *sites, uint32_t site, nt_frames *frames,
                       uint32_t numbers[NT_SITE_DEPTH]);

/* The number of its most telling frame. */
uint32_t nt_site_frame(const nt_sites *sites, uint32_t site, nt_frames *frames);

void nt_sites_free(nt_sites *sites);

#endif
