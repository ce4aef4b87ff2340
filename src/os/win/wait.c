/* libuv cannot wait for a kernel object, so the system's thread pool does, and wakes the loop. */
#include "win.h"

struct nt_object_wait {
    uv_async_t wake;
    HANDLE registration;
    nt_callback *signalled;
    void *owner;
};

static void CALLBACK on_pool_thread(void *context, BOOLEAN timed_out)
{
    nt_object_wait *wait = context;

    (void)timed_out;
    uv_async_send(&wait->wake);
}

static void on_wake(uv_async_t *handle)
{
    nt_object_wait *wait = NT_OWNER(handle, nt_object_wait, wake);

    wait->signalled(wait->owner);
}

nt_object_wait *nt_wait_start(uv_loop_t *loop, HANDLE object, nt_callback *signalled, void *owner)
{
    nt_object_wait *wait = nt_alloc(1, sizeof(*wait));

    wait->signalled = signalled;
    wait->owner = owner;
    uv_async_init(loop, &wait->wake, on_wake);
    if (!RegisterWaitForSingleObject(&wait->registration, object, on_pool_thread, wait, INFINITE,
                                     WT_EXECUTEINWAITTHREAD | WT_EXECUTEONLYONCE))
        abort(); /* out of memory, as in base/alloc.h */
    return wait;
}

void nt_wait_free(nt_object_wait *wait)
{
    if (!wait)
        return;
    UnregisterWaitEx(wait->registration, INVALID_HANDLE_VALUE); /* waits for a running callback */
    nt_handle_free(wait);
}
