/* The system's own named events, which any program can set. Only Windows has them. */
#ifndef NT_OS_EVENT_H
#define NT_OS_EVENT_H

#include "ntrace/os/timer.h"

typedef struct nt_event_watch nt_event_watch;

/* Calls back once, when it is set. Returns 0 or a libuv error. Elsewhere `watch` stays NULL. */
int nt_event_watch_start(uv_loop_t *loop, const char *name, nt_callback *set, void *owner,
                         nt_event_watch **watch);
void nt_event_watch_free(nt_event_watch *watch); /* takes NULL */

#endif
