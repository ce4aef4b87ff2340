/*
 * The command runs in a new process group, which turns Ctrl-C off for it, and in a job object that
 * only counts: closing it kills nothing, and a descendant that asks to leave it may.
 */
#include "ntrace/os/job.h"

#include "ntrace/base/units.h"
#include "win.h"

#define MEMBERS_PERIOD (100 * NT_MILLISECOND)
#define LEAVERS_PERIOD NT_SECOND
#define KILLED_CODE 1 /* as after `taskkill /F` */

struct nt_job {
    nt_job_options options;
    HANDLE object;
    HANDLE process; /* while it is open, no other process or group gets its id */
    DWORD pid;
    nt_wait *exit;
    nt_timer *members;
};

typedef union {
    JOBOBJECT_BASIC_PROCESS_ID_LIST head;
    ULONG_PTR room[512];
} member_list;

/* The first few hundred members. */
static size_t list_members(const nt_job *job, member_list *list, const ULONG_PTR **pids)
{
    list->head.NumberOfProcessIdsInList = 0;
    QueryInformationJobObject(job->object, JobObjectBasicProcessIdList, list, sizeof(*list), NULL);
    *pids = list->room + offsetof(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / sizeof(**pids);
    return list->head.NumberOfProcessIdsInList;
}

/* Windows may count a process that has exited for as long as it is open, as the command is. */
bool nt_job_group_lives(const nt_job *job)
{
    member_list list;
    const ULONG_PTR *pids;
    size_t count = list_members(job, &list, &pids);

    return job->exit || count > 1 || (count == 1 && pids[0] != job->pid);
}

/* Polled, because Windows does not promise to deliver a job's notifications. */
static void look_for_members(void *owner)
{
    nt_job *job = owner;

    if (nt_job_group_lives(job))
        nt_timer_start(job->members, MEMBERS_PERIOD);
    else if (job->options.port && nt_job_has_members(job->options.port))
        nt_timer_start(job->members, LEAVERS_PERIOD);
    else
        job->options.emptied(job->options.owner);
}

static void on_exit_of_command(void *owner)
{
    nt_job *job = owner;
    DWORD code = KILLED_CODE;

    nt_wait_free(job->exit);
    job->exit = NULL;
    GetExitCodeProcess(job->process, &code);
    nt_timer_start(job->members, 0);
    job->options.exited(job->options.owner, code);
}

/*
 * Git Bash and other Cygwin programs cannot write to a handle that may only append, as libuv's is.
 * This gives an ordinary one at the file's end, for the caller to close, or else NULL.
 */
static HANDLE reopen_at_end(HANDLE file)
{
    HANDLE plain = GetFileType(file) == FILE_TYPE_DISK
                       ? ReOpenFile(file, GENERIC_WRITE, NT_SHARE_ALL, 0)
                       : INVALID_HANDLE_VALUE;

    if (plain == INVALID_HANDLE_VALUE)
        return NULL;
    SetFilePointerEx(plain, (LARGE_INTEGER){.QuadPart = 0}, NULL, FILE_END);
    return plain;
}

static int spawn_suspended(const nt_job_options *options, PROCESS_INFORMATION *child)
{
    nt_spawn_options spawn = {.flags = CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP};
    HANDLE output = options->output >= 0 ? uv_get_osfhandle(options->output) : NULL;
    HANDLE reopened = output ? reopen_at_end(output) : NULL;
    nt_buf line = {0};
    char *program;
    int result = nt_make_command(options->command, &program, &line);

    /* A hidden console of its own still carries Ctrl-Break, and keeps its children windowless. */
    if (options->detached || !nt_has_console())
        spawn.flags |= CREATE_NO_WINDOW;
    spawn.program = program;
    spawn.line = line.data;
    spawn.standard[0] = options->gets_stdin ? nt_standard_handle(0) : NULL;
    for (uv_file i = 1; i <= 2; i++)
        spawn.standard[i] = reopened ? reopened : output ? output : nt_standard_handle(i);
    if (!result)
        result = nt_spawn(&spawn, child);
    if (reopened)
        CloseHandle(reopened);
    nt_buf_free(&line);
    free(program);
    return result;
}

int nt_job_start(uv_loop_t *loop, const nt_job_options *options, nt_job **job)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    HANDLE object = CreateJobObjectW(NULL, NULL);
    PROCESS_INFORMATION child;
    nt_job *fresh;
    int result;

    *job = NULL;
    if (!object)
        return nt_last_error();
    result = spawn_suspended(options, &child);
    if (result) {
        CloseHandle(object);
        return result;
    }
    fresh = nt_alloc(1, sizeof(*fresh));
    fresh->options = *options;
    fresh->process = child.hProcess;
    fresh->pid = child.dwProcessId;
    fresh->object = object;
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    SetInformationJobObject(fresh->object, JobObjectExtendedLimitInformation, &limits,
                            sizeof(limits));
    /* If an outer job forbids this one, the command runs anyway and is followed by its port. */
    AssignProcessToJobObject(fresh->object, child.hProcess);
    ResumeThread(child.hThread);
    CloseHandle(child.hThread);
    fresh->members = nt_timer_new(loop, look_for_members, fresh);
    fresh->exit = nt_wait_start(loop, child.hProcess, on_exit_of_command, fresh);
    *job = fresh;
    return 0;
}

