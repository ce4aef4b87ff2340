#include "series_machine.h"

#include "ntrace/base/alloc.h"

#define ROW(from, input, to, action)              \
    {                                             \
        NT_SERIES_##from, NT_SERIES_##input,      \
        {                                         \
            NT_SERIES_##to, NT_SERIES_DO_##action \
        }                                         \
    }

/* An input that has no row changes nothing. */
static const struct {
    nt_series_state from;
    nt_series_input input;
    nt_series_step step;
} rows[] = {
    /* clang-format off */
    ROW(CREATING_FIRST,    READY,    AWAITING_HEADER,   OPEN),
    ROW(CREATING_FIRST,    FAILED,   ENDED,             REPORT_FAILURE),
    ROW(AWAITING_HEADER,   READY,    CLEARING,          CLEAR),
    ROW(AWAITING_HEADER,   TOO_LATE, WRITING,           NOTHING),
    ROW(CLEARING,          READY,    CATCHING_UP,       CATCH_UP),
    ROW(CLEARING,          TOO_LATE, WRITING,           ANNOUNCE),
    ROW(CATCHING_UP,       READY,    WRITING,           ANNOUNCE),
    ROW(CATCHING_UP,       TOO_LATE, WRITING,           ANNOUNCE),

    ROW(WRITING,           ROTATE,   CREATING_NEXT,     CREATE),
    ROW(CREATING_NEXT,     READY,    AWAITING_RUNDOWN,  CUT),
    ROW(CREATING_NEXT,     FAILED,   WRITING,           REPORT_FAILURE),
    ROW(CREATING_NEXT,     TOO_LATE, WRITING,           DISCARD),
    ROW(AWAITING_RUNDOWN,  READY,    DRAINING_CUT,      RENEW_NAMES),
    ROW(AWAITING_RUNDOWN,  FAILED,   DRAINING_CUT,      KEEP_NAMES),
    ROW(DRAINING_CUT,      READY,    SEALING_CUT,       SEAL_CUT),
    ROW(SEALING_CUT,       READY,    WRITING,           REPORT_CUT),

    ROW(WRITING,           SNAPSHOT, AWAITING_SNAPSHOT, BEGIN_SNAPSHOT),
    ROW(AWAITING_SNAPSHOT, READY,    SEALING_SNAPSHOT,  SEAL_SNAPSHOT),
    ROW(SEALING_SNAPSHOT,  READY,    WRITING,           REPORT_SNAPSHOT),

    ROW(WRITING,           FINISH,   DRAINING_LAST,     NOTHING),
    ROW(DRAINING_LAST,     READY,    SEALING_LAST,      SEAL_LAST),
    ROW(SEALING_LAST,      READY,    ENDED,             REPORT_LAST),
    /* clang-format on */
};

nt_series_step nt_series_machine_step(nt_series_state state, nt_series_input input)
{
    for (size_t i = 0; i < NT_COUNT(rows); i++)
        if (rows[i].from == state && rows[i].input == input)
            return rows[i].step;
    return (nt_series_step){state, NT_SERIES_DO_NOTHING};
}
