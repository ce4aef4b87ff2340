#include "ntrace/os/work_queue.h"
#include "unit.h"

enum {
    TASKS = 5
};

static _Thread_local unsigned tasks_on_this_thread;

typedef struct {
    nt_work_queue queue;
    unsigned counts[TASKS];
    size_t worked, done;
} series;

static void count(void *context)
{
    series *s = context;

    s->counts[s->worked++] = ++tasks_on_this_thread;
}

static void add_next(void *context)
{
    series *s = context;

    if (++s->done < TASKS)
        nt_work_queue_add(&s->queue, count, add_next, s);
}

static void a_thread_is_kept_while_its_queue_is_idle(void **state)
{
    series s = {0};
    uv_loop_t loop;

    (void)state;
    uv_loop_init(&loop);
    nt_work_queue_init(&s.queue, &loop, 1);
    nt_work_queue_add(&s.queue, count, add_next, &s);
    nt_loop_finish(&loop);
    assert_int_equal(s.counts[TASKS - 1], TASKS);
    assert_int_equal(tasks_on_this_thread, 0);
}

static void wait_for_all(void *barrier)
{
    uv_barrier_wait(barrier);
}

static void do_nothing(void *context)
{
    (void)context;
}

/* No task can end until all have begun. */
static void a_queue_that_hangs_holds_up_no_other(void **state)
{
    nt_work_queue queues[TASKS];
    uv_barrier_t barrier;
    uv_loop_t loop;

    (void)state;
    uv_loop_init(&loop);
    uv_barrier_init(&barrier, TASKS);
    for (size_t i = 0; i < TASKS; i++) {
        nt_work_queue_init(&queues[i], &loop, 1);
        nt_work_queue_add(&queues[i], wait_for_all, do_nothing, &barrier);
    }
    nt_loop_finish(&loop);
    for (size_t i = 0; i < TASKS; i++)
        assert_true(nt_work_queue_is_idle(&queues[i]));
    uv_barrier_destroy(&barrier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_is_kept_while_its_queue_is_idle),
        cmocka_unit_test(a_queue_that_hangs_holds_up_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
