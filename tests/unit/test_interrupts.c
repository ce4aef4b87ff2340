#include "../../src/os/interrupts.h"
#include "ntrace/base/units.h"
#include "unit.h"

#define MS NT_MILLISECOND

/* The mean pause once it has settled, for a process that uses `cores` and looks that `cost`. */
static double pause_ms(uint64_t interval, double cores, uint64_t cost)
{
    nt_pace pace = {interval, 1};
    uint64_t pause = interval, sum = 0;

    for (int look = -200; look < 2000; look++) {
        pause = nt_pace_next(&pace, pause, (uint64_t)(cores * (double)pause), cost);
        sum += look < 0 ? 0 : pause;
    }
    return (double)sum / 2000 / MS;
}

static void test_looks_are_as_frequent_as_asked_unless_idle_or_dear(void **state)
{
    (void)state;
    assert_float_equal(pause_ms(2 * MS, 1, MS / 10), 2, 0.1);
    assert_float_equal(pause_ms(2 * MS, 0, MS / 10), 20, 1);
    assert_float_equal(pause_ms(2 * MS, 1, MS), 8, 0.4);
    assert_float_equal(pause_ms(10 * MS, 1, MS / 10), 40, 2);
    assert_float_equal(pause_ms(10 * MS, 8, MS / 10), 10, 0.5);
}

static void test_one_sample_never_stands_for_a_long_unseen_time(void **state)
{
    nt_pace pace = {2 * MS, 1};

    (void)state;
    assert_int_equal(nt_pace_overdue(&pace, 16 * MS), 0);
    assert_int_equal(nt_pace_overdue(&pace, 100 * MS), 92 * MS);
}

static void add_weight(void *context, nt_perf_record *record)
{
    *(uint64_t *)context += record->weight;
}

static void test_a_full_queue_overwrites_nothing(void **state)
{
    nt_sample_queue queue;
    uint64_t weight = 0;

    (void)state;
    nt_sample_queue_init(&queue);
    for (uint64_t round = 1; round <= 2; round++) {
        while (nt_sample_queue_reserve(&queue, 1, round))
            assert_int_equal(nt_sample_queue_commit(&queue), round);
        nt_sample_queue_drain(&queue, 1, NT_MACHINE_X64, add_weight, &weight);
    }
    assert_int_equal(weight, 3 * queue.capacity);
    nt_sample_queue_free(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_looks_are_as_frequent_as_asked_unless_idle_or_dear),
        cmocka_unit_test(test_one_sample_never_stands_for_a_long_unseen_time),
        cmocka_unit_test(test_a_full_queue_overwrites_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
