#include "../../src/record/session/controller.h"
#include "ntrace/base/alloc.h"
#include "unit.h"

/* One letter for each state and action, so that the whole table can be read at a glance. */
static const char state_letters[] = "CcSwRTUX";
static const char action_letters[] = "rsbpex";

static void spell(nt_session_transition step, char *out)
{
    *out++ = state_letters[step.state];
    for (size_t bit = 0; action_letters[bit]; bit++)
        if (step.actions & 1U << bit)
            *out++ = action_letters[bit];
    *out = '\0';
}

static void every_state_and_input(void **state)
{
    static const char *const expected[NT_STATE_COUNT][NT_INPUT_COUNT] = {
        /* clang-format off */
        /*                accepted refused bytes  progress stop   end   deadline give up  no socket */
        /* Connecting */ {"Sre",   "Xx",   "C",   "C",     "cb",  "C",  "Xx",    "Xx",    "C"},
        /* cancelling */ {"wrp",   "Xx",   "c",   "c",     "c",   "c",  "Xx",    "Xx",    "c"},
        /* Suspended  */ {"S",     "S",    "R",   "S",     "wp",  "Xx", "S",     "Xx",    "S"},
        /* waking     */ {"w",     "w",    "Tsp", "w",     "w",   "Xx", "Xx",    "Xx",    "w"},
        /* stReaming  */ {"R",     "R",    "R",   "R",     "Tsp", "Xx", "R",     "Xx",    "R"},
        /* sTopping   */ {"T",     "T",    "T",   "Tp",    "T",   "Xx", "Xx",    "Xx",    "Ub"},
        /* cUt off    */ {"U",     "U",    "U",   "Ub",    "U",   "Xx", "Xx",    "Xx",    "U"},
        /* closed (X) */ {"X",     "X",    "X",   "X",     "X",   "X",  "X",     "X",     "X"},
        /* clang-format on */
    };

    (void)state;
    for (int from = 0; from < NT_STATE_COUNT; from++) {
        for (int input = 0; input < NT_INPUT_COUNT; input++) {
            char actual[16];

            spell(nt_controller_step((nt_state)from, (nt_input)input), actual);
            assert_string_equal(actual, expected[from][input]);
        }
    }
}

typedef struct {
    nt_state state;
    bool had_bytes, asked_to_stop, has_deadline;
    int stops, closes;
} history;

static history follow(history h, nt_input input)
{
    nt_session_transition step = nt_controller_step(h.state, input);

    h.had_bytes |= input == NT_INPUT_BYTES && h.state >= NT_STATE_SUSPENDED;
    h.asked_to_stop |= input == NT_INPUT_STOP;
    h.stops += (step.actions & NT_DO_SEND_STOP) != 0;
    h.closes += (step.actions & NT_DO_CLOSE) != 0;
    if (step.actions & (NT_DO_WAIT_BRIEFLY | NT_DO_WAIT_FOR_PROGRESS | NT_DO_WAIT_FOR_EVER))
        h.has_deadline = !(step.actions & NT_DO_WAIT_FOR_EVER);
    h.state = step.state;
    return h;
}

static void explore(history h, int depth)
{
    assert_in_range(h.stops, 0, h.had_bytes && h.asked_to_stop);
    assert_int_equal(h.closes, h.state == NT_STATE_CLOSED);
    if (h.asked_to_stop && h.state != NT_STATE_CLOSED) {
        assert_true(h.has_deadline);
        assert_int_equal(follow(h, NT_INPUT_DEADLINE).state, NT_STATE_CLOSED);
    }
    for (int input = 0; depth && input < NT_INPUT_COUNT; input++)
        explore(follow(h, (nt_input)input), depth - 1);
}

/* At most one stop, never before the first byte, and no wait without an end once one is wanted. */
static void the_rules_hold_for_every_sequence_of_six_inputs(void **state)
{
    (void)state;
    explore((history){.state = NT_STATE_CONNECTING, .has_deadline = true}, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_state_and_input),
        cmocka_unit_test(the_rules_hold_for_every_sequence_of_six_inputs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
