/* A stack told in two frames: "Cache.Refresh at Cache.cs:31, in Thread.Sleep". */
#ifndef NT_PROFILE_DOING_H
#define NT_PROFILE_DOING_H

#include "ntrace/profile/frames.h"

typedef struct {
    uint32_t place;  /* the frame that tells most; NT_NO_FRAME if nothing is known */
    uint32_t callee; /* the method that it had called, or NT_NO_FRAME */
} nt_doing;

#define NT_DOING_UNKNOWN ((nt_doing){NT_NO_FRAME, NT_NO_FRAME})

nt_doing nt_doing_of(const nt_frames *frames, nt_calls calls);

/* The method that most are in, and within that the most common line and callee. */
nt_doing nt_most_common_doing(const nt_frames *frames, const nt_doing *all, size_t count);

/* The place must be known. The caller frees the text. */
char *nt_describe_doing(const nt_frames *frames, nt_doing doing);

#endif
