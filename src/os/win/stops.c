#include "stops.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/base/units.h"

#include <intrin.h>
#include <winternl.h>

enum {
    SCHEDULE_CLASS = 40, /* ThreadSystemThreadInformation, from Windows 8 on */
    WAITING = 5,
    MOST_REMEMBERED = 1 << 16,
    STUB_SIZE = 32,
    FIFTH_ARGUMENT = 40,     /* above the stack pointer, at a function's first instruction */
    MEASURING_TIME = 200000, /* nanoseconds */
    MAY_CHANGE = 1,
    SUSPEND = 0,
    RESUME = 1
};

/* SYSTEM_THREAD_INFORMATION, whose fields the SDKs call by different names. */
typedef struct {
    LARGE_INTEGER times[3];
    ULONG waiting_since;
    void *start, *process, *thread;
    LONG priorities[2];
    ULONG switches, state, reason;
} system_thread;

/* To give us its registers, a sleeping thread takes a turn on a CPU. This counts those. */
static SRWLOCK caused_lock = SRWLOCK_INIT;
static nt_map caused;

HANDLE nt_open_thread(uv_pid_t pid, uint64_t id)
{
    HANDLE thread = OpenThread(NT_THREAD_ACCESS, FALSE, (DWORD)id);

    if (!thread || (GetProcessIdOfThread(thread) == (DWORD)pid &&
                    WaitForSingleObject(thread, 0) == WAIT_TIMEOUT))
        return thread;
    CloseHandle(thread);
    return NULL;
}

static bool describe(HANDLE thread, system_thread *about)
{
    return NtQueryInformationThread(thread, (THREADINFOCLASS)SCHEDULE_CLASS, about, sizeof(*about),
                                    NULL) >= 0;
}

nt_schedule nt_schedule_of(HANDLE thread)
{
    system_thread about;
    uint64_t ours;

    if (!describe(thread, &about))
        return (nt_schedule){0};
    AcquireSRWLockShared(&caused_lock);
    ours = nt_map_get(&caused, (uintptr_t)about.thread);
    ReleaseSRWLockShared(&caused_lock);
    return (nt_schedule){true, about.state == WAITING,
                         (uint32_t)(about.switches - ours) + UINT64_C(1)};
}

/* More than one turn may mean that it has really woken, so the others stay its own. */
static void own_up(HANDLE thread, const system_thread *before)
{
    system_thread after;

    if (!describe(thread, &after) || after.switches == before->switches)
        return;
    AcquireSRWLockExclusive(&caused_lock);
    if (caused.count > MOST_REMEMBERED)
        nt_map_free(&caused);
    ++*nt_map_at(&caused, (uintptr_t)after.thread);
    ReleaseSRWLockExclusive(&caused_lock);
}

bool nt_read_registers(HANDLE thread, uint64_t registers[NT_REGISTER_COUNT])
{
    /* NOLINTNEXTLINE(misc-redundant-expression): each has the bit of the machine */
    CONTEXT c = {.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER};
    system_thread before;
    bool was_waiting = describe(thread, &before) && before.state == WAITING;

    memset(registers, 0, NT_REGISTER_COUNT * sizeof(*registers));
    if (!GetThreadContext(thread, &c))
        return false;
    if (was_waiting)
        own_up(thread, &before);
    memcpy(registers,
           (uint64_t[]){0, 0, 0, c.Rbx, c.Rsi, c.Rdi, c.Rbp, c.Rsp, 0, 0, 0, 0, c.R12, c.R13, c.R14,
                        c.R15},
           16 * sizeof(*registers));
    registers[NT_REGISTER_PC] = c.Rip;
    return true;
}

/* Thread times grow in ticks of 16 ms. Cycles are exact, and count at the rate of the TSC. */
static double cycle_length;

/* Losing the CPU between two readings would spoil it, so it takes the middle one of three. */
static void measure_cycle(void)
{
    uint64_t rates[3]; /* cycles in a millisecond */

    for (size_t i = 0; i < NT_COUNT(rates); i++) {
        uint64_t time = uv_hrtime(), cycle = __rdtsc(), elapsed;

        do
            elapsed = uv_hrtime() - time;
        while (elapsed < MEASURING_TIME);
        rates[i] = (__rdtsc() - cycle) * NT_MILLISECOND / elapsed;
    }
    qsort(rates, NT_COUNT(rates), sizeof(*rates), nt_compare_u64);
    cycle_length = (double)NT_MILLISECOND / (double)rates[1];
}

