#include "ntrace/os/work_queue.h"

typedef struct {
    uv_async_t finished; /* first, so that closing it frees the task */
    nt_list link;
    nt_work_queue *queue;
    nt_callback *work, *done;
    void *context;
    uv_thread_t thread;
    bool has_thread;
} task;

static void run(void *argument)
{
    task *t = argument;

    t->work(t->context);
    uv_async_send(&t->finished);
}

static void start_next(nt_work_queue *queue)
{
    task *t;

    if (queue->running == queue->width || nt_list_empty(&queue->waiting))
        return;
    t = NT_OWNER(queue->waiting.next, task, link);
    nt_list_remove(&t->link);
    queue->running++;
    t->has_thread = uv_thread_create(&t->thread, run, t) == 0;
    if (!t->has_thread)
        run(t);
}

static void on_finished(uv_async_t *handle)
{
    task *t = NT_OWNER(handle, task, finished);
    bool is_watched = t->queue->emptied != NULL;

    if (t->has_thread)
        uv_thread_join(&t->thread);
    t->queue->running--;
    start_next(t->queue);
    t->done(t->context);
    if (is_watched && nt_work_queue_is_idle(t->queue))
        t->queue->emptied(t->queue->owner);
    nt_handle_free(t);
}

void nt_work_queue_init(nt_work_queue *queue, uv_loop_t *loop, unsigned width)
{
    *queue = (nt_work_queue){.loop = loop, .width = width};
    nt_list_init(&queue->waiting);
}

void nt_work_queue_add(nt_work_queue *queue, nt_callback *work, nt_callback *done, void *context)
{
    task *t = nt_alloc(1, sizeof(*t));

    *t = (task){.queue = queue, .work = work, .done = done, .context = context};
    uv_async_init(queue->loop, &t->finished, on_finished);
    nt_list_add(&queue->waiting, &t->link);
    start_next(queue);
}

bool nt_work_queue_is_idle(const nt_work_queue *queue)
{
    return !queue->running;
}
