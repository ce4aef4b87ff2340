#include "ntrace/nettrace/job_events.h"

void nt_job_process_free(nt_job_process *process)
{
    free(process->name);
    free(process->command);
}

void nt_crash_free(nt_crash *crash)
{
    free(crash->signal);
    free(crash->exception_type);
    free(crash->note);
}

void nt_crash_frame_free(nt_crash_frame *frame)
{
    free(frame->module);
    free(frame->method);
    free(frame->file);
}
