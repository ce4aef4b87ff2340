#include "ntrace/record/recorder.h"

static void on_elapsed(void *recorder)
{
    nt_recorder_stop(recorder, NT_STOP_DURATION);
}

void nt_duration_start(nt_recorder *recorder)
{
    if (!recorder->config->duration || recorder->phase != NT_PHASE_RECORDING)
        return;
    if (!recorder->duration)
        recorder->duration = nt_timer_new(&recorder->loop, on_elapsed, recorder);
    nt_timer_start(recorder->duration, recorder->config->duration);
}
