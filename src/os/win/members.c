/*
 * The processes of a job. A job object that forbids leaving would fail every CreateProcess() that
 * asks to leave, and one that permits it is left by all that Git Bash starts. So ours permits it,
 * and a thread brings the leavers back: they are the children of members. Git Bash's forks live
 * for a few milliseconds, so members are learnt from the object's notifications. If a leaver's own
 * fork outruns that, a mark in the environment still gives away all but Git Bash's own programs.
 */
#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/os/process.h"
#include "win.h"

#include <tlhelp32.h>

#include "../native_threads.h"

/* A leaver sends no notification, so looks go on for a while after one, at doubling intervals. */
enum {
    FIRST_PAUSE_MS = 10,
    LAST_PAUSE_MS = 320
};

enum {
    FROM_OBJECT,
    TO_QUIT
}; /* completion keys */

typedef struct {
    DWORD pid;
    HANDLE process; /* keeps the id from being reused; NULL if it had gone when we heard of it */
    uint64_t born;  /* or a time before that */
    bool has_ended, is_outside;
} member;

struct nt_members {
    HANDLE object, news;
    uv_thread_t thread;
    bool has_thread;
    SRWLOCK lock;
    member *all;
    size_t count, capacity;
    uint64_t began, looked_at, looked_before;
    char *mark;
    bool has_had_leavers;
    nt_map strangers; /* id to parent's id + 1, of those known to lack the mark */
};

static member *find(const nt_members *members, DWORD pid)
{
    for (size_t i = members->count; i-- > 0;)
        if (members->all[i].pid == pid)
            return &members->all[i];
    return NULL;
}

static HANDLE open_member(DWORD pid)
{
    DWORD least = PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE;
    HANDLE process = OpenProcess(least | PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, pid);

    return process ? process : OpenProcess(least, FALSE, pid);
}

static void note_newcomer(nt_members *members, DWORD pid)
{
    const member *known = find(members, pid);
    member fresh = {pid, NULL, members->looked_before};
    BOOL is_inside = FALSE;

    if (known && known->process)
        return;
    fresh.process = open_member(pid);
    if (fresh.process && IsProcessInJob(fresh.process, members->object, &is_inside) && !is_inside) {
        CloseHandle(fresh.process); /* the id is another's already */
        return;
    }
    if (fresh.process)
        fresh.born = nt_birth_of(fresh.process);
    NT_APPEND(members->all, members->count, members->capacity, fresh);
}

/* Windows does not promise to deliver every notification. This gives the first few hundred. */
static void note_listed(nt_members *members)
{
    union {
        JOBOBJECT_BASIC_PROCESS_ID_LIST head;
        ULONG_PTR room[512];
    } list = {0};
    size_t first = offsetof(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / sizeof(ULONG_PTR);

    QueryInformationJobObject(members->object, JobObjectBasicProcessIdList, &list, sizeof(list),
                              NULL);
    for (size_t i = 0; i < list.head.NumberOfProcessIdsInList; i++)
        note_newcomer(members, (DWORD)list.room[first + i]);
}

/* A process older than its parent is the child of an earlier one with that id. */
static bool is_child(const nt_members *members, DWORD parent_pid, uint64_t born)
{
    const member *parent = find(members, parent_pid);

    return parent && born >= parent->born;
}

static bool may_have_mark(const nt_members *members, const PROCESSENTRY32W *entry)
{
    return members->has_had_leavers && nt_map_get(&members->strangers, entry->th32ProcessID) !=
                                           entry->th32ParentProcessID + UINT64_C(1);
}

/* The environment of a process that is still starting may be empty, and is read again. */
static bool has_mark(const nt_members *members, DWORD pid, bool *is_stranger)
{
    nt_strings variables = nt_process_environment((uv_pid_t)pid);
    bool is_marked = false;

    for (size_t i = 0; i < variables.count && !is_marked; i++)
        is_marked = strcmp(variables.items[i], members->mark) == 0;
    *is_stranger = variables.count && !is_marked;
    nt_strings_free(&variables);
    return is_marked;
}

static bool note_if_leaver(nt_members *members, const PROCESSENTRY32W *entry)
{
    member fresh = {entry->th32ProcessID, .is_outside = true};
    DWORD parent = entry->th32ParentProcessID;
    bool is_stranger = true;

    if (find(members, fresh.pid) || !(find(members, parent) || may_have_mark(members, entry)))
        return false;
    fresh.process = open_member(fresh.pid);
    fresh.born = fresh.process ? nt_birth_of(fresh.process) : 0;
    if (fresh.born >= members->began &&
        (is_child(members, parent, fresh.born) || has_mark(members, fresh.pid, &is_stranger))) {
        NT_APPEND(members->all, members->count, members->capacity, fresh);
        members->has_had_leavers = true;
        return true;
    }
    if (is_stranger)
        *nt_map_at(&members->strangers, fresh.pid) = parent + UINT64_C(1);
    if (fresh.process)
        CloseHandle(fresh.process);
    return false;
}

static void note_leavers(nt_members *members)
{
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = {.dwSize = sizeof(entry)};

    if (snapshot == INVALID_HANDLE_VALUE)
        return;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (BOOL more = Process32FirstW(snapshot, &entry); more;
             more = Process32NextW(snapshot, &entry))
            has_grown |= note_if_leaver(members, &entry);
    }
    CloseHandle(snapshot);
}

static bool is_suspended(DWORD pid)
{
    uint64_t *ids;
    size_t count = nt_list_threads((uv_pid_t)pid, &ids);
    HANDLE thread = count == 1 ? OpenThread(THREAD_QUERY_INFORMATION, FALSE, (DWORD)ids[0]) : NULL;
    bool is_so = thread && nt_is_suspended(thread);

    if (thread)
        CloseHandle(thread);
    free(ids);
    return is_so;
}

