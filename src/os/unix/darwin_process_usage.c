#include "ntrace/os/process_usage.h"

#include <libproc.h>
#include <mach/mach_time.h>

#include "ntrace/base/alloc.h"
#include "ntrace/os/process_io.h"

struct nt_process_meter {
    uv_pid_t pid;
    uint64_t start_time; /* tells it from a later process with its id */
};

/* Milliseconds since 1970; 0 if it is not there, or is a zombie. */
static uint64_t look_at(uv_pid_t pid, struct proc_taskallinfo *info)
{
    if (proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, info, sizeof(*info)) != sizeof(*info))
        return 0;
    return info->pbsd.pbi_start_tvsec * 1000 + info->pbsd.pbi_start_tvusec / 1000;
}

nt_process_meter *nt_process_meter_open(uv_pid_t pid, bool may_take_descriptor)
{
    struct proc_taskallinfo info;
    uint64_t start_time = look_at(pid, &info);
    nt_process_meter *meter = start_time ? nt_alloc(1, sizeof(*meter)) : NULL;

    (void)may_take_descriptor;
    if (meter)
        *meter = (nt_process_meter){pid, start_time};
    return meter;
}

void nt_process_meter_close(nt_process_meter *meter)
{
    free(meter);
}

void nt_process_meter_read(nt_process_meter *meter, nt_process_usage *usage)
{
    struct proc_taskallinfo info;
    mach_timebase_info_data_t unit;

    usage->has_ended = look_at(meter->pid, &info) != meter->start_time;
    if (usage->has_ended)
        return;
    if (!usage->start_time)
        usage->parent = (uv_pid_t)info.pbsd.pbi_ppid;
    mach_timebase_info(&unit);
    usage->start_time = meter->start_time;
    usage->cpu =
        (info.ptinfo.pti_total_user + info.ptinfo.pti_total_system) * unit.numer / unit.denom;
    usage->memory = info.ptinfo.pti_resident_size;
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
