/* A stack told in two frames: "Cache.Refresh at Cache.cs:31, in Thread.Sleep". */
#ifndef NT_PROFILE_CALL_SITE_H
#define NT_PROFILE_CALL_SITE_H

#include "ntrace/profile/frames.h"

typedef struct {
    uint32_t place; /* the frame that tells most; NT_NO_FRAME if nothing is known */
    uint32_t
        callee; /* the first package's method beneath it, else what it had called, or NT_NO_FRAME */
} nt_call_site;

#define NT_UNKNOWN_SITE ((nt_call_site){NT_NO_FRAME, NT_NO_FRAME})

nt_call_site nt_call_site_of(const nt_frames *frames, nt_calls calls);

/* The method that most are in, and within that the most common line and callee. */
nt_call_site nt_most_common_site(const nt_frames *frames, const nt_call_site *all, size_t count);

/* The place must be known. The caller frees the text. */
char *nt_describe_call_site(const nt_frames *frames, nt_call_site site);

#endif
