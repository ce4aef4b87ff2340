#include "../../src/record/conditions/hang_rule.h"
#include "ntrace/base/units.h"
#include "unit.h"

#define LIMIT (120 * NT_SECOND)
#define NEVER 0

/* A job that is read once a second. Its test, if it has one, began at `test_start`. */
typedef struct {
    nt_hang_rule rule;
    uint64_t time, test_start;
    nt_hang hang;
} scene;

static scene begin(void)
{
    scene s = {{LIMIT}, 1000 * NT_SECOND};

    assert_int_equal(nt_hang_rule_period(&s.rule), NT_SECOND);
    assert_int_equal(nt_hang_rule_step(&s.rule, (nt_job_reading){s.time}), NT_HANG_NONE);
    return s;
}

/* Repeats a reading. Returns after how many seconds the rule fired, or NEVER. */
static unsigned go_on(scene *s, unsigned seconds, nt_job_reading each)
{
    for (unsigned second = 1; second <= seconds; second++) {
        each.time = s->time += NT_SECOND;
        each.test_age = s->test_start ? s->time - s->test_start : 0;
        if ((s->hang = nt_hang_rule_step(&s->rule, each)) != NT_HANG_NONE)
            return second;
    }
    return NEVER;
}

static const nt_job_reading idle = {.cpu = 5 * NT_MILLISECOND};
static const nt_job_reading busy = {.cpu = NT_SECOND};
static const nt_job_reading active = {.may_have_progressed = true};
static const nt_job_reading stopped = {.is_stopped = true};

static void test_what_a_steady_job_comes_to(void **state)
{
    static const struct {
        nt_job_reading each;
        unsigned fires_after;
    } rows[] = {
        {{0}, 121},
        {{.cpu = 19 * NT_MILLISECOND}, 121},
        {{.cpu = 25 * NT_MILLISECOND}, NEVER},
        {{.may_have_progressed = true}, NEVER},
        {{.is_stopped = true}, NEVER},
        {{.cpu = 10 * NT_MILLISECOND, .queued = 990 * NT_MILLISECOND}, NEVER},
        {{.host_cpu = NT_SECOND}, 121},
        {{.host_cpu = NT_SECOND / 2, .queued = NT_SECOND / 2}, 241},
        {{.host_cpu = 2 * NT_SECOND, .queued = 500 * NT_SECOND}, 121},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(rows); i++) {
        scene s = begin();

        assert_int_equal(go_on(&s, 10000, rows[i].each), rows[i].fires_after);
        assert_int_equal(s.hang, rows[i].fires_after ? NT_HANG_OF_JOB : NT_HANG_NONE);
    }
}

static void test_any_sign_or_burst_of_work_starts_the_time_again(void **state)
{
    const nt_job_reading signs[] = {active, {.cpu = 100 * NT_MILLISECOND}};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(signs); i++) {
        scene s = begin();

        for (int round = 0; round < 10; round++) {
            assert_int_equal(go_on(&s, 119, idle), NEVER);
            assert_int_equal(go_on(&s, 1, signs[i]), NEVER);
        }
        assert_int_equal(go_on(&s, 1000, idle), 121);
    }
}

static void test_long_work_is_not_held_against_a_later_hang(void **state)
{
    scene s = begin();

    (void)state;
    assert_int_equal(go_on(&s, 5000, busy), NEVER);
    assert_int_equal(go_on(&s, 1000, idle), 121);
}

static void test_only_a_single_test_counts_however_busy_the_job(void **state)
{
    scene s = begin();

    (void)state;
    for (int test = 0; test < 8; test++) {
        s.test_start = s.time;
        assert_int_equal(go_on(&s, 1, active), NEVER);
        assert_int_equal(go_on(&s, 119, idle), NEVER);
    }
    s.test_start = s.time;
    assert_int_equal(go_on(&s, 1000, (nt_job_reading){.may_have_progressed = true, NT_SECOND}),
                     121);
    assert_int_equal(s.hang, NT_HANG_OF_TEST);
}

/* The readings on both sides of a stop cover some of it, so one more second is left out. */
static void test_time_in_which_the_job_was_stopped_does_not_count(void **state)
{
    (void)state;
    for (int has_test = 0; has_test < 2; has_test++) {
        scene s = begin();

        s.test_start = has_test ? s.time : 0;
        assert_int_equal(go_on(&s, 100, has_test ? busy : idle), NEVER);
        assert_int_equal(go_on(&s, 3600, stopped), NEVER);
        assert_int_equal(go_on(&s, 1000, has_test ? busy : idle), 22);
    }
}

