#include "ntrace/base/units.h"
#include "ntrace/record/launch.h"

/* A short duration is meant for the trace, and not for the attach that comes before it. */
#define TIME_TO_ATTACH (2 * NT_SECOND)

/* Whoever stopped the trace by hand wanted the job left alone. Else the time limit still holds. */
static void on_elapsed(void *owner)
{
    nt_recorder *recorder = owner;
    nt_stop_reason first = recorder->reason;

    recorder->overdue = first != NT_STOP_FILE && first != NT_STOP_NAMED_EVENT &&
                        first != NT_STOP_COMMAND && first != NT_STOP_SIGNAL;
    nt_recorder_stop(recorder, NT_STOP_DURATION);
    if (recorder->overdue && recorder->phase == NT_PHASE_FINAL && recorder->launch)
        nt_launch_settle(recorder->launch, NT_STOP_DURATION);
}

void nt_duration_start(nt_recorder *recorder)
{
    bool is_attaching = nt_config_attaches(recorder->config) && !recorder->duration;

    if (!recorder->config->duration || recorder->phase != NT_PHASE_RECORDING)
        return;
    if (!recorder->duration)
        recorder->duration = nt_timer_new(&recorder->loop, on_elapsed, recorder);
    nt_timer_start(recorder->duration,
                   NT_MAX(recorder->config->duration, is_attaching ? TIME_TO_ATTACH : 0));
}
