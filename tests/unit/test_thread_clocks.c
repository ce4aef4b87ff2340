/* The clocks of this process's own threads. The end-to-end tests read another's. */
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/os/threads.h"
#include "unit.h"

#define WORK (200 * NT_MILLISECOND)
#define MOST_OF(time) ((time) / 4 * 3)

static uv_sem_t go, done;

static uint64_t own_cpu_time(void)
{
    uv_rusage_t usage;

    assert_int_equal(uv_getrusage(&usage), 0);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NT_SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void work(void *unused)
{
    (void)unused;
    for (uint64_t start = own_cpu_time(); own_cpu_time() - start < WORK;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void work_when_told(void *unused)
{
    uv_sem_wait(&go);
    work(unused);
    uv_sem_post(&done);
    uv_sem_wait(&go);
}

static void add_usage(void *times, const nt_thread_usage *usage)
{
    *nt_map_at(times, usage->id) += usage->user + usage->kernel;
}

/* The thread that has run most since the last reading. */
static nt_map_entry busiest(nt_thread_clocks *clocks)
{
    nt_map times = {0};
    nt_map_entry most = {0};
    size_t position = 0;

    nt_thread_clocks_read(clocks, false, add_usage, &times);
    for (const nt_map_entry *entry; (entry = nt_map_next(&times, &position));)
        if (entry->value > most.value)
            most = *entry;
    nt_map_free(&times);
    return most;
}

static void a_thread_that_was_long_idle_is_noticed_and_counted_once(void **state)
{
    nt_thread_clocks *clocks;
    nt_map_entry worker;
    uv_thread_t thread;

    (void)state;
    uv_sem_init(&go, 0);
    uv_sem_init(&done, 0);
    work(NULL); /* before time counts */
    assert_int_equal(uv_thread_create(&thread, work_when_told, NULL), 0);
    clocks = nt_thread_clocks_new(uv_os_getpid(), false);
    for (int i = 0; i < 20; i++)
        assert_true(busiest(clocks).value < WORK / 2);
    uv_sem_post(&go);
    uv_sem_wait(&done);
    worker = busiest(clocks);
    assert_in_range(worker.value, MOST_OF(WORK), WORK * 3 / 2);
    assert_int_not_equal(worker.key, NT_ENDED_THREADS);
    assert_true(busiest(clocks).value < WORK / 2);
    uv_sem_post(&go);
    uv_thread_join(&thread);
    assert_true(busiest(clocks).value < WORK / 2);
    nt_thread_clocks_free(clocks);
    uv_sem_destroy(&go);
    uv_sem_destroy(&done);
}

static void the_time_of_a_thread_that_came_and_went_is_not_lost(void **state)
{
    nt_thread_clocks *clocks = nt_thread_clocks_new(uv_os_getpid(), false);
    uv_thread_t thread;

    (void)state;
    assert_int_equal(uv_thread_create(&thread, work, NULL), 0);
    uv_thread_join(&thread);
    assert_in_range(busiest(clocks).value, MOST_OF(WORK), WORK * 3 / 2);
    nt_thread_clocks_free(clocks);
}

static void a_process_that_does_not_exist_reports_nothing(void **state)
{
    nt_thread_clocks *clocks = nt_thread_clocks_new(0x1FFFFFF0, false);

    (void)state;
    assert_int_equal(busiest(clocks).key, 0);
    nt_thread_clocks_free(clocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_was_long_idle_is_noticed_and_counted_once),
        cmocka_unit_test(the_time_of_a_thread_that_came_and_went_is_not_lost),
        cmocka_unit_test(a_process_that_does_not_exist_reports_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
