/*
 * Does to a command what the programs around a job do, by their sources. Wine runs none of them.
 * Each waits for a file in the current folder, where the real one waits for its user.
 *
 *   winhost bash COMMAND...       Git Bash: forks, and stays until the file `end`
 *   winhost exec COMMAND...       its fork: starts it outside the job object, and exits
 *   winhost sandbox COMMAND...    does likewise, but puts it into a job object of its own
 *   winhost pwsh                  PowerShell: Ctrl-C ends it, and Ctrl-Break starts its debugger
 *   winhost interrupt COMMAND...  a test or GitHub's runner: starts it on a hidden console, and
 *                                 sends Ctrl-C to all on that console upon the file `cancel`
 *   winhost utf8 COMMAND...       a runner's step: runs it in code page 65001
 *   winhost type KEY COMMAND...   a user: runs it, presses a key upon the file `cancel`, and says
 *                                 whether the console's settings have changed at the end
 *   winhost idle                  prints its id and code page, and stays until the file `end`
 *   winhost sleep                 the same as one of Git Bash's own, which get no environment,
 *                                 and ignore Ctrl-C unless they have a terminal
 *   winhost line ...              prints its command line, which cmd.exe reads by rules of its own
 */
#include <stdio.h>
#include <string.h>

#include "../../src/os/win/win.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "winstart.h"

enum {
    LEFT_BY_CTRL_C = 42
};

static void say(const char *what, DWORD number)
{
    printf("%s %lu\n", what, number);
    fflush(stdout);
}

static int await_file(const char *name)
{
    while (!nt_file_exists(name))
        Sleep(10);
    return 0;
}

static PROCESS_INFORMATION start_self(const char *role, const nt_strings *command, DWORD flags)
{
    nt_strings words = {0};

    nt_strings_adopt(&words, nt_process_executable(uv_os_getpid()));
    nt_strings_add(&words, role);
    for (size_t i = 0; i < command->count; i++)
        nt_strings_add(&words, command->items[i]);
    return start(&words, flags);
}

static int await_exit(PROCESS_INFORMATION child)
{
    DWORD code = 1;

    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    say("child exited with", code);
    return (int)code;
}

static int play_bash(const nt_strings *command)
{
    HANDLE fork = start_self("exec", command, 0).hProcess;

    WaitForSingleObject(fork, INFINITE);
    CloseHandle(fork);
    return await_file("end");
}

/* Git Bash first asks whether it may leave, which Wine does not tell. Our job object lets it. */
static int play_exec(const nt_strings *command)
{
    if (strcmp(command->items[1], "sleep") == 0)
        uv_os_unsetenv(NT_JOB_VARIABLE);
    start(command, CREATE_BREAKAWAY_FROM_JOB);
    return 0;
}

/* Its job object is in use, and so can take no process that is in another. */
static int play_sandbox(const nt_strings *command)
{
    HANDLE object = CreateJobObjectW(NULL, NULL);
    PROCESS_INFORMATION children[2];

    for (size_t i = 0; i < NT_COUNT(children); i++) {
        children[i] = start(command, CREATE_BREAKAWAY_FROM_JOB | CREATE_SUSPENDED);
        Sleep(i ? 500 : 0); /* as on a crowded machine */
        if (!AssignProcessToJobObject(object, children[i].hProcess))
            return FAILED_TO_START;
        ResumeThread(children[i].hThread);
    }
    return await_exit(children[0]) | await_exit(children[1]);
}

static BOOL WINAPI on_event_of_pwsh(DWORD event)
{
    if (event == CTRL_C_EVENT)
        ExitProcess(LEFT_BY_CTRL_C);
    return TRUE;
}

static int play_idle(const nt_strings *unused)
{
    (void)unused;
    say("code page", GetConsoleOutputCP());
    say("ready", GetCurrentProcessId());
    return await_file("end");
}

static int play_sleep(const nt_strings *unused)
{
    SetConsoleCtrlHandler(NULL, TRUE);
    return play_idle(unused);
}

static int play_line(const nt_strings *unused)
{
    (void)unused;
    return puts(GetCommandLineA()) < 0;
}

static int play_pwsh(const nt_strings *unused)
{
    SetConsoleCtrlHandler(on_event_of_pwsh, TRUE);
    return play_idle(unused);
}

static int play_interrupt(const nt_strings *command)
{
    PROCESS_INFORMATION child = start(command, CREATE_NO_WINDOW);

    await_file("cancel");
    FreeConsole();
    if (!AttachConsole(child.dwProcessId) || !nt_raise_console_event(CTRL_C_EVENT, 0))
        return FAILED_TO_START;
    return await_exit(child);
}

static int play_utf8(const nt_strings *command)
{
    SetConsoleOutputCP(CP_UTF8);
    nt_catch_console_events();
    return await_exit(start(command, 0));
}

static void read_settings(DWORD settings[4])
{
    GetConsoleMode(nt_standard_handle(0), &settings[0]);
    GetConsoleMode(nt_standard_handle(2), &settings[1]);
    settings[2] = GetConsoleCP();
    settings[3] = GetConsoleOutputCP();
}

/* Wine's terminals make a signal of Ctrl-C in any mode, so keys go straight into the console. */
static int play_type(const nt_strings *words)
{
    WCHAR letter = (WCHAR)strtoul(words->items[0], NULL, 10);
    INPUT_RECORD key = {KEY_EVENT, {.KeyEvent = {TRUE, 1, .uChar = {letter}}}};
    DWORD before[4] = {0}, now[4] = {0}, count;
    PROCESS_INFORMATION child;
    const char *verdict;

    read_settings(before);
    nt_catch_console_events();
    child = start(&(nt_strings){words->items + 1, words->count - 1}, 0);
    await_file("cancel");
    read_settings(now);
    if (letter == 3 && (now[0] & ENABLE_PROCESSED_INPUT))
        GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
    else
        WriteConsoleInputW(nt_standard_handle(0), &key, 1, &count);
    WaitForSingleObject(child.hProcess, INFINITE);
    read_settings(now);
    verdict = before[0] && !memcmp(before, now, sizeof(now)) ? "unchanged\n" : "differs\n";
    return nt_terminal_write(2, verdict, strlen(verdict));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*play)(const nt_strings *command);
    } roles[] = {{"bash", play_bash}, {"exec", play_exec},           {"sandbox", play_sandbox},
                 {"pwsh", play_pwsh}, {"interrupt", play_interrupt}, {"utf8", play_utf8},
                 {"type", play_type}, {"idle", play_idle},           {"sleep", play_sleep},
                 {"line", play_line}};
    nt_strings words = {0};

    nt_self_init(argc, argv, &words);
    for (size_t i = 0; words.count && i < NT_COUNT(roles); i++)
        if (strcmp(words.items[0], roles[i].name) == 0)
            return roles[i].play(&(nt_strings){words.items + 1, words.count - 1});
    return 2;
}
