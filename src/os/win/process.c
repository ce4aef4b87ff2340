/* Other processes. Their command lines and environments are read from their own memory. */
#include "ntrace/os/process.h"

#include <string.h>
#include <wchar.h>

#include "ntrace/base/units.h"
#include "ntrace/os/descriptors.h"
#include "win.h"

#include <psapi.h>
#include <tlhelp32.h>
#include <winternl.h>

#define PAGE 4096
#define LARGEST_ENVIRONMENT (16 * NT_MB)
#define LONGEST_PATH 32768

/* winternl.h stops one field short of this, which has had its place since Windows NT. */
typedef struct {
    RTL_USER_PROCESS_PARAMETERS documented;
    const char *environment;
} parameters;

/* NULL with `error` set, or else a handle for the caller to close. */
static HANDLE open_process(uv_pid_t pid, DWORD access, int *error)
{
    HANDLE process = OpenProcess(access | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);

    *error = !process && GetLastError() == ERROR_ACCESS_DENIED ? UV_EACCES : UV_ESRCH;
    /* Windows ignores the two lowest bits of an id. */
    if (process && GetProcessId(process) != (DWORD)pid) {
        CloseHandle(process);
        return NULL;
    }
    return process;
}

nt_process_state nt_process_state_of(uv_pid_t pid)
{
    int error;
    HANDLE process = open_process(pid, SYNCHRONIZE, &error);
    bool lives = process ? WaitForSingleObject(process, 0) == WAIT_TIMEOUT : error == UV_EACCES;

    if (process)
        CloseHandle(process);
    return lives ? NT_PROCESS_RUNNING : NT_PROCESS_GONE;
}

size_t nt_list_all_processes(uv_pid_t **pids)
{
    for (size_t capacity = 2048;; capacity *= 2) {
        DWORD size = (DWORD)(capacity * sizeof(DWORD)), used = 0;

        *pids = nt_alloc(1, size);
        if (!EnumProcesses((DWORD *)*pids, size, &used) || used < size)
            return used / sizeof(DWORD);
        free(*pids);
    }
}

bool nt_process_is_candidate(uv_pid_t pid)
{
    return pid > 0;
}

static bool describe(HANDLE process, PROCESS_BASIC_INFORMATION *basics)
{
    return NtQueryInformationProcess(process, ProcessBasicInformation, basics, sizeof(*basics),
                                     NULL) >= 0;
}

static bool peek(HANDLE process, const void *there, void *here, size_t size)
{
    return ReadProcessMemory(process, there, here, size, NULL);
}

static bool read_parameters(HANDLE process, parameters *start)
{
    PROCESS_BASIC_INFORMATION basics;
    PEB block;

    return describe(process, &basics) &&
           peek(process, basics.PebBaseAddress, &block, offsetof(PEB, Reserved4)) &&
           peek(process, block.ProcessParameters, start, sizeof(*start));
}

int nt_process_arguments(uv_pid_t pid, nt_strings *arguments)
{
    int result;
    HANDLE process = open_process(pid, PROCESS_VM_READ, &result);
    parameters start;

    if (!process)
        return result;
    if (read_parameters(process, &start)) {
        const UNICODE_STRING *there = &start.documented.CommandLine;
        wchar_t *line = nt_alloc(there->Length / sizeof(*line) + 2, sizeof(*line));

        if (peek(process, there->Buffer, line, there->Length) && *line) {
            nt_split_command_line(line, arguments);
            result = 0;
        }
        free(line);
    }
    CloseHandle(process);
    return result;
}

/* The three follow a console's handle and its flags, as they have since Windows NT. */
nt_standard_descriptors nt_standard_descriptors_of(uv_pid_t pid)
{
    nt_standard_descriptors found = {{-1, -1, -1}};
    int ignored;
    HANDLE process = open_process(pid, PROCESS_VM_READ, &ignored);
    parameters start;
    bool is_read = process && read_parameters(process, &start);

    for (size_t i = 0; is_read && i < NT_COUNT(found.of); i++) {
        intptr_t handle = (intptr_t)start.documented.Reserved2[2 + i];

        found.of[i] = handle > 0 && handle < INT32_MAX ? (int)handle : -1;
    }
    if (process)
        CloseHandle(process);
    return found;
}

/* A page at a time, since the next one may not be there, up to the empty string at its end. */
static void read_environment(HANDLE process, const char *there, nt_buf *block)
{
    size_t checked = 0;

    while (block->length < LARGEST_ENVIRONMENT) {
        size_t step = PAGE - ((uintptr_t)there + block->length) % PAGE;

        if (!peek(process, there + block->length, nt_buf_reserve(block, step), step))
            return;
        nt_buf_resize(block, block->length + step);
        for (; checked + 4 <= block->length; checked += 2)
            if (memcmp(block->data + checked, "\0\0\0", 4) == 0)
                return;
    }
}

