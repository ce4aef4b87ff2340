#include "ntrace/os/limits.h"

#include "ntrace/os/self.h"

enum {
    USUAL_WORKERS = 4, /* these two are libuv's */
    MOST_WORKERS = 1024
};

static size_t count_workers(void)
{
    char *setting = nt_getenv("UV_THREADPOOL_SIZE");
    unsigned long count = setting ? strtoul(setting, NULL, 10) : USUAL_WORKERS;

    free(setting);
    return NT_MAX(NT_MIN(count, MOST_WORKERS), 1);
}

static void wait_for_the_others(void *gate)
{
    uv_sem_wait(gate);
}

/* A thread can still be counted just after it is joined, so this tries one more than is needed. */
static int try_threads(size_t needed)
{
    uv_thread_t *threads = nt_alloc(needed + 1, sizeof(*threads));
    size_t started = 0;
    uv_sem_t gate;
    int result = 0;

    uv_sem_init(&gate, 0);
    while (started <= needed &&
           (result = uv_thread_create(&threads[started], wait_for_the_others, &gate)) == 0)
        started++;
    for (size_t i = 0; i < started; i++)
        uv_sem_post(&gate);
    for (size_t i = 0; i < started; i++)
        uv_thread_join(&threads[i]);
    uv_sem_destroy(&gate);
    free(threads);
    return result;
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

int nt_start_workers(uv_loop_t *loop)
{
    static uv_work_t first;
    int result = try_threads(count_workers());

    return result ? result : uv_queue_work(loop, &first, do_nothing, NULL);
}
