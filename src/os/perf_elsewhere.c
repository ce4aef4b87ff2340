/* Other kernels than Linux lend us no sampler, so only the calls that refuse are reached. */
#include "ntrace/os/perf.h"

#ifndef __linux__

int nt_perf_check(nt_error *error)
{
    return nt_fail(error, NT_E_USAGE, "the kernel's sampler needs Linux on x64 or arm64");
}

nt_perf *nt_perf_open(uint64_t interval, bool prefers_cpus, nt_error *error)
{
    (void)interval, (void)prefers_cpus;
    nt_perf_check(error);
    return NULL;
}

void nt_perf_close(nt_perf *perf)
{
    (void)perf;
}

bool nt_perf_sees_kernel(const nt_perf *perf)
{
    (void)perf;
    return false;
}

int nt_perf_add_thread(nt_perf *perf, uv_pid_t pid, uv_pid_t thread, nt_error *error)
{
    (void)perf, (void)pid, (void)thread;
    return nt_perf_check(error);
}

void nt_perf_remove_process(nt_perf *perf, uv_pid_t pid)
{
    (void)perf, (void)pid;
}

void nt_perf_wait(nt_perf *perf, uint64_t nanoseconds)
{
    (void)perf, (void)nanoseconds;
}

void nt_perf_wake(nt_perf *perf)
{
    (void)perf;
}

void nt_perf_drain(nt_perf *perf, nt_perf_visitor *visit, void *context)
{
    (void)perf, (void)visit, (void)context;
}

nt_cursor nt_perf_vdso(void)
{
    return nt_cursor_over(NULL, 0);
}

#endif
