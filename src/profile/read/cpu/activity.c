#include "activity.h"

static const char *const waits[] = {
    "Interop+Kernel32.GetQueuedCompletionStatus",
    "Interop+Kernel32.Sleep",
    "Interop+Kernel32.WaitFor",
    "Interop+Sys.LowLevelMonitor_TimedWait",
    "Interop+Sys.LowLevelMonitor_Wait",
    "Interop+Sys.Poll",
    "Interop+Sys.WaitFor",
    "GC.WaitFor",
    "LowLevelLifoSemaphore.WaitCore",
    "LowLevelLifoSemaphore.WaitForSignal",
    "LowLevelLifoSemaphore.WaitNative",
    "ManualResetEventSlim.Wait",
    "Monitor.ObjWait",
    "Monitor.Wait",
    "SemaphoreSlim.Wait",
    "Thread.Join",
    "Thread.Sleep",
    "WaitHandle.Wait",
    NULL,
};

/* An idle pool thread yields and sleeps through calls that are inlined into these methods. */
static const char *const spins[] = {
    "LowLevelLifoSemaphore.Wait",
    "LowLevelSpinWaiter.",
    "PortableThreadPool+WorkerThread.WorkerThreadStart",
    "SpinWait.",
    "Thread.SpinWait",
    "Thread.Yield",
    NULL,
};

static const char *const attractors[] = {
    "Array.Copy",
    "Buffer.BulkMove",
    "Buffer._BulkMove",
    "Buffer.Memmove",
    "Buffer._Memmove",
    "Monitor.Enter",
    NULL,
};

nt_activity nt_activity_of(const nt_frames *frames, nt_calls calls, bool running)
{
    const nt_function *innermost = nt_function_of(frames, calls.frames[0]);

    if (!running && nt_is_one_of(innermost, waits))
        return NT_ACTIVITY_WAIT;
    if (nt_is_one_of(innermost, spins))
        return NT_ACTIVITY_SPIN;
    return running ? NT_ACTIVITY_MANAGED : NT_ACTIVITY_NATIVE;
}

nt_calls nt_without_attractors(const nt_frames *frames, nt_calls calls)
{
    while (calls.depth > 1 && nt_is_one_of(nt_function_of(frames, calls.frames[0]), attractors))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return calls;
}
