/*
 * parent-exit. A CI runner that cancels a step may signal the step's shell alone, and then the
 * shell's death is all that ntrace gets to see.
 */
#include "ntrace/base/units.h"
#include "ntrace/os/process.h"
#include "watch.h"

#define PERIOD (100 * NT_MILLISECOND)

static void look(void *owner)
{
    nt_watch *watch = owner;

    if (nt_process_state_of(watch->config->parent) == NT_PROCESS_GONE)
        watch->fire(watch, NULL);
    else
        nt_timer_start(watch->state, PERIOD);
}

static int start(nt_watch *watch, nt_error *error)
{
    (void)error;
    watch->state = nt_timer_new(watch->loop, look, watch);
    /* A parent outside this container has the id 0, and another user's may be hidden. */
    if (watch->config->parent > 0 && nt_process_state_of(watch->config->parent) != NT_PROCESS_GONE)
        nt_timer_start(watch->state, PERIOD);
    else
        nt_note(watch->messages, "parent-exit cannot fire: ntrace's parent is out of its sight");
    return 0;
}

static void stop(nt_watch *watch)
{
    nt_timer_free(watch->state);
}

const nt_condition_type nt_parent_exit_condition = {
    .name = "parent-exit",
    .stop_reason = NT_STOP_PARENT_EXIT,
    .start = start,
    .stop = stop,
};
