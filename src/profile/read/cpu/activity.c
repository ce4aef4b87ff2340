#include "activity.h"

nt_activity nt_activity_of(const nt_frames *frames, nt_calls calls, bool running)
{
    const nt_function *innermost = nt_function_of(frames, calls.frames[0]);

    if (!running && innermost->roles & NT_ROLE_SLEEPS)
        return NT_ACTIVITY_WAIT;
    if (innermost->roles & NT_ROLE_SPINS)
        return NT_ACTIVITY_SPIN;
    return running ? NT_ACTIVITY_MANAGED : NT_ACTIVITY_NATIVE;
}

nt_calls nt_without_attractors(const nt_frames *frames, nt_calls calls)
{
    while (calls.depth > 1 && nt_has_role(frames, calls.frames[0], NT_ROLE_SAFE_POINT))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return calls;
}
