/* What the stack of a thread sample says about whether its thread was using a CPU. */
#ifndef NT_PROFILE_READ_CPU_ACTIVITY_H
#define NT_PROFILE_READ_CPU_ACTIVITY_H

#include "ntrace/profile/frames.h"

typedef enum {
    NT_ACTIVITY_MANAGED,
    NT_ACTIVITY_NATIVE, /* at work or asleep there; the stack does not say which */
    NT_ACTIVITY_SPIN,   /* in a loop that waits by spinning and yielding the CPU */
    NT_ACTIVITY_WAIT    /* in one of the framework's calls that only wait */
} nt_activity;

enum {
    NT_ACTIVITY_COUNT = NT_ACTIVITY_WAIT + 1
};

/* `running` is the runtime's word on whether the thread was in managed code. */
nt_activity nt_activity_of(const nt_frames *frames, nt_calls calls, bool running);

/*
 * Leaves out the innermost calls that draw samples because the runtime can stop a thread there,
 * while it cannot in the code around them. Their time goes to their caller.
 */
nt_calls nt_without_attractors(const nt_frames *frames, nt_calls calls);

#endif
