/* A libuv timer that its owner can drop at any moment, even from its own callback. */
#ifndef NT_OS_TIMER_H
#define NT_OS_TIMER_H

#include <stdbool.h>
#include <uv.h>

typedef struct nt_timer nt_timer;
typedef void nt_callback(void *owner);

nt_timer *nt_timer_new(uv_loop_t *loop, nt_callback *callback, void *owner);

/* Fires once, that long from now; with 0, once the current callback has returned. */
void nt_timer_start(nt_timer *timer, uint64_t nanoseconds);
void nt_timer_stop(nt_timer *timer);
bool nt_timer_is_running(const nt_timer *timer);
void nt_timer_free(nt_timer *timer); /* takes NULL */

uint64_t nt_wall_clock(void); /* milliseconds since 1970 */

/* Closes and frees a handle that is a heap block of its own, or the start of one. */
void nt_handle_free(void *handle);

/* Runs the loop until its handles have closed, and closes it. */
void nt_loop_finish(uv_loop_t *loop);

#endif