nt_strings nt_process_environment(uv_pid_t pid)
{
    int ignored;
    HANDLE process = open_process(pid, PROCESS_VM_READ, &ignored);
    nt_strings variables = {0};
    nt_buf block = {0};
    parameters start;

    if (!process)
        return variables;
    if (read_parameters(process, &start))
        read_environment(process, start.environment, &block);
    CloseHandle(process);
    nt_buf_u64(&block, 0); /* ends it, wherever the reading stopped */
    for (const wchar_t *entry = (const void *)block.data; *entry; entry += wcslen(entry) + 1)
        nt_strings_adopt(&variables, nt_narrow(entry));
    nt_buf_free(&block);
    return variables;
}

char *nt_process_getenv(uv_pid_t pid, const char *name)
{
    nt_strings variables = nt_process_environment(pid);
    char *value = NULL;

    for (size_t i = 0; i < variables.count && !value; i++) {
        const char *rest = nt_skip_prefix(variables.items[i], name);

        if (rest && *rest == '=')
            value = nt_strdup(rest + 1);
    }
    nt_strings_free(&variables);
    return value;
}

char *nt_process_executable(uv_pid_t pid)
{
    int ignored;
    HANDLE process = open_process(pid, 0, &ignored);
    DWORD size = LONGEST_PATH;
    wchar_t *wide;
    char *path;

    if (!process)
        return NULL;
    wide = nt_alloc(size, sizeof(*wide));
    path = QueryFullProcessImageNameW(process, 0, wide, &size) ? nt_narrow(wide) : NULL;
    free(wide);
    CloseHandle(process);
    return path;
}

uint64_t nt_process_inner_pid(uv_pid_t pid)
{
    return (DWORD)pid;
}

uint64_t nt_steps(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

/* It is the last field, which SDKs call by different names. */
uv_pid_t nt_parent_of(HANDLE process)
{
    PROCESS_BASIC_INFORMATION basics;

    return describe(process, &basics) ? (uv_pid_t)((const ULONG_PTR *)(&basics + 1))[-1] : 0;
}

uint64_t nt_birth_of(HANDLE process)
{
    FILETIME born = {0}, unused[3];

    GetProcessTimes(process, &born, &unused[0], &unused[1], &unused[2]);
    return nt_steps(born);
}

uint64_t nt_cpu_time_of(HANDLE process)
{
    FILETIME unused[2], kernel = {0}, user = {0};

    GetProcessTimes(process, &unused[0], &unused[1], &kernel, &user);
    return (nt_steps(kernel) + nt_steps(user)) * 100;
}

/* 0 if unknown. */
static uint64_t start_time(uv_pid_t pid)
{
    int ignored;
    HANDLE process = open_process(pid, 0, &ignored);
    uint64_t born = process ? nt_birth_of(process) : 0;

    if (process)
        CloseHandle(process);
    return born;
}

/* A process keeps its parent's id after that has gone, and the id may be a newer one's by now. */
uv_pid_t nt_process_parent(uv_pid_t pid)
{
    int ignored;
    HANDLE process = open_process(pid, 0, &ignored);
    uv_pid_t parent = process ? nt_parent_of(process) : 0;

    if (process)
        CloseHandle(process);
    return start_time(parent) <= start_time(pid) ? parent : 0;
}

/* The call asks to be repeated if a library is loaded or unloaded meanwhile. */
static HANDLE snapshot_modules(uv_pid_t pid)
{
    HANDLE snapshot;
    int tries = 0;

    do
        snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPMODULE | TH32CS_SNAPMODULE32, (DWORD)pid);
    while (snapshot == INVALID_HANDLE_VALUE && GetLastError() == ERROR_BAD_LENGTH && ++tries < 10);
    return snapshot;
}

bool nt_process_has_dotnet(uv_pid_t pid)
{
    HANDLE snapshot = snapshot_modules(pid);
    MODULEENTRY32W module = {.dwSize = sizeof(module)};
    BOOL more;

    if (snapshot == INVALID_HANDLE_VALUE)
        return false;
    more = Module32FirstW(snapshot, &module);
    while (more && _wcsicmp(module.szModule, L"hostfxr.dll") != 0 &&
           _wcsicmp(module.szModule, L"coreclr.dll") != 0)
        more = Module32NextW(snapshot, &module);
    CloseHandle(snapshot);
    return more;
}

int nt_process_find_runtime(uv_pid_t pid, char **address)
{
    char *name = nt_format("dotnet-diagnostic-%d", pid);

    if (nt_pipe_exists(name)) {
        *address = name;
        return 0;
    }
    free(name);
    if (nt_process_state_of(pid) == NT_PROCESS_GONE)
        return UV_ESRCH;
    return nt_is_own_process((DWORD)pid) ? UV_ENOENT : UV_EACCES;
}

int nt_process_find_router(uv_pid_t pid, char **address)
{
    char *name = nt_format("dotnet-diagnostic-dsrouter-%d", pid);

    if (nt_pipe_exists(name)) {
        *address = name;
        return 0;
    }
    free(name);
    return UV_ENOENT;
}

bool nt_runtimes_write_crash_reports(void)
{
    return false;
}
