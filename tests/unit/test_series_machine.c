#include <stdio.h>

#include "../../src/record/files/series_machine.h"
#include "ntrace/base/alloc.h"
#include "unit.h"

static const char *const states[NT_SERIES_STATE_COUNT] = {
    "first",    "header",  "clearing",  "catching", "writing",   "next",     "rundown",
    "draincut", "sealcut", "awaitsnap", "sealsnap", "drainlast", "seallast", "ended",
};

static const char *const actions[NT_SERIES_ACTION_COUNT] = {
    "",      "open", "clear", "catch",  "announce", "create", "fail",  "discard", "cut",
    "renew", "keep", "seal",  "report", "begin",    "copy",   "reply", "seal",    "report",
};

static void every_state_and_input(void **state)
{
    /* NULL stands for no change and no action. */
    static const char *const expected[NT_SERIES_STATE_COUNT][NT_SERIES_INPUT_COUNT] = {
        /* clang-format off */
        /*            no news, ready             failed           too late   then the requests */
        /* first     */ {NULL, "header open",    "ended fail"},
        /* header    */ {NULL, "clearing clear", NULL,            "writing "},
        /* clearing  */ {NULL, "catching catch", NULL,            "writing announce"},
        /* catching  */ {NULL, "writing announce", NULL,          "writing announce"},
        /* writing   */ {NULL, NULL, NULL, NULL, "next create", "awaitsnap begin", "drainlast "},
        /* next      */ {NULL, "rundown cut",    "writing fail",  "writing discard"},
        /* rundown   */ {NULL, "draincut renew", "draincut keep"},
        /* draincut  */ {NULL, "sealcut seal"},
        /* sealcut   */ {NULL, "writing report"},
        /* awaitsnap */ {NULL, "sealsnap copy"},
        /* sealsnap  */ {NULL, "writing reply"},
        /* drainlast */ {NULL, "seallast seal"},
        /* seallast  */ {NULL, "ended report"},
        /* ended     */ {NULL},
        /* clang-format on */
    };

    (void)state;
    for (int from = 0; from < NT_SERIES_STATE_COUNT; from++) {
        for (int input = 0; input < NT_SERIES_INPUT_COUNT; input++) {
            nt_series_step step =
                nt_series_machine_step((nt_series_state)from, (nt_series_input)input);
            char actual[32], unchanged[32];

            snprintf(actual, sizeof(actual), "%s %s", states[step.state], actions[step.action]);
            snprintf(unchanged, sizeof(unchanged), "%s ", states[from]);
            assert_string_equal(actual, expected[from][input] ? expected[from][input] : unchanged);
        }
    }
}

/* What the actions so far have left to be done. */
typedef struct {
    nt_series_state state;
    int created, open, sealing, snapshots, announcements;
    bool names_undecided;
} ledger;

static ledger follow(ledger l, nt_series_step step)
{
    nt_series_action did = step.action;
    bool opens = did == NT_SERIES_DO_OPEN || did == NT_SERIES_DO_CUT;
    bool reports = did == NT_SERIES_DO_REPORT_CUT || did == NT_SERIES_DO_REPORT_LAST;
    bool seals = did == NT_SERIES_DO_SEAL_CUT || did == NT_SERIES_DO_SEAL_LAST;

    /* No file is sealed, and so no sidecar deleted, while its names or a snapshot are open. */
    assert_false(seals && (l.names_undecided || l.snapshots));
    l.state = step.state;
    l.created += (did == NT_SERIES_DO_CREATE) -
                 (opens || did == NT_SERIES_DO_DISCARD || did == NT_SERIES_DO_REPORT_FAILURE);
    l.open += opens - reports;
    l.sealing += (seals || did == NT_SERIES_DO_SEAL_SNAPSHOT) -
                 (reports || did == NT_SERIES_DO_REPORT_SNAPSHOT);
    l.snapshots += (did == NT_SERIES_DO_BEGIN_SNAPSHOT) - (did == NT_SERIES_DO_REPORT_SNAPSHOT);
    l.announcements += did == NT_SERIES_DO_ANNOUNCE;
    l.names_undecided = did == NT_SERIES_DO_CUT;
    return l;
}

/* Returns how many of the histories from here on reach the end. */
static int explore(ledger l, int depth)
{
    int endings = 0;

    assert_in_range(l.open, 0, 2);
    assert_in_range(l.created + l.sealing, 0, 1);
    assert_in_range(l.announcements, 0, 1);
    if (l.state == NT_SERIES_ENDED) {
        assert_int_equal(l.created + l.open + l.sealing + l.snapshots, 0);
        return 1;
    }
    for (int input = 0; depth && input < NT_SERIES_INPUT_COUNT; input++) {
        nt_series_step step = nt_series_machine_step(l.state, (nt_series_input)input);

        if (step.state != l.state)
            endings += explore(follow(l, step), depth - 1);
    }
    return endings;
}

static void every_file_is_reported_once_and_one_task_runs_at_a_time(void **state)
{
    (void)state;
    assert_true(explore((ledger){NT_SERIES_CREATING_FIRST, .created = 1}, 22) > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_state_and_input),
        cmocka_unit_test(every_file_is_reported_once_and_one_task_runs_at_a_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
