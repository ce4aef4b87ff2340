#include "ntrace/os/process_usage.h"

#include "ntrace/os/process_io.h"
#include "win.h"

#include <psapi.h>

#define STEPS_BEFORE_1970 UINT64_C(116444736000000000)
#define STEPS_IN_A_MILLISECOND 10000

/* The open handle keeps the process's figures, and its id, after it has ended. */
struct nt_process_meter {
    HANDLE process;
};

nt_process_meter *nt_process_meter_open(uv_pid_t pid, bool may_take_descriptor)
{
    HANDLE process =
        OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, (DWORD)pid);
    nt_process_meter *meter = process ? nt_alloc(1, sizeof(*meter)) : NULL;

    (void)may_take_descriptor;
    if (meter)
        meter->process = process;
    return meter;
}

void nt_process_meter_close(nt_process_meter *meter)
{
    if (meter)
        CloseHandle(meter->process);
    free(meter);
}

void nt_process_meter_read(nt_process_meter *meter, nt_process_usage *usage)
{
    PROCESS_MEMORY_COUNTERS memory;
    DWORD code = 0;

    usage->has_ended = WaitForSingleObject(meter->process, 0) == WAIT_OBJECT_0;
    usage->has_status = usage->has_ended && GetExitCodeProcess(meter->process, &code);
    usage->code = code;
    usage->parent = nt_parent_of(meter->process);
    usage->start_time = (nt_birth_of(meter->process) - STEPS_BEFORE_1970) / STEPS_IN_A_MILLISECOND;
    usage->cpu = nt_cpu_time_of(meter->process);
    if (!usage->has_ended && GetProcessMemoryInfo(meter->process, &memory, sizeof(memory))) {
        usage->memory = memory.WorkingSetSize;
        usage->peak_memory = memory.PeakWorkingSetSize;
    }
}

nt_memory_group nt_process_meter_memory_group(nt_process_meter *meter)
{
    (void)meter;
    return (nt_memory_group){0};
}

char *nt_process_folder(uv_pid_t pid)
{
    (void)pid;
    return NULL;
}

/* Sockets count as "other". Every process has done some I/O, but Wine gives zeros. */
bool nt_process_io(uv_pid_t pid, nt_io *io)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    IO_COUNTERS counts = {0};

    if (!process)
        return false;
    GetProcessIoCounters(process, &counts);
    CloseHandle(process);
    *io = (nt_io){counts.ReadTransferCount, counts.WriteTransferCount + counts.OtherTransferCount};
    return counts.OtherOperationCount != 0;
}
