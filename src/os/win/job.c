/*
 * The command shares our process group, since one of its own would turn Ctrl-C off for it and for
 * all that it starts. terminal.c says what holds that key back until the traces are final.
 */
#include "ntrace/os/job.h"

#include <inttypes.h>
#include <stdio.h>

#include "ntrace/base/random.h"
#include "ntrace/base/units.h"
#include "win.h"

#define MEMBERS_PERIOD (250 * NT_MILLISECOND)
#define KILLED_CODE 1 /* as after `taskkill /F` */

struct nt_job {
    nt_job_options options;
    nt_members *members;
    HANDLE process; /* while it is open, no other process gets its id */
    DWORD pid;
    bool owns_console; /* none but the job is on it, so its events miss the job's caller */
    nt_object_wait *exit;
    nt_timer *look;
};

static nt_job *current;

size_t nt_job_list(uv_pid_t **pids)
{
    *pids = NULL;
    return current ? nt_members_list(current->members, pids) : 0;
}

bool nt_job_group_lives(const nt_job *job)
{
    uv_pid_t *pids = NULL;
    bool lives = job->exit || nt_members_list(job->members, &pids);

    free(pids);
    return lives;
}

static void look_for_members(void *owner)
{
    nt_job *job = owner;

    if (nt_job_group_lives(job) || (job->options.port && nt_job_has_members(job->options.port)))
        nt_timer_start(job->look, MEMBERS_PERIOD);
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
    nt_timer_start(job->look, 0);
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

/* A hidden console still carries events, and keeps the command's children from opening windows. */
static bool needs_console(const nt_job_options *options)
{
    return options->detached || !nt_has_console();
}

static int spawn_suspended(const nt_job_options *options, PROCESS_INFORMATION *child)
{
    nt_spawn_options spawn = {.flags = CREATE_SUSPENDED};
    HANDLE output = options->output >= 0 ? uv_get_osfhandle(options->output) : NULL;
    HANDLE reopened = output ? reopen_at_end(output) : NULL;
    nt_buf line = {0};
    char *program;
    int result = nt_make_command(options->command, nt_typed_line(), &program, &line);

    if (needs_console(options))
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
    PROCESS_INFORMATION child;
    nt_job *fresh;
    char mark[17];
    int result;

    snprintf(mark, sizeof(mark), "%016" PRIx64, nt_random());
    uv_os_setenv(NT_JOB_VARIABLE, mark);
    result = spawn_suspended(options, &child);
    uv_os_unsetenv(NT_JOB_VARIABLE);
    *job = NULL;
    if (result)
        return result;
    fresh = nt_alloc(1, sizeof(*fresh));
    fresh->options = *options;
    fresh->process = child.hProcess;
    fresh->pid = child.dwProcessId;
    fresh->owns_console = needs_console(options) || nt_helper_has_own_console();
    fresh->members = nt_members_new(child.hProcess, mark);
    ResumeThread(child.hThread);
    CloseHandle(child.hThread);
    fresh->look = nt_timer_new(loop, look_for_members, fresh);
    fresh->exit = nt_wait_start(loop, child.hProcess, on_exit_of_command, fresh);
    *job = current = fresh;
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

/* The job object counts nothing if the command could not be put into it. */
uint64_t nt_job_cpu_time(const nt_job *job)
{
    uint64_t all = nt_members_cpu_time(job->members), own = nt_cpu_time_of(job->process);

    return NT_MAX(all, own);
}

/* An event can be sent only from the console that it is for. Group 0 is all that are on that. */
static bool send_through(uv_pid_t member, DWORD event, DWORD group)
{
    bool sent;

    if (!AttachConsole((DWORD)member))
        return false;
    sent = nt_raise_console_event(event, group);
    FreeConsole();
    return sent;
}

static bool send_to_members(const nt_job *job, DWORD event, DWORD group)
{
    uv_pid_t *pids;
    size_t count = nt_members_list(job->members, &pids);
    bool sent = false;

    for (size_t i = 0; i < count && !sent; i++)
        sent = send_through(pids[i], event, group);
    free(pids);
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

/* What cannot be asked ends as it would after a Ctrl-C that it did not handle. */
static void ask(nt_job *job, DWORD event, DWORD group)
{
    bool closed;

    if (job->exit && send_through((uv_pid_t)job->pid, event, group))
        return;
    /* An event on a descendant's console succeeds, though it misses the command. */
    closed = close_windows(job);
    if (!send_to_members(job, event, group) && !closed)
        nt_members_terminate(job->members, STATUS_CONTROL_C_EXIT);
}

/*
 * Not with Ctrl-Break, on which PowerShell enters its debugger. Only a helper leads a group, and
 * only one that has left its console can attach to the job's.
 */
void nt_job_ask_to_end(nt_job *job)
{
    ask(job, CTRL_C_EVENT, job->owns_console ? 0 : GetCurrentProcessId());
}

/* On a shared console the job has had each event too. A closing one ends us, and so the job. */
void nt_job_signal(nt_job *job, int number)
{
    if (number == NT_SIGNAL_OF(CTRL_CLOSE_EVENT))
        return;
    if (number == NT_SIGNAL_OF_KEY)
        ask(job, CTRL_C_EVENT, 0);
    else if (number == NT_SIGNAL_OF_KILL)
        nt_job_ask_to_end(job);
    else if (job->owns_console)
        ask(job, (DWORD)(number - NT_SIGNAL_OF(0)), 0);
    else
        close_windows(job);
}

void nt_job_continue(nt_job *job)
{
    (void)job; /* nothing pauses it */
}

void nt_job_kill(nt_job *job)
{
    nt_members_terminate(job->members, KILLED_CODE);
}

void nt_job_free(nt_job *job)
{
    if (!job)
        return;
    nt_wait_free(job->exit);
    nt_timer_free(job->look);
    nt_members_free(job->members);
    CloseHandle(job->process);
    current = NULL;
    free(job);
}
