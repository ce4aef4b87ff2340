/*
 * Another process's handles. To ask about one that a thread is blocked on would block too, and a
 * copy that waits would keep a pipe from ending. So none is asked unless its kind is known.
 */
#include "ntrace/os/descriptors.h"

#include "ntrace/os/process.h"
#include "win.h"

#include <winternl.h>

enum {
    MUTEX_OWNER = 1, /* MutantOwnerInformation */
    LONGEST_PIPE_NAME = 512
};

nt_descriptor nt_descriptor_of(uv_pid_t pid, int number, nt_buf *path)
{
    static const char *const names[] = {"standard input", "standard output", "standard error"};
    nt_standard_descriptors standard;

    if (number <= 0)
        return (nt_descriptor){number};
    standard = nt_standard_descriptors_of(pid);
    for (int stream = 0; stream < (int)NT_COUNT(names); stream++) {
        if (standard.of[stream] != number)
            continue;
        if (path)
            nt_buf_puts(path, names[stream]);
        return (nt_descriptor){number, NT_OPEN_FILE, (uint64_t)pid, (uint64_t)number};
    }
    return (nt_descriptor){number};
}

HANDLE nt_copy_handle(uv_pid_t pid, uint64_t number)
{
    HANDLE process = OpenProcess(PROCESS_DUP_HANDLE, FALSE, (DWORD)pid), copy = NULL;

    if (!process)
        return NULL;
    if (number - 1 >= INT32_MAX ||
        !DuplicateHandle(process, nt_far_pointer(number), GetCurrentProcess(), &copy, 0, FALSE,
                         DUPLICATE_SAME_ACCESS))
        copy = NULL;
    CloseHandle(process);
    return copy;
}

char *nt_name_of_pipe(uv_pid_t pid, int number)
{
    HANDLE copy = nt_copy_handle(pid, (uint64_t)number);
    struct {
        DWORD size;
        wchar_t text[LONGEST_PIPE_NAME];
    } name = {0};

    if (!copy)
        return NULL;
    GetFileInformationByHandleEx(copy, FileNameInfo, &name, sizeof(name) - sizeof(wchar_t));
    CloseHandle(copy);
    return nt_narrow(name.text + (*name.text == L'\\'));
}

nt_waitable nt_waitable_of(uv_pid_t pid, int number)
{
    typedef NTSTATUS NTAPI query_fn(HANDLE mutex, ULONG what, void *answer, ULONG size,
                                    ULONG *used);
    query_fn *query = (query_fn *)nt_system_function(L"ntdll.dll", "NtQueryMutant");
    HANDLE copy = nt_copy_handle(pid, (uint64_t)number);
    nt_waitable found = {0};
    CLIENT_ID owner;

    if (!copy)
        return found;
    found.process = (uv_pid_t)GetProcessId(copy);
    if (query(copy, MUTEX_OWNER, &owner, sizeof(owner), NULL) >= 0 &&
        (uintptr_t)owner.UniqueProcess == (uintptr_t)pid)
        found.holder = (uintptr_t)owner.UniqueThread;
    CloseHandle(copy);
    return found;
}

uint64_t nt_process_id_for(uv_pid_t pid, uv_pid_t ancestor)
{
    (void)ancestor;
    return (DWORD)pid;
}

char *nt_process_short_name(uv_pid_t pid)
{
    char *path = nt_process_executable(pid), *name = path ? nt_program_stem(path) : NULL;

    free(path);
    return name;
}
