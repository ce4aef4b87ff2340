#include "watched_process.h"

void nt_watched_process_begin_file(nt_watched_process *process)
{
    nt_buf_free(&process->types);
}

void nt_watched_process_free(nt_watched_process *process)
{
    nt_buf_free(&process->types);
    nt_map_free(&process->pauses.began);
    nt_requests_forget(&process->requests.tracker);
    free(process->requests.ended.request.name);
    nt_process_meter_close(process->usage.meter);
}
