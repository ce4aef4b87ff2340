/*
 * Blocking work, done off the loop in the order in which it was added. A task takes an idle thread
 * or starts one, so a queue that hangs on a disk holds up neither another queue nor libuv's pool.
 * All the queues of a process must be used from one thread.
 */
#ifndef NT_OS_WORK_QUEUE_H
#define NT_OS_WORK_QUEUE_H

#include "ntrace/base/list.h"
#include "ntrace/os/timer.h"

/*
 * A queue must last until it is idle; one without `emptied` may be freed by its last `done`. Its
 * owner may set the first two fields, and the rest are private.
 */
typedef struct {
    nt_callback *emptied; /* called after the `done` of a task that leaves it idle */
    void *owner;

    uv_loop_t *loop;
    unsigned width, running;
    nt_list waiting;
} nt_work_queue;

/* At most `width` tasks run at a time. */
void nt_work_queue_init(nt_work_queue *queue, uv_loop_t *loop, unsigned width);

/*
 * Calls `work` on another thread, and afterwards `done` on the loop, never from within this call.
 * If the system has no thread to spare, `work` runs on the loop instead.
 */
void nt_work_queue_add(nt_work_queue *queue, nt_callback *work, nt_callback *done, void *context);

bool nt_work_queue_is_idle(const nt_work_queue *queue);

#endif