static void test_time_in_which_ntrace_was_stopped_does_not_count(void **state)
{
    (void)state;
    for (int has_test = 0; has_test < 2; has_test++) {
        scene s = begin();

        s.test_start = has_test ? s.time : 0;
        assert_int_equal(go_on(&s, 100, idle), NEVER);
        s.time += 3600 * NT_SECOND;
        assert_int_equal(go_on(&s, 1000, idle), 21);
    }
}

static void test_a_stop_does_not_excuse_a_later_test(void **state)
{
    scene s = begin();

    (void)state;
    s.test_start = s.time;
    assert_int_equal(go_on(&s, 3600, stopped), NEVER);
    s.test_start = 0;
    assert_int_equal(go_on(&s, 1, active), NEVER);
    s.test_start = s.time;
    assert_int_equal(go_on(&s, 1000, busy), 121);
}

/* Its look comes only after the stop, and must not bring the whole of that along. */
static void test_a_case_counts_only_as_far_as_a_look_has_seen_it(void **state)
{
    nt_job_reading unseen = {.test_unseen = 3600 * NT_SECOND, .cpu = NT_SECOND};
    scene s = begin();

    (void)state;
    s.test_start = s.time;
    assert_int_equal(go_on(&s, 100, busy), NEVER);
    s.time += 3600 * NT_SECOND;
    assert_int_equal(go_on(&s, 10, unseen), NEVER);
    assert_int_equal(go_on(&s, 1000, busy), 11);

    s = begin();
    s.test_start = s.time;
    unseen.test_unseen = 30 * NT_SECOND;
    assert_int_equal(go_on(&s, 1000, unseen), 151);
}

static void test_a_cycle_counts_however_busy_the_job_unless_tests_go_on(void **state)
{
    static const struct {
        nt_job_reading each;
        unsigned fires_after;
    } rows[] = {
        {{.is_stuck = true, .cpu = NT_SECOND}, 121},
        {{.is_stuck = true, .may_have_progressed = true}, 121},
        {{.is_stuck = true, .runs_tests = true, .cpu = NT_SECOND}, 121},
        {{.is_stuck = true, .runs_tests = true, .may_have_progressed = true}, NEVER},
        {{.is_stuck = true, .cycle_unseen = 9 * NT_SECOND, .cpu = NT_SECOND}, 130},
        {{.is_stuck = true, .is_stopped = true}, NEVER},
    };
    scene s;

    (void)state;
    for (size_t i = 0; i < NT_COUNT(rows); i++) {
        s = begin();
        assert_int_equal(go_on(&s, 1000, rows[i].each), rows[i].fires_after);
        assert_int_equal(s.hang, rows[i].fires_after ? NT_HANG_OF_CYCLE : NT_HANG_NONE);
    }
    s = begin();
    assert_int_equal(go_on(&s, 119, rows[0].each), NEVER);
    assert_int_equal(go_on(&s, 1, busy), NEVER);
    assert_int_equal(go_on(&s, 1000, rows[0].each), 121);
}

static void test_time_in_which_tests_took_turns_does_not_count(void **state)
{
    scene s = begin();

    (void)state;
    s.test_start = s.time;
    for (int round = 0; round < 10; round++) {
        assert_int_equal(go_on(&s, 119, busy), NEVER);
        assert_int_equal(go_on(&s, 1, (nt_job_reading){.cpu = NT_SECOND, .takes_turns = true}),
                         NEVER);
    }
    assert_int_equal(go_on(&s, 1000, busy), 121);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_a_steady_job_comes_to),
        cmocka_unit_test(test_any_sign_or_burst_of_work_starts_the_time_again),
        cmocka_unit_test(test_long_work_is_not_held_against_a_later_hang),
        cmocka_unit_test(test_only_a_single_test_counts_however_busy_the_job),
        cmocka_unit_test(test_time_in_which_the_job_was_stopped_does_not_count),
        cmocka_unit_test(test_time_in_which_ntrace_was_stopped_does_not_count),
        cmocka_unit_test(test_a_stop_does_not_excuse_a_later_test),
        cmocka_unit_test(test_a_case_counts_only_as_far_as_a_look_has_seen_it),
        cmocka_unit_test(test_a_cycle_counts_however_busy_the_job_unless_tests_go_on),
        cmocka_unit_test(test_time_in_which_tests_took_turns_does_not_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
