#include "ntrace/os/parallel.h"

#include <uv.h>

#include "ntrace/base/alloc.h"

enum {
    MOST_THREADS = 8 /* Each may take as much memory as a whole command does. */
};

typedef struct {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count, next;
    uv_mutex_t lock;
} shared_work;

static void take_turns(void *context)
{
    shared_work *shared = context;

    for (;;) {
        size_t index;

        uv_mutex_lock(&shared->lock);
        index = shared->next++;
        uv_mutex_unlock(&shared->lock);
        if (index >= shared->count)
            return;
        shared->work(shared->context, index);
    }
}

void nt_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context)
{
    shared_work shared = {work, context, count};
    size_t cores = uv_available_parallelism(), started = 0;
    uv_thread_t threads[MOST_THREADS];

    if (uv_mutex_init(&shared.lock))
        abort();
    while (started + 1 < NT_MIN(NT_MIN(count, cores), MOST_THREADS) &&
           uv_thread_create(&threads[started], take_turns, &shared) == 0)
        started++;
    take_turns(&shared);
    while (started)
        uv_thread_join(&threads[--started]);
    uv_mutex_destroy(&shared.lock);
}
