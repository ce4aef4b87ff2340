#include "ntrace/os/timer.h"

#include "ntrace/base/units.h"

struct nt_timer {
    uv_timer_t handle;
    nt_callback *callback;
    void *owner;
};

nt_timer *nt_timer_new(uv_loop_t *loop, nt_callback *callback, void *owner)
{
    nt_timer *timer = nt_alloc(1, sizeof(*timer));

    uv_timer_init(loop, &timer->handle);
    timer->callback = callback;
    timer->owner = owner;
    return timer;
}

static void on_timer(uv_timer_t *handle)
{
    nt_timer *timer = NT_OWNER(handle, nt_timer, handle);

    timer->callback(timer->owner);
}

void nt_timer_start(nt_timer *timer, uint64_t nanoseconds)
{
    uv_update_time(timer->handle.loop);
    uv_timer_start(&timer->handle, on_timer, (nanoseconds + NT_MILLISECOND - 1) / NT_MILLISECOND,
                   0);
}

void nt_timer_stop(nt_timer *timer)
{
    uv_timer_stop(&timer->handle);
}

bool nt_timer_is_running(const nt_timer *timer)
{
    return uv_is_active((const uv_handle_t *)&timer->handle);
}

void nt_timer_free(nt_timer *timer)
{
    nt_handle_free(timer);
}

uint64_t nt_wall_clock(void)
{
    uv_timeval64_t now;

    uv_gettimeofday(&now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_usec / 1000;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void nt_handle_free(void *handle)
{
    if (handle)
        uv_close(handle, free_handle);
}

void nt_loop_finish(uv_loop_t *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}
