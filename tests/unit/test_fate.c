#include "../../src/record/fate.h"
#include "ntrace/record/config.h"
#include "unit.h"

enum {
    UNSET = 0,
    KEEP = NT_ON_STOP_KEEP,
    TERMINATE = NT_ON_STOP_TERMINATE
};

/*
 * docs/stopping.md, as one letter for each case: what ends the command, if anything does. The
 * letters are F for the first reason, whichever that is, and D for the time limit that
 * has passed: the duration, or else a hang.
 */
static const struct {
    nt_stop_reason first;
    const char *alone;         /* with --on-stop unset, keep and terminate */
    const char *then_duration; /* likewise, if the time limit passes later */
} rows[] = {
    {NT_STOP_SIGNAL, "...", "..."},      {NT_STOP_NEWLINE, "F.F", "F.F"},
    {NT_STOP_DURATION, "F.F", "F.F"},    {NT_STOP_PARENT_EXIT, "F.F", "F.F"},
    {NT_STOP_KILLED, "FFF", "FFF"},      {NT_STOP_STOPPING_EVENT, "F.F", "F.F"},
    {NT_STOP_EXCEPTION, "..F", "D.F"},   {NT_STOP_GC_PAUSE, "..F", "D.F"},
    {NT_STOP_REQUEST, "..F", "D.F"},     {NT_STOP_CPU, "..F", "D.F"},
    {NT_STOP_MEMORY, "..F", "D.F"},      {NT_STOP_FILE, "..F", "..F"},
    {NT_STOP_NAMED_EVENT, "..F", "..F"}, {NT_STOP_COMMAND, "..F", "..F"},
    {NT_STOP_MAX_SIZE, "..F", "D.F"},    {NT_STOP_HANG, "F.F", "F.F"},
    {NT_STOP_DISK, "..F", "D.F"},        {NT_STOP_EXIT, "..F", "D.F"},
    {NT_STOP_READY, "F.F", "F.F"},
};

static nt_stop_reason expected_terminator(size_t row, unsigned pending, int on_stop)
{
    bool is_overdue = pending & NT_REASON_BIT(NT_STOP_DURATION);
    bool hangs = pending & NT_REASON_BIT(NT_STOP_HANG);
    char letter = (is_overdue || hangs ? rows[row].then_duration : rows[row].alone)[on_stop];

    if (letter != '.')
        return letter == 'F' ? rows[row].first : is_overdue ? NT_STOP_DURATION : NT_STOP_HANG;
    if ((pending & NT_REASON_BIT(NT_STOP_PARENT_EXIT)) && on_stop != KEEP)
        return NT_STOP_PARENT_EXIT;
    return pending & NT_REASON_BIT(NT_STOP_KILLED) ? NT_STOP_KILLED : NT_STOP_NONE;
}

static void every_first_reason_with_every_set_of_later_ones(void **state)
{
    (void)state;
    assert_int_equal(NT_COUNT(rows), NT_STOP_REASON_COUNT - 1);
    for (size_t row = 0; row < NT_COUNT(rows); row++) {
        for (unsigned later = 0; later < NT_REASON_BIT(NT_STOP_REASON_COUNT); later += 2) {
            for (int on_stop = UNSET; on_stop <= TERMINATE; on_stop++) {
                nt_stop_requests requests = {rows[row].first, later};
                nt_fate fate = nt_fate_decide(requests, on_stop);

                assert_int_equal(fate.gets_signal, (later & NT_REASON_BIT(NT_STOP_SIGNAL)) != 0);
                assert_int_equal(fate.terminated_by, expected_terminator(row, later, on_stop));
            }
        }
    }
}

static void exit_codes(void **state)
{
    static const struct {
        nt_job_ending ending; /* own code, terminated by, verdict, --on-stop, --strict */
        int64_t expected;
    } cases[] = {
        {{0, NT_STOP_NONE, 0}, 0},
        {{0, NT_STOP_NONE, 2}, 0},
        {{0, NT_STOP_NONE, 2, UNSET, true}, 2},
        {{7, NT_STOP_NONE, 2, UNSET, true}, 7},
        {{7, NT_STOP_NONE, 0, TERMINATE}, 7},
        {{143, NT_STOP_NEWLINE, 0}, 0},
        {{143, NT_STOP_NEWLINE, 2}, 2},
        {{0, NT_STOP_DURATION, 0}, 124},
        {{143, NT_STOP_DURATION, 2, UNSET, true}, 124},
        {{143, NT_STOP_DURATION, 0, TERMINATE}, 0},
        {{0, NT_STOP_STOPPING_EVENT, 0}, 124},
        {{143, NT_STOP_READY, 0}, 124},
        {{0, NT_STOP_PARENT_EXIT, 0}, 124},
        {{0, NT_STOP_HANG, 0, TERMINATE}, 124},
        {{143, NT_STOP_FILE, 2, TERMINATE}, 2},
        {{143, NT_STOP_KILLED, 0, TERMINATE}, 143},
        {{0, NT_STOP_KILLED, 2, UNSET, true}, 2},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++)
        assert_int_equal(nt_fate_exit_code(cases[i].ending), cases[i].expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_first_reason_with_every_set_of_later_ones),
        cmocka_unit_test(exit_codes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
