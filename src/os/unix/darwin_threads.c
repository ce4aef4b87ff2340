/* Threads on macOS, from libproc, which needs no right to the process's task port. */
#include <libproc.h>
#include <mach/mach_time.h>
#include <string.h>

#include "../native_threads.h"
#include "darwin_process.h"
#include "ntrace/base/alloc.h"

/* The SDK leaves this one out. It gives the ids of pthread_threadid_np(), as runtimes do. */
#ifndef PROC_PIDLISTTHREADIDS
#define PROC_PIDLISTTHREADIDS 28
#endif

/* Unlike a thread's times, these are in the machine's own ticks. */
uint64_t nt_cpu_time_of_task(const struct proc_taskinfo *task)
{
    mach_timebase_info_data_t unit = {1, 1};

    mach_timebase_info(&unit);
    return (task->pti_total_user + task->pti_total_system) * unit.numer / unit.denom;
}

uint64_t nt_read_process_clock(uv_pid_t pid)
{
    struct proc_taskinfo task;

    if (proc_pidinfo(pid, PROC_PIDTASKINFO, 0, &task, sizeof(task)) != sizeof(task))
        return 0;
    return nt_cpu_time_of_task(&task);
}

size_t nt_list_threads(uv_pid_t pid, uint64_t **ids)
{
    for (size_t capacity = 512;; capacity *= 2) {
        int size = (int)(capacity * sizeof(**ids)), used;

        *ids = nt_alloc(capacity, sizeof(**ids));
        used = proc_pidinfo(pid, PROC_PIDLISTTHREADIDS, 0, *ids, size);
        if (used < size)
            return (size_t)NT_MAX(used, 0) / sizeof(**ids);
        free(*ids);
    }
}

bool nt_read_thread(uv_pid_t pid, uint64_t id, const uint64_t *last_total,
                    nt_thread_reading *reading)
{
    struct proc_threadinfo info;

    if (proc_pidinfo(pid, PROC_PIDTHREADID64INFO, id, &info, sizeof(info)) != sizeof(info))
        return false;
    reading->kernel = info.pth_system_time;
    reading->total = info.pth_user_time + info.pth_system_time;
    if (last_total && reading->total == *last_total)
        return false;
    reading->name = nt_strndup(info.pth_name, strnlen(info.pth_name, sizeof(info.pth_name)));
    return true;
}

void nt_read_thread_io(uv_pid_t pid, uint64_t id, nt_io *io)
{
    (void)pid;
    (void)id;
    (void)io;
}

uint64_t nt_inner_thread_id(uint64_t id)
{
    return id;
}
