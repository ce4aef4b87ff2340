/* --duration. */
#include "ntrace/base/units.h"
#include "watch.h"

/* A short duration is meant for the trace, and not for the attach that comes before it. */
#define TIME_TO_ATTACH (2 * NT_SECOND)

static void on_elapsed(void *owner)
{
    nt_watch *watch = owner;

    watch->fire(watch, NULL);
}

static int start(nt_watch *watch, nt_error *error)
{
    uint64_t least = nt_config_attaches(watch->config) ? TIME_TO_ATTACH : 0;

    (void)error;
    watch->state = nt_timer_new(watch->loop, on_elapsed, watch);
    nt_timer_start(watch->state, NT_MAX(watch->condition->time, least));
    return 0;
}

static void start_again(nt_watch *watch)
{
    nt_timer_start(watch->state, watch->condition->time);
}

static void stop(nt_watch *watch)
{
    nt_timer_free(watch->state);
}

const nt_condition_type nt_duration_condition = {
    .stop_reason = NT_STOP_DURATION,
    .start = start,
    .events_flow = start_again,
    .stop = stop,
};
