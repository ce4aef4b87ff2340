#include "ntrace/os/process_usage.h"

#include <libproc.h>
#include <sys/event.h>
#include <sys/wait.h>
#include <unistd.h>

#include "darwin_process.h"
#include "ntrace/base/alloc.h"
#include "ntrace/os/process_io.h"

struct nt_process_meter {
    uv_pid_t pid, parent;
    uint64_t start_time; /* tells it from a later process with its id */
    int exit_queue;      /* a kqueue that will hold its status; or -1 */
};

/* Milliseconds since 1970; 0 if it is not there, or is a zombie. */
static uint64_t look_at(uv_pid_t pid, struct kinfo_proc *process)
{
    const struct timeval *start = &process->kp_proc.p_starttime;

    if (!nt_summarise_process(pid, process) || process->kp_proc.p_stat == SZOMB)
        return 0;
    return (uint64_t)start->tv_sec * 1000 + (uint64_t)start->tv_usec / 1000;
}

/* The status is told to whoever may kill the process. No child inherits a kqueue. */
static int watch_exit(uv_pid_t pid)
{
    struct kevent wish = {(uintptr_t)pid, EVFILT_PROC, EV_ADD, NOTE_EXIT | NOTE_EXITSTATUS};
    int queue = kqueue();

    if (queue < 0 || kevent(queue, &wish, 1, NULL, 0, NULL) == 0)
        return queue;
    close(queue);
    return -1;
}

nt_process_meter *nt_process_meter_open(uv_pid_t pid, bool may_take_descriptor)
{
    struct kinfo_proc process;
    uint64_t start_time = look_at(pid, &process);
    nt_process_meter *meter = start_time ? nt_alloc(1, sizeof(*meter)) : NULL;

    if (meter)
        *meter = (nt_process_meter){pid, process.kp_eproc.e_ppid, start_time,
                                    may_take_descriptor ? watch_exit(pid) : -1};
    return meter;
}

void nt_process_meter_close(nt_process_meter *meter)
{
    if (meter && meter->exit_queue >= 0)
        close(meter->exit_queue);
    free(meter);
}

static void read_ending(nt_process_meter *meter, nt_process_usage *usage)
{
    struct kinfo_proc process;
    struct kevent event;
    int status;

    if (meter->exit_queue < 0) {
        usage->has_ended = look_at(meter->pid, &process) != meter->start_time;
    } else if (kevent(meter->exit_queue, NULL, 0, &event, 1, &(struct timespec){0}) == 1) {
        status = (int)event.data;
        usage->has_ended = usage->has_status = true;
        usage->was_signalled = WIFSIGNALED(status);
        usage->code = (uint32_t)(usage->was_signalled ? WTERMSIG(status) : WEXITSTATUS(status));
        close(meter->exit_queue); /* it tells only once */
        meter->exit_queue = -1;
        meter->start_time = UINT64_MAX;
    }
}

/* What another user's process uses, as under sudo, is hidden. */
void nt_process_meter_read(nt_process_meter *meter, nt_process_usage *usage)
{
    struct proc_taskinfo task;

    if (!usage->start_time) {
        usage->parent = meter->parent;
        usage->start_time = meter->start_time;
    }
    read_ending(meter, usage);
    if (usage->has_ended ||
        proc_pidinfo(meter->pid, PROC_PIDTASKINFO, 0, &task, sizeof(task)) != sizeof(task))
        return;
    usage->cpu = nt_cpu_time_of_task(&task);
    usage->memory = task.pti_resident_size;
    usage->peak_memory = NT_MAX(usage->peak_memory, usage->memory);
}

nt_memory_group nt_process_meter_memory_group(nt_process_meter *meter)
{
    (void)meter;
    return (nt_memory_group){0};
}

char *nt_process_folder(uv_pid_t pid)
{
    struct proc_vnodepathinfo info;

    if (proc_pidinfo(pid, PROC_PIDVNODEPATHINFO, 0, &info, sizeof(info)) != sizeof(info))
        return NULL;
    return nt_strdup(info.pvi_cdir.vip_path);
}

/* macOS counts only what reaches a disk, and not pipes, terminals or sockets. */
bool nt_process_io(uv_pid_t pid, nt_io *io)
{
    (void)pid;
    (void)io;
    return false;
}
