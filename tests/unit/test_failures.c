/* What two looks tell of a case: its age, and whether it has failed. */
#include "ntrace/base/units.h"
#include "ntrace/diagnose/failures.h"
#include "ntrace/inspect/steady.h"
#include "unit.h"

#define PAYS "CartTests.Pays"

static nt_inspection earlier, later;

static int forget(void **state)
{
    (void)state;
    nt_inspection_free(&earlier);
    nt_inspection_free(&later);
    earlier.time = NT_SECOND;
    later.time = 3 * NT_SECOND;
    return 0;
}

/* With one frame of the named test, below one of its framework's. */
static uint32_t add(nt_inspection *look, nt_node node, const char *test)
{
    nt_function own = {test, test, "Tests", NT_ORIGIN_APPLICATION, .test = test};
    nt_function runner = {"Runner.Run", "Runner.Run", "xunit.core", NT_ORIGIN_FRAMEWORK};
    uint32_t calls[] = {nt_frame_add(&look->frames, &own), nt_frame_add(&look->frames, &runner)};

    node.stack = (nt_calls){calls, node.kind == NT_NODE_AWAIT ? 1 : 2};
    return nt_node_add(look, node);
}

static nt_node *add_case(nt_inspection *look, uint64_t id, unsigned flags, nt_node body)
{
    uint32_t to = add(look, body, PAYS);
    uint32_t from = add(look, (nt_node){NT_NODE_TEST, flags, id, .label = PAYS}, PAYS);

    nt_edge_add(look, from, to);
    return &look->nodes[from];
}

static const nt_node await = {NT_NODE_AWAIT, .id = 4096};

static void test_a_case_is_as_old_as_its_id_or_its_threads_sleep(void **state)
{
    static const struct {
        uint64_t id, thread, turns;
        unsigned flags;
        uint64_t age;
    } rows[] = {
        {1, 14, 99, NT_IS_RUNNING, 7 * NT_SECOND},
        {2, 14, 40, 0, 7 * NT_SECOND},
        {2, 14, 41, 0, 0},
        {2, 15, 41, 0, 0},
        {2, 14, 40, NT_IS_RUNNING, 0},
    };

    for (size_t i = 0; i < NT_COUNT(rows); i++) {
        const nt_node *now;

        forget(state);
        add_case(&earlier, 1, 0, (nt_node){NT_NODE_THREAD, 0, 14, 40})->steady = 5 * NT_SECOND;
        now = add_case(&later, rows[i].id, 0,
                       (nt_node){NT_NODE_THREAD, rows[i].flags, rows[i].thread, rows[i].turns});
        nt_carry_steady(&earlier, &later);
        assert_int_equal(now->steady, rows[i].age);
    }
}

static uint64_t id_of_task(uint64_t address, uint64_t link, uint64_t era)
{
    return nt_case_id((nt_anchor){address, sizeof(link), era}, nt_cursor_over(&link, sizeof(link)));
}

/* The rows of a theory allocate alike, and after a collection at the very same addresses. */
static void test_like_cases_have_ids_of_their_own(void **state)
{
    const uint64_t first = UINT64_C(0x7F172C0EC5A0), distance = 0x110;
    nt_map ids = {0};

    (void)state;
    for (uint64_t era = 1; era <= 4; era++)
        for (uint64_t task = first; task < first + 8000; task += 8)
            *nt_map_at(&ids, id_of_task(task, task + distance, era)) = 1;
    assert_int_equal(ids.count, 4000);
    assert_true(nt_map_get(&ids, id_of_task(first, first + distance, 1)));
    nt_map_free(&ids);
}

static void test_a_case_that_was_seen_to_end_passes_on_no_age(void **state)
{
    nt_map ended = {0};

    (void)state;
    for (uint64_t id = 1; id <= 2; id++) {
        add_case(&earlier, id, 0, await);
        add_case(&later, id, 0, await);
    }
    *nt_map_at(&ended, 1) = 2 * NT_SECOND;
    nt_carry_steady(&earlier, &later);
    nt_renew_cases(&later, &ended);
    assert_int_equal(later.nodes[1].steady, 0);
    assert_int_equal(later.nodes[3].steady, 2 * NT_SECOND);
    nt_map_free(&ended);
}

