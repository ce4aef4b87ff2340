/* What would run out in a session of a year. */
#include "../../src/record/files/disk.h"
#include "../../src/record/outcome.h"
#include "ntrace/base/units.h"
#include "unit.h"

typedef struct {
    uv_loop_t loop;
    nt_work_queue chores;
    nt_record_config config;
    nt_messages messages;
    nt_outcome outcome;
    unsigned said;
} session;

static void count_message(void *owner, bool is_warning, const char *text)
{
    (void)is_warning;
    (void)text;
    ((session *)owner)->said++;
}

static int begin(void **state)
{
    session *s = *state = nt_alloc(1, sizeof(*s));

    uv_loop_init(&s->loop);
    nt_work_queue_init(&s->chores, &s->loop, 1);
    s->messages = (nt_messages){count_message, s, -1};
    s->outcome = (nt_outcome){&s->config, &s->messages, &s->chores};
    return 0;
}

static int end(void **state)
{
    session *s = *state;

    uv_run(&s->loop, UV_RUN_DEFAULT);
    uv_loop_close(&s->loop);
    nt_outcome_free(&s->outcome);
    nt_strings_free(&s->messages.warnings);
    free(s);
    return 0;
}

/* The stamps say that these files do not exist, so nothing is deleted. */
static void add_snapshot(session *s, unsigned number, uint64_t size)
{
    nt_outcome_add_snapshot(&s->outcome,
                            (nt_saved_file){nt_format("snapshot %u", number), .stamp.size = size});
}

static void add_trace(session *s, unsigned number, uint64_t size)
{
    nt_outcome_add(&s->outcome,
                   (nt_trace_result){nt_format("trace %u", number), .stamp.size = size});
}

static void the_latest_warnings_are_kept_and_a_flood_is_held_back(void **state)
{
    session *s = *state;
    uint64_t later = uv_hrtime() + 61 * NT_SECOND;

    for (int i = 0; i < 80; i++)
        nt_warning(&s->messages, "%d", i);
    assert_int_equal(s->said, 50);
    assert_int_equal(s->messages.omitted, 30);
    assert_int_equal(s->messages.warnings.count, 50);
    assert_string_equal(s->messages.warnings.items[49], "79");
    assert_true(nt_may_say_warning(&s->messages, later));
    assert_false(nt_may_say_warning(&s->messages, later));
}

static void old_snapshots_make_room_by_count_and_by_size(void **state)
{
    session *s = *state;

    for (unsigned i = 0; i < 60; i++)
        add_snapshot(s, i, 10);
    assert_int_equal(s->outcome.snapshots.count, 50);
    assert_string_equal(s->outcome.snapshots.items->path, "snapshot 10");
    s->config.keep_size = 100;
    add_snapshot(s, 60, 30);
    assert_string_equal(s->outcome.snapshots.items->path, "snapshot 58");
    add_snapshot(s, 61, 1000);
    assert_string_equal(s->outcome.snapshots.items->path, "snapshot 61");
    assert_int_equal(s->outcome.old_snapshots, 61);
}

static void a_short_disk_costs_traces_first_and_never_the_newest_snapshot(void **state)
{
    session *s = *state;

    for (unsigned i = 0; i < 4; i++) {
        add_trace(s, i, 10);
        add_snapshot(s, i, 10);
    }
    assert_false(nt_outcome_make_room(&s->outcome, 5)); /* all files were asked for */
    assert_int_equal(s->outcome.traces.count, 4);
    s->config.keep = 24;
    assert_true(nt_outcome_make_room(&s->outcome, 5));
    assert_string_equal(s->outcome.traces.items->path, "trace 1");
    assert_false(nt_outcome_make_room(&s->outcome, 61));
    assert_string_equal(s->outcome.traces.items->path, "trace 1");
    assert_int_equal(s->outcome.snapshots.count, 4);
    assert_true(nt_outcome_make_room(&s->outcome, 60));
    assert_int_equal(s->outcome.traces.count, 0);
    assert_string_equal(s->outcome.snapshots.items->path, "snapshot 3");
}

static void a_disk_that_another_has_filled_gets_time_before_each_deletion(void **state)
{
    const nt_disk full = {NT_MB, 1000 * NT_MB}, short_by_us = {60 * NT_MB, 1000 * NT_MB};
    uint64_t since = 0;

    (void)state;
    assert_false(nt_disk_is_worth_history(full, &since, NT_SECOND));
    assert_false(nt_disk_is_worth_history(full, &since, 60 * NT_SECOND));
    assert_true(nt_disk_is_worth_history(full, &since, 61 * NT_SECOND));
    assert_false(nt_disk_is_worth_history(full, &since, 62 * NT_SECOND));
    assert_true(nt_disk_is_worth_history(short_by_us, &since, 63 * NT_SECOND));
    assert_false(nt_disk_is_worth_history(full, &since, 200 * NT_SECOND));
}

static void traces_that_were_carried_off_are_not_listed_for_ever(void **state)
{
    session *s = *state;

    add_trace(s, 0, 10);
    for (unsigned i = 1; i <= 1010; i++) {
        char *path = nt_format("trace %u", i);

        add_trace(s, i, 10);
        nt_outcome_note_moved(&s->outcome, path);
        free(path);
    }
    assert_int_equal(s->outcome.traces.count, 1001);
    assert_string_equal(s->outcome.traces.items[0].path, "trace 0");
    assert_string_equal(s->outcome.traces.items[1].path, "trace 11");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_latest_warnings_are_kept_and_a_flood_is_held_back),
        TEST(old_snapshots_make_room_by_count_and_by_size),
        TEST(a_short_disk_costs_traces_first_and_never_the_newest_snapshot),
        TEST(a_disk_that_another_has_filled_gets_time_before_each_deletion),
        TEST(traces_that_were_carried_off_are_not_listed_for_ever),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