uint64_t nt_thread_clock(HANDLE thread)
{
    static uv_once_t once = UV_ONCE_INIT;
    FILETIME unused[2], kernel = {0}, user = {0};
    ULONG64 cycles;

    if (QueryThreadCycleTime(thread, &cycles)) {
        uv_once(&once, measure_cycle);
        return (uint64_t)((double)cycles * cycle_length);
    }
    GetThreadTimes(thread, &unused[0], &unused[1], &kernel, &user);
    return (nt_steps(kernel) + nt_steps(user)) * 100;
}

/* Waits. */

/* The system's libraries lie at one address in all processes. */
static struct {
    const char *name;
    nt_wait_kind kind;
    bool has_fifth_limit; /* that argument is its time limit; the first four are lost */
    uint64_t address;
} calls[] = {
    {"NtWaitForMultipleObjects", NT_WAIT_FUTEX, true},
    {"NtWaitForSingleObject", NT_WAIT_FUTEX},
    {"NtSignalAndWaitForSingleObject", NT_WAIT_FUTEX},
    {"NtWaitForAlertByThreadId", NT_WAIT_FUTEX},
    {"NtWaitForKeyedEvent", NT_WAIT_FUTEX},
    {"NtWaitForWorkViaWorkerFactory", NT_WAIT_FUTEX},
    {"NtRemoveIoCompletion", NT_WAIT_FUTEX, true},
    {"NtRemoveIoCompletionEx", NT_WAIT_FUTEX, true},
    {"NtUserMsgWaitForMultipleObjectsEx", NT_WAIT_FUTEX},
    {"NtUserGetMessage", NT_WAIT_FUTEX},
    {"NtUserWaitMessage", NT_WAIT_FUTEX},
    {"NtDelayExecution", NT_WAIT_SLEEP},
    {"NtReadFile", NT_WAIT_TRANSFER},
    {"NtWriteFile", NT_WAIT_TRANSFER},
    {"NtFsControlFile", NT_WAIT_TRANSFER},
    {"NtDeviceIoControlFile", NT_WAIT_TRANSFER},
    {"NtLockFile", NT_WAIT_TRANSFER},
};

static void find_calls(void)
{
    for (size_t i = 0; i < NT_COUNT(calls); i++) {
        const wchar_t *library =
            nt_skip_prefix(calls[i].name, "NtUser") ? L"win32u.dll" : L"ntdll.dll";

        calls[i].address = (uintptr_t)nt_system_function(library, calls[i].name);
    }
}

bool nt_read_wait(const uint64_t *registers, nt_cursor stack, nt_wait *wait)
{
    static uv_once_t once = UV_ONCE_INIT;
    size_t i = 0;

    uv_once(&once, find_calls);
    while (i < NT_COUNT(calls) && registers[NT_REGISTER_PC] - calls[i].address >= STUB_SIZE)
        i++;
    if (i == NT_COUNT(calls))
        return false;
    nt_take(&stack, FIFTH_ARGUMENT);
    *wait = (nt_wait){calls[i].kind};
    if (calls[i].has_fifth_limit)
        wait->is_timed = nt_take_u64(&stack) || stack.failed;
    else
        wait->is_timed = wait->limit_is_lost = wait->kind != NT_WAIT_TRANSFER;
    wait->descriptors[0].number = -1;
    wait->descriptors[0].is_write = strcmp(calls[i].name, "NtWriteFile") == 0;
    return true;
}

/* Stops. From Windows 11 on, one can belong to an object, and ends when that is closed. */

typedef NTSTATUS NTAPI create_fn(HANDLE *change, ACCESS_MASK access, void *attributes,
                                 HANDLE thread, ULONG64 reserved);
typedef NTSTATUS NTAPI change_fn(HANDLE change, HANDLE thread, ULONG what, void *more, SIZE_T size,
                                 ULONG64 reserved);

static create_fn *create_change;
static change_fn *make_change;

static void find_changes(void)
{
    create_change = (create_fn *)nt_system_function(L"ntdll.dll", "NtCreateThreadStateChange");
    make_change = (change_fn *)nt_system_function(L"ntdll.dll", "NtChangeThreadState");
}

bool nt_while_stopped(HANDLE thread, nt_callback *work, void *context)
{
    static uv_once_t once = UV_ONCE_INIT;
    HANDLE change;
    bool is_stopped;

    uv_once(&once, find_changes);
    if (!create_change || create_change(&change, MAY_CHANGE, NULL, thread, 0) < 0)
        return nt_while_suspended(thread, work, context);
    is_stopped = make_change(change, thread, SUSPEND, NULL, 0, 0) >= 0;
    if (is_stopped) {
        work(context);
        make_change(change, thread, RESUME, NULL, 0, 0);
    }
    CloseHandle(change);
    return is_stopped;
}
