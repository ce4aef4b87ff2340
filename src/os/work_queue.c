#include "ntrace/os/work_queue.h"

enum {
    MOST_SPARE = 2 /* idle threads count against limits that the job shares */
};

typedef struct worker worker;

typedef struct {
    uv_async_t finished; /* first, so that closing it frees the task */
    nt_list link;
    nt_work_queue *queue;
    nt_callback *work, *done;
    void *context;
    worker *worker; /* NULL if it runs on the loop */
} task;

struct worker {
    uv_thread_t thread;
    uv_sem_t has_task, is_free;
    task *task; /* NULL tells it to end */
};

/* Shared by all queues, so that none needs to be closed. Only the loop's thread uses these. */
static worker *spare[MOST_SPARE];
static size_t spare_count;

static void run(task *t)
{
    t->work(t->context);
    uv_async_send(&t->finished);
}

static void serve(void *argument)
{
    worker *w = argument;

    for (uv_sem_wait(&w->has_task); w->task; uv_sem_wait(&w->has_task)) {
        run(w->task);
        uv_sem_post(&w->is_free);
    }
}

static void give(worker *w, task *t)
{
    w->task = t;
    uv_sem_post(&w->has_task);
}

/* NULL if the system has no thread to spare. */
static worker *take_worker(void)
{
    worker *w;

    if (spare_count)
        return spare[--spare_count];
    w = nt_alloc(1, sizeof(*w));
    if (uv_sem_init(&w->has_task, 0) == 0) {
        if (uv_sem_init(&w->is_free, 0) == 0) {
            if (uv_thread_create(&w->thread, serve, w) == 0)
                return w;
            uv_sem_destroy(&w->is_free);
        }
        uv_sem_destroy(&w->has_task);
    }
    free(w);
    return NULL;
}

static void release_worker(worker *w)
{
    uv_sem_wait(&w->is_free);
    if (spare_count < MOST_SPARE) {
        spare[spare_count++] = w;
        return;
    }
    give(w, NULL);
    uv_thread_join(&w->thread);
    uv_sem_destroy(&w->has_task);
    uv_sem_destroy(&w->is_free);
    free(w);
}

static void start_next(nt_work_queue *queue)
{
    task *t;

    if (queue->running == queue->width || nt_list_empty(&queue->waiting))
        return;
    t = NT_OWNER(queue->waiting.next, task, link);
    nt_list_remove(&t->link);
    queue->running++;
    t->worker = take_worker();
    if (t->worker)
        give(t->worker, t);
    else
        run(t);
}

static void on_finished(uv_async_t *handle)
{
    task *t = NT_OWNER(handle, task, finished);
    bool is_watched = t->queue->emptied != NULL;

    if (t->worker)
        release_worker(t->worker);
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