int nt_job_exec(const nt_job_options *options)
{
    (void)options;
    return UV_ENOSYS;
}

uv_pid_t nt_job_pid(const nt_job *job)
{
    return (uv_pid_t)job->pid;
}

uint64_t nt_job_cpu_time(const nt_job *job)
{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION all = {0};
    FILETIME created, exited, kernel, user;
    uint64_t ticks, own = 0; /* of 100 ns */

    QueryInformationJobObject(job->object, JobObjectBasicAccountingInformation, &all, sizeof(all),
                              NULL);
    ticks = (uint64_t)(all.TotalUserTime.QuadPart + all.TotalKernelTime.QuadPart);
    /* The job object counts nothing if the command could not be put into it. */
    if (GetProcessTimes(job->process, &created, &exited, &kernel, &user))
        own = (((uint64_t)kernel.dwHighDateTime + user.dwHighDateTime) << 32) +
              kernel.dwLowDateTime + user.dwLowDateTime;
    return NT_MAX(ticks, own) * 100;
}

/* A console event can be sent only from the console that it is for. */
static bool send_break_through(const nt_job *job, DWORD member)
{
    bool sent;

    if (!AttachConsole(member))
        return GetLastError() == ERROR_ACCESS_DENIED && nt_has_console() &&
               GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, job->pid);
    nt_catch_console_events(); /* attaching drops our handlers */
    sent = GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, job->pid);
    FreeConsole();
    return sent;
}

static bool send_break_to_members(const nt_job *job)
{
    member_list list;
    const ULONG_PTR *pids;
    size_t count = list_members(job, &list, &pids);
    bool sent = false;

    for (size_t i = 0; i < count && !sent; i++)
        sent = send_break_through(job, (DWORD)pids[i]);
    return sent;
}

/* A program without a console is asked to end as `taskkill` asks it, through its windows. */
static bool close_windows(const nt_job *job)
{
    bool asked = false;

    for (HWND window = NULL; (window = FindWindowExW(NULL, window, NULL, NULL)) != NULL;) {
        DWORD pid = 0;

        GetWindowThreadProcessId(window, &pid);
        if (pid == job->pid && IsWindowVisible(window) && PostMessageW(window, WM_CLOSE, 0, 0))
            asked = true;
    }
    return asked;
}

static void terminate(const nt_job *job, UINT code)
{
    TerminateJobObject(job->object, code);
    TerminateProcess(job->process, code);
}

/* What cannot be asked ends as it would after a Ctrl-C that it did not handle. */
void nt_job_ask_to_end(nt_job *job)
{
    bool closed;

    if (job->exit && send_break_through(job, job->pid))
        return;
    /* An event on a descendant's console succeeds, though it misses the command. */
    closed = close_windows(job);
    if (!send_break_to_members(job) && !closed)
        terminate(job, STATUS_CONTROL_C_EXIT);
}

/* Ctrl-C cannot be aimed at a group. A closing console tells its processes by itself. */
void nt_job_signal(nt_job *job, int number)
{
    if (number != NT_SIGNAL_OF(CTRL_CLOSE_EVENT))
        nt_job_ask_to_end(job);
}

void nt_job_continue(nt_job *job)
{
    (void)job; /* nothing pauses it */
}

void nt_job_kill(nt_job *job)
{
    terminate(job, KILLED_CODE);
}

void nt_job_free(nt_job *job)
{
    if (!job)
        return;
    nt_wait_free(job->exit);
    nt_timer_free(job->members);
    CloseHandle(job->process);
    CloseHandle(job->object);
    free(job);
}
