/*
 * Does to a test's own Windows processes what a user or a script would.
 *
 *   winctl parent COMMAND...   runs it in a new process group, after printing "pid PID"
 *   winctl event PID NUMBER    delivers a console event: 0 Ctrl-C, 1 Ctrl-Break, 2 close
 *   winctl kill PID            as `taskkill /F /T`, which Wine lacks
 *   winctl kill-one PID        as `taskkill /F`
 *   winctl inherited           prints its error mode, and whether it may write its output at will
 */
#include <stdio.h>
#include <string.h>

#include "../../src/os/win/win.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "winstart.h"

#include <winternl.h>

static int run(const nt_strings *command, DWORD flags)
{
    PROCESS_INFORMATION child = start(command, flags);
    DWORD code;

    fprintf(stderr, "pid %lu\n", child.dwProcessId);
    fflush(stderr);
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    /* Only eight bits of our own code reach a Unix parent. */
    fprintf(stderr, "exit code %lu\n", code);
    return (int)code;
}

/* Windows delivers an event by starting this thread. Wine has no other way for the last two. */
static int deliver(DWORD pid, long event)
{
    HANDLE process = OpenProcess(PROCESS_ALL_ACCESS, FALSE, pid);
    FARPROC routine = GetProcAddress(GetModuleHandleA("kernelbase.dll"), "CtrlRoutine");

    return !CreateRemoteThread(process, NULL, 0, (LPTHREAD_START_ROUTINE)(void (*)(void))routine,
                               LongToHandle(event), 0, NULL);
}

static int kill_one(uv_pid_t pid)
{
    return !TerminateProcess(OpenProcess(PROCESS_TERMINATE, FALSE, (DWORD)pid), 1);
}

static int kill_tree(uv_pid_t root)
{
    uv_pid_t *pids;
    size_t count = nt_process_list(&pids);

    for (size_t i = 0; i < count; i++)
        if (nt_process_parent(pids[i]) == root)
            kill_tree(pids[i]);
    free(pids);
    return kill_one(root);
}

static int show_inherited(void)
{
    PUBLIC_OBJECT_BASIC_INFORMATION output = {0};

    NtQueryObject(nt_standard_handle(1), ObjectBasicInformation, &output, sizeof(output), NULL);
    printf("error mode %u\n%s\n", GetErrorMode(),
           output.GrantedAccess & FILE_WRITE_DATA ? "may write" : "may only append");
    return 0;
}

int main(int argc, char **argv)
{
    nt_strings words = {0}, rest;

    /* libuv changes the error mode as it starts. */
    if (argc == 2 && strcmp(argv[1], "inherited") == 0)
        return show_inherited();
    nt_self_init(argc, argv, &words);
    if (words.count < 2)
        return 2;
    rest = (nt_strings){words.items + 1, words.count - 1};
    if (strcmp(words.items[0], "parent") == 0)
        return run(&rest, CREATE_NEW_PROCESS_GROUP);
    if (strcmp(words.items[0], "event") == 0 && rest.count == 2)
        return deliver(strtoul(rest.items[0], NULL, 10), strtol(rest.items[1], NULL, 10));
    if (strcmp(words.items[0], "kill-one") == 0)
        return kill_one(strtol(rest.items[0], NULL, 10));
    return strcmp(words.items[0], "kill") == 0 ? kill_tree(strtol(rest.items[0], NULL, 10)) : 2;
}
