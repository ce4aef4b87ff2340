/* Threads on Windows. */
#include "../native_threads.h"
#include "win.h"

#include <winternl.h>

/* No header declares it, though ntdll has had it since Vista. Toolhelp would list every process. */
NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE thread, ACCESS_MASK access, ULONG attributes,
                               ULONG flags, HANDLE *next);

#define THREAD_SUSPEND_COUNT ((THREADINFOCLASS)35) /* since Windows 8.1; no header has it */

typedef HRESULT WINAPI describe_fn(HANDLE thread, wchar_t **description);

uint64_t nt_read_process_clock(uv_pid_t pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    uint64_t time = process ? nt_cpu_time_of(process) : 0;

    if (process)
        CloseHandle(process);
    return time;
}

size_t nt_list_threads(uv_pid_t pid, uint64_t **ids)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION, FALSE, (DWORD)pid);
    HANDLE thread = NULL, next;
    size_t count = 0, capacity = 0;

    *ids = NULL;
    if (!process)
        return 0;
    while (NtGetNextThread(process, thread, THREAD_QUERY_LIMITED_INFORMATION, 0, 0, &next) >= 0) {
        if (thread)
            CloseHandle(thread);
        thread = next;
        NT_APPEND(*ids, count, capacity, GetThreadId(thread));
    }
    if (thread)
        CloseHandle(thread);
    CloseHandle(process);
    return count;
}

/* Windows Server 2016 has the function only in KernelBase, and earlier versions not at all. */
static char *name_of(HANDLE thread)
{
    describe_fn *describe =
        (describe_fn *)nt_system_function(L"KernelBase.dll", "GetThreadDescription");
    wchar_t *wide;
    char *name;

    if (!describe || FAILED(describe(thread, &wide)))
        return nt_strdup("");
    name = nt_narrow(wide);
    LocalFree(wide);
    return name;
}

bool nt_read_thread(uv_pid_t pid, uint64_t id, const uint64_t *last_total,
                    nt_thread_reading *reading)
{
    HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)id);
    FILETIME unused[2], kernel, user;
    bool is_news;

    if (!thread)
        return false;
    /* The id may have passed to a thread of another process. */
    is_news = GetProcessIdOfThread(thread) == (DWORD)pid &&
              GetThreadTimes(thread, &unused[0], &unused[1], &kernel, &user);
    if (is_news) {
        reading->kernel = nt_steps(kernel) * 100;
        reading->total = reading->kernel + nt_steps(user) * 100;
        is_news = !last_total || reading->total != *last_total;
    }
    if (is_news)
        reading->name = name_of(thread);
    CloseHandle(thread);
    return is_news;
}

bool nt_is_suspended(HANDLE thread)
{
    ULONG count = 0;

    NtQueryInformationThread(thread, THREAD_SUSPEND_COUNT, &count, sizeof(count), NULL);
    return count > 0;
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
