#include "watched_process.h"

void nt_watched_process_begin_file(nt_watched_process *process)
{
    nt_buf_free(&process->types);
}

void nt_watched_process_forget_requests(nt_watched_process *process)
{
    nt_open_requests *open = &process->requests;

    for (; open->count; open->count--)
        free(open->items[open->count - 1].name);
    nt_map_free(&open->numbers);
}

void nt_watched_process_free(nt_watched_process *process)
{
    nt_buf_free(&process->types);
    nt_watched_process_forget_requests(process);
    free(process->requests.items);
    free(process->requests.ended.name);
    nt_process_meter_close(process->usage.meter);
}
