/* --stop-on-event, as far as it is a Windows event. `ntrace stop --event` needs no watch. */
#include "ntrace/os/event.h"
#include "watch.h"

static void on_set(void *owner)
{
    nt_watch *watch = owner;

    watch->fire(watch, NULL);
}

static int start(nt_watch *watch, nt_error *error)
{
    const char *name = watch->condition->text;
    nt_event_watch *event = NULL;
    int result = nt_event_watch_start(watch->loop, name, on_set, watch, &event);

    watch->state = event;
    if (result)
        return nt_fail(error, NT_E_NO_SESSION, "cannot wait on the event '%s': %s", name,
                       uv_strerror(result));
    return 0;
}

static void stop(nt_watch *watch)
{
    nt_event_watch_free(watch->state);
}

const nt_condition_type nt_named_event_condition = {
    .stop_reason = NT_STOP_NAMED_EVENT,
    .start = start,
    .stop = stop,
};