/* What leaves our job object leaves such a one too, and must not be taken back into it. */
static bool outer_job_lets_go(void)
{
    JOBOBJECT_BASIC_LIMIT_INFORMATION limits = {0};

    QueryInformationJobObject(NULL, JobObjectBasicLimitInformation, &limits, sizeof(limits), NULL);
    return limits.LimitFlags & JOB_OBJECT_LIMIT_BREAKAWAY_OK;
}

/*
 * A parent that wants its child in a job object of its own does that before it resumes the child,
 * and would fail if we came first. Then we fail instead, and know the child only by its handle.
 */
static void bring_back(const nt_members *members, member *leaver)
{
    if (is_suspended(leaver->pid))
        return;
    leaver->is_outside = false;
    if (!outer_job_lets_go())
        AssignProcessToJobObject(members->object, leaver->process);
}

/* A member is forgotten only after a search for its children that began once it had ended. */
static void look(nt_members *members)
{
    size_t kept = 0;
    FILETIME now;

    GetSystemTimeAsFileTime(&now);
    note_listed(members);
    for (size_t i = 0; i < members->count; i++)
        members->all[i].has_ended = !members->all[i].process ||
                                    WaitForSingleObject(members->all[i].process, 0) != WAIT_TIMEOUT;
    note_leavers(members);
    for (size_t i = 0; i < members->count; i++) {
        member *each = &members->all[i];

        if (each->is_outside)
            bring_back(members, each);
        if (!each->has_ended)
            members->all[kept++] = *each;
        else if (each->process)
            CloseHandle(each->process);
    }
    members->count = kept;
    members->looked_before = members->looked_at;
    members->looked_at = nt_steps(now);
}

/* Takes all the notifications that there are, once the first has come. False if told to quit. */
static bool hear(nt_members *members, DWORD *pause)
{
    DWORD message, patience = *pause;
    OVERLAPPED *pid;
    ULONG_PTR key;

    *pause = *pause < LAST_PAUSE_MS ? *pause * 2 : INFINITE;
    for (; GetQueuedCompletionStatus(members->news, &message, &key, &pid, patience); patience = 0) {
        if (key == TO_QUIT)
            return false;
        *pause = FIRST_PAUSE_MS;
        AcquireSRWLockExclusive(&members->lock);
        if (message == JOB_OBJECT_MSG_NEW_PROCESS)
            note_newcomer(members, (DWORD)(uintptr_t)pid);
        ReleaseSRWLockExclusive(&members->lock);
    }
    return true;
}

static void watch(void *argument)
{
    nt_members *members = argument;

    for (DWORD pause = INFINITE; hear(members, &pause); Sleep(FIRST_PAUSE_MS)) {
        AcquireSRWLockExclusive(&members->lock);
        look(members);
        ReleaseSRWLockExclusive(&members->lock);
    }
}

nt_members *nt_members_new(HANDLE command, const char *mark)
{
    nt_members *members = nt_alloc(1, sizeof(*members));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT port = {0};
    member first = {GetProcessId(command), .born = nt_birth_of(command)};

    first.process = open_member(first.pid);
    NT_APPEND(members->all, members->count, members->capacity, first);
    members->began = members->looked_at = members->looked_before = first.born;
    members->mark = nt_format(NT_JOB_VARIABLE "=%s", mark);
    members->news = port.CompletionPort = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1);
    members->object = CreateJobObjectW(NULL, NULL);
    if (!members->object || !members->news)
        abort(); /* out of memory, as in base/alloc.h */
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    SetInformationJobObject(members->object, JobObjectExtendedLimitInformation, &limits,
                            sizeof(limits));
    SetInformationJobObject(members->object, JobObjectAssociateCompletionPortInformation, &port,
                            sizeof(port));
    /* If an outer job forbids this one, all are followed as leavers are. */
    AssignProcessToJobObject(members->object, command);
    members->has_thread = uv_thread_create(&members->thread, watch, members) == 0;
    return members;
}

size_t nt_members_list(nt_members *members, uv_pid_t **pids)
{
    size_t count;

    AcquireSRWLockExclusive(&members->lock);
    look(members);
    count = members->count;
    *pids = nt_alloc(count + 1, sizeof(**pids));
    for (size_t i = 0; i < count; i++)
        (*pids)[i] = (uv_pid_t)members->all[i].pid;
    ReleaseSRWLockExclusive(&members->lock);
    return count;
}

uint64_t nt_members_cpu_time(const nt_members *members)
{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION all = {0};

    QueryInformationJobObject(members->object, JobObjectBasicAccountingInformation, &all,
                              sizeof(all), NULL);
    return (uint64_t)(all.TotalUserTime.QuadPart + all.TotalKernelTime.QuadPart) * 100;
}

/* The second round is for what the first one's victims had just started. */
void nt_members_terminate(nt_members *members, UINT code)
{
    AcquireSRWLockExclusive(&members->lock);
    for (int round = 0; round < 2; round++) {
        look(members);
        TerminateJobObject(members->object, code);
        for (size_t i = 0; i < members->count; i++)
            TerminateProcess(members->all[i].process, code);
    }
    ReleaseSRWLockExclusive(&members->lock);
}

void nt_members_free(nt_members *members)
{
    PostQueuedCompletionStatus(members->news, 0, TO_QUIT, NULL);
    if (members->has_thread)
        uv_thread_join(&members->thread);
    for (size_t i = 0; i < members->count; i++)
        if (members->all[i].process)
            CloseHandle(members->all[i].process);
    CloseHandle(members->object);
    CloseHandle(members->news);
    nt_map_free(&members->strangers);
    free(members->mark);
    free(members->all);
    free(members);
}
