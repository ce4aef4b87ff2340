#include "fate.h"

#include "ntrace/record/config.h"

/* Nobody is left to wait for the command of an ntrace that was killed, so that always ends it. */
static bool terminates(nt_stop_reason reason, int on_stop)
{
    if (on_stop && reason != NT_STOP_KILLED && reason != NT_STOP_SIGNAL)
        return on_stop == NT_ON_STOP_TERMINATE;
    return nt_stop_reasons[reason].terminates;
}

/* Whoever stopped the trace by hand wanted the job left alone. Else its time limits still hold. */
static bool acts_late(nt_stop_reason reason, nt_stop_reason first)
{
    bool is_time_limit = reason == NT_STOP_DURATION || reason == NT_STOP_HANG;

    return nt_stop_reasons[reason].acts_late &&
           !(is_time_limit && nt_stop_reasons[first].is_by_hand);
}

nt_fate nt_fate_decide(nt_stop_requests requests, int on_stop)
{
    nt_fate fate = {.gets_signal = (requests.pending & NT_REASON_BIT(NT_STOP_SIGNAL)) != 0};

    if (terminates(requests.first, on_stop))
        fate.terminated_by = requests.first;
    for (nt_stop_reason late = 1; late < NT_STOP_REASON_COUNT && !fate.terminated_by; late++)
        if ((requests.pending & NT_REASON_BIT(late)) && acts_late(late, requests.first) &&
            terminates(late, on_stop))
            fate.terminated_by = late;
    return fate;
}

int64_t nt_fate_exit_code(nt_job_ending ending)
{
    bool was_asked_for = ending.terminated_by == NT_STOP_NEWLINE ||
                         (ending.on_stop && ending.terminated_by != NT_STOP_HANG);

    /* A test run that was cut short must never look like a pass. */
    if (ending.terminated_by && ending.terminated_by != NT_STOP_KILLED)
        return was_asked_for ? ending.traces_exit_code : NT_EXIT_CUT_SHORT;
    return !ending.exit_code && ending.strict ? ending.traces_exit_code : ending.exit_code;
}
