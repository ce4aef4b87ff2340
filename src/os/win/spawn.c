/* uv_spawn() cannot make a process group on the same console, and ties the child to our life. */
#include <wchar.h>

#include "win.h"

#define LONGEST_LINE 32766

static UINT inherited_error_mode;

void nt_remember_error_mode(void)
{
    inherited_error_mode = GetErrorMode();
}

HANDLE nt_standard_handle(uv_file descriptor)
{
    static const DWORD names[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};

    return GetStdHandle(names[descriptor]);
}

bool nt_has_console(void)
{
    return GetConsoleCP() != 0;
}

/* NULL and INVALID_HANDLE_VALUE, which is also this process, give NUL. */
static HANDLE inheritable(HANDLE handle)
{
    SECURITY_ATTRIBUTES inherited = {sizeof(inherited), NULL, TRUE};
    HANDLE self = GetCurrentProcess(), copy;

    if (handle && handle != INVALID_HANDLE_VALUE &&
        DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS))
        return copy;
    return CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                       &inherited, OPEN_EXISTING, 0, NULL);
}

static int creation_error(void)
{
    DWORD error = GetLastError();

    return error == ERROR_BAD_EXE_FORMAT || error == ERROR_EXE_MACHINE_TYPE_MISMATCH
               ? UV_EFTYPE
               : nt_last_error();
}

static int create(const nt_spawn_options *options, STARTUPINFOEXW *start,
                  PROCESS_INFORMATION *child)
{
    wchar_t *program = nt_widen_path(options->program), *line = nt_widen(options->line);
    /* The child inherits the mode, and libuv's would cost it its crash dumps. */
    UINT our_error_mode = SetErrorMode(inherited_error_mode);
    DWORD flags = options->flags | EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT;
    int result = 0;

    if (wcslen(line) > LONGEST_LINE)
        result = UV_E2BIG;
    else if (!CreateProcessW(program, line, NULL, NULL, TRUE, flags, NULL, NULL,
                             &start->StartupInfo, child))
        result = creation_error();
    SetErrorMode(our_error_mode);
    free(line);
    free(program);
    return result;
}

/* Without a list the child would get every inheritable handle, and hold our caller's pipes open. */
int nt_spawn(const nt_spawn_options *options, PROCESS_INFORMATION *child)
{
    HANDLE handles[] = {inheritable(options->standard[0]), inheritable(options->standard[1]),
                        inheritable(options->standard[2]), options->extra};
    STARTUPINFOEXW start = {.StartupInfo = {.cb = sizeof(start),
                                            .dwFlags = STARTF_USESTDHANDLES,
                                            .hStdInput = handles[0],
                                            .hStdOutput = handles[1],
                                            .hStdError = handles[2]}};
    SIZE_T size = 0;
    int result;

    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    start.lpAttributeList = nt_alloc(1, size);
    InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size);
    if (UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  handles, (options->extra ? 4 : 3) * sizeof(HANDLE), NULL, NULL))
        result = create(options, &start, child);
    else
        result = nt_last_error();
    DeleteProcThreadAttributeList(start.lpAttributeList);
    free(start.lpAttributeList);
    for (size_t i = 0; i < 3; i++)
        CloseHandle(handles[i]);
    return result;
}
