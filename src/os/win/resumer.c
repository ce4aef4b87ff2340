#include "ntrace/os/resumer.h"

#include "ntrace/os/pipe.h"
#include "ntrace/os/process.h"
#include "stops.h"

enum {
    PLACES = 1024 /* each is free, or has the id of a thread that is being stopped */
};

static volatile LONG *places; /* NULL unless the resumer runs */

static void *map(HANDLE memory)
{
    return memory ? MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0) : NULL;
}

/* Moves one byte, or waits for the other end to close. */
static bool transfer(uv_file connection, bool writes)
{
    HANDLE pipe = uv_get_osfhandle(connection);
    OVERLAPPED call = {0};
    char byte = 0;
    DWORD count;

    return ((writes ? WriteFile(pipe, &byte, 1, NULL, &call)
                    : ReadFile(pipe, &byte, 1, NULL, &call)) ||
            GetLastError() == ERROR_IO_PENDING) &&
           GetOverlappedResult(pipe, &call, &count, TRUE);
}

void nt_resumer(const char *list, nt_helper *helper, uv_file starter)
{
    const LONG *stopped = map(OpenFileMappingA(FILE_MAP_WRITE, FALSE, list));

    nt_helper_release(helper);
    nt_helper_leave_folder();
    uv_os_unsetenv(NT_PORTS_VARIABLE); /* or a recorder would wait for it, as part of its job */
    if (!stopped || !transfer(starter, true))
        return;
    transfer(starter, false);
    for (size_t i = 0; i < PLACES; i++)
        if (stopped[i])
            ResumeThread(OpenThread(THREAD_SUSPEND_RESUME, FALSE, (DWORD)stopped[i]));
}

/* The memory and the connection stay open until this process ends. */
static void start_resumer(void)
{
    SECURITY_ATTRIBUTES security;
    nt_strings name = {0};
    uv_file connection = -1;
    void *list;

    if (nt_owner_only(&security, false))
        return;
    nt_strings_adopt(&name, nt_pipe_make_address(NULL));
    list = map(CreateFileMappingA(INVALID_HANDLE_VALUE, &security, PAGE_READWRITE, 0,
                                  PLACES * sizeof(*places), name.items[0]));
    if (list)
        connection = nt_helper_start("resumer", &name);
    if (connection >= 0 && transfer(connection, false))
        places = list;
    LocalFree(security.lpSecurityDescriptor);
    nt_strings_free(&name);
}

bool nt_while_suspended(HANDLE thread, nt_callback *work, void *context)
{
    static uv_once_t once = UV_ONCE_INIT;
    LONG id = (LONG)GetThreadId(thread);
    size_t at = 0;
    bool is_suspended;

    uv_once(&once, start_resumer);
    while (places && at < PLACES && InterlockedCompareExchange(&places[at], id, 0) != 0)
        at++;
    if (!places || at == PLACES)
        return false;
    is_suspended = SuspendThread(thread) != (DWORD)-1;
    if (is_suspended) {
        work(context);
        ResumeThread(thread);
    }
    InterlockedExchange(&places[at], 0);
    return is_suspended;
}
