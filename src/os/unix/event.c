/* Unix has no named events. `ntrace stop --event` finds its sessions in the registry. */
#include "ntrace/os/event.h"

int nt_event_watch_start(uv_loop_t *loop, const char *name, nt_callback *set, void *owner,
                         nt_event_watch **watch)
{
    (void)loop;
    (void)name;
    (void)set;
    (void)owner;
    *watch = NULL;
    return 0;
}

void nt_event_watch_free(nt_event_watch *watch)
{
    (void)watch;
}