static void test_only_a_new_exception_of_its_own_fails_a_case(void **state)
{
    nt_node thrown = {NT_NODE_FAILURE, .id = 8, .label = "TimeoutException"};
    const nt_node *copy;

    (void)state;
    add_case(&earlier, 1, 0, await);
    add(&earlier, thrown, PAYS);
    thrown.id = 16; /* a collection has moved it */
    add(&later, thrown, PAYS);
    add(&later, thrown, "CartTests.Pays_twice");
    assert_int_equal(nt_mark_failures(&earlier, &later), 0);

    add(&later, thrown, PAYS);
    assert_int_equal(nt_mark_failures(&earlier, &later), 1);
    assert_int_equal(earlier.nodes[1].flags, NT_IS_FAILED);
    copy = &earlier.nodes[earlier.count - 1];
    assert_true(copy->kind == NT_NODE_FAILURE && copy->id == 1 && copy->stack.depth == 2);
    assert_string_equal(copy->label, "TimeoutException");
}

static void test_a_test_that_is_tried_again_has_not_failed_yet(void **state)
{
    for (uint64_t has_rows = 0; has_rows < 2; has_rows++) {
        forget(state);
        add_case(&earlier, 1, 0, await)->count = has_rows;
        add_case(&later, 2, 0, await);
        add(&later, (nt_node){NT_NODE_FAILURE}, PAYS);
        assert_int_equal(nt_mark_failures(&earlier, &later), has_rows);
    }
}

static void test_a_case_that_goes_on_has_not_failed(void **state)
{
    (void)state;
    add_case(&earlier, 1, NT_IS_TIMED, await);
    add_case(&later, 1, NT_IS_TIMED, await);
    add(&later, (nt_node){NT_NODE_FAILURE}, PAYS);
    assert_int_equal(nt_mark_failures(&earlier, &later), 0);
}

static void test_a_case_is_given_up_if_it_had_a_limit_and_its_body_stays(void **state)
{
    static const struct {
        unsigned flags, gaps;
        bool stays, has_next;
        size_t failed;
    } rows[] = {
        {NT_IS_TIMED, 0, true, false, 1},
        {NT_IS_TIMED, 0, true, true, 1},
        {NT_IS_TIMED, 0, false, false, 0},
        {NT_IS_TIMED, 0, false, true, 0},
        {0, 0, true, false, 0},
        {NT_IS_TIMED, NT_LACKS_SOME_AWAITS, true, false, 0},
    };

    for (size_t i = 0; i < NT_COUNT(rows); i++) {
        forget(state);
        add_case(&earlier, 1, rows[i].flags, await);
        later.gaps = rows[i].gaps;
        if (rows[i].stays)
            add(&later, await, PAYS);
        if (rows[i].has_next)
            add_case(&later, 2, NT_IS_TIMED, (nt_node){NT_NODE_AWAIT, .id = 8192});
        assert_int_equal(nt_mark_failures(&earlier, &later), rows[i].failed);
        assert_int_equal(earlier.nodes[0].flags, rows[i].failed ? NT_IS_LINGERING : 0);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, forget, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_case_is_as_old_as_its_id_or_its_threads_sleep),
        TEST(test_like_cases_have_ids_of_their_own),
        TEST(test_a_case_that_was_seen_to_end_passes_on_no_age),
        TEST(test_only_a_new_exception_of_its_own_fails_a_case),
        TEST(test_a_test_that_is_tried_again_has_not_failed_yet),
        TEST(test_a_case_that_goes_on_has_not_failed),
        TEST(test_a_case_is_given_up_if_it_had_a_limit_and_its_body_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
