/*
 * Console events. uv_signal would not do: once it is stopped a late event replaces the exit code,
 * and no other handler can take its place while a closing console is being held back.
 */
#include "ntrace/os/signals.h"

#include "win.h"

struct nt_signals {
    uv_async_t wake;
    volatile LONG pending; /* a bit for each number */
    nt_signal_cb *callback;
    void *owner;
};

#define ECHO_TIMEOUT_MS 1000

static const char *const names[] = {[NT_SIGNAL_OF(CTRL_C_EVENT)] = "Ctrl-C",
                                    [NT_SIGNAL_OF(CTRL_BREAK_EVENT)] = "Ctrl-Break",
                                    [NT_SIGNAL_OF(CTRL_CLOSE_EVENT)] = "console close",
                                    [NT_SIGNAL_OF_KEY] = "Ctrl-C",
                                    [NT_SIGNAL_OF_KILL] = "Ctrl-C"};

static SRWLOCK lock = SRWLOCK_INIT;
static nt_signals *watching;
static volatile LONG echo; /* the number of an event that ntrace itself has raised, or will */
static volatile bool is_ctrl_c_key;

static void report(int number)
{
    AcquireSRWLockExclusive(&lock);
    if (watching) {
        InterlockedOr(&watching->pending, 1L << number);
        uv_async_send(&watching->wake);
    }
    ReleaseSRWLockExclusive(&lock);
}

/* On a thread that the system starts. */
static BOOL WINAPI on_console_event(DWORD event)
{
    LONG number = (LONG)NT_SIGNAL_OF(event);

    if (event > CTRL_CLOSE_EVENT)
        return FALSE;
    if (InterlockedCompareExchange(&echo, 0, number) != number)
        report(event == CTRL_C_EVENT && is_ctrl_c_key ? NT_SIGNAL_OF_KILL : number);
    if (event == CTRL_CLOSE_EVENT)
        Sleep(INFINITE); /* to return is to be killed at once, rather than in five seconds */
    return TRUE;
}

void nt_catch_console_events(void)
{
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

/* Attaching to a console and leaving it both drop our handler, so the echo must come in between. */
bool nt_raise_console_event(DWORD event, DWORD group)
{
    bool is_raised;

    nt_catch_console_events();
    InterlockedExchange(&echo, (LONG)NT_SIGNAL_OF(event));
    is_raised = GenerateConsoleCtrlEvent(event, group);
    for (ULONGLONG end = GetTickCount64() + ECHO_TIMEOUT_MS;
         is_raised && echo && GetTickCount64() < end;)
        Sleep(1);
    InterlockedExchange(&echo, 0);
    return is_raised;
}

void nt_note_ctrl_c_is_key(bool is_key)
{
    is_ctrl_c_key = is_key;
}

/* The recorder raises the event once the traces are final. */
void nt_report_ctrl_c(void)
{
    InterlockedExchange(&echo, NT_SIGNAL_OF(CTRL_C_EVENT));
    report(NT_SIGNAL_OF_KEY);
}

static void set_watching(nt_signals *signals)
{
    AcquireSRWLockExclusive(&lock);
    watching = signals;
    ReleaseSRWLockExclusive(&lock);
}

static void on_wake(uv_async_t *handle)
{
    nt_signals *signals = NT_OWNER(handle, nt_signals, wake);
    LONG numbers = InterlockedExchange(&signals->pending, 0);

    for (int number = 1; number < (int)NT_COUNT(names) && watching; number++)
        if (numbers & (1L << number))
            signals->callback(signals->owner, NT_SIGNAL_STOP, number);
}

nt_signals *nt_signals_watch(uv_loop_t *loop, int mark, nt_signal_cb *callback, void *owner)
{
    nt_signals *signals = nt_alloc(1, sizeof(*signals));

    (void)mark;
    signals->callback = callback;
    signals->owner = owner;
    uv_async_init(loop, &signals->wake, on_wake);
    set_watching(signals);
    nt_catch_console_events();
    /* `start /b`, Git Bash and a new process group turn Ctrl-C off unasked, for the job too. */
    SetConsoleCtrlHandler(NULL, FALSE);
    return signals;
}

void nt_signals_free(nt_signals *signals)
{
    set_watching(NULL);
    if (echo) /* the command ended first, but the script that called us is still owed the key */
        nt_raise_console_event(CTRL_C_EVENT, 0);
    nt_handle_free(signals);
}

void nt_signals_give_back(nt_signals *signals)
{
    nt_signals_free(signals);
}

void nt_pause_self(bool with_group)
{
    (void)with_group; /* nothing here is NT_SIGNAL_PAUSE */
}

int nt_pause_signal(void)
{
    return 0;
}

void nt_continue_group(uv_pid_t group)
{
    (void)group;
}

int nt_signal_for_marks(const char *text)
{
    (void)text;
    return UV_ENOTSUP;
}

char *nt_signal_name(int number)
{
    return number > 0 && number < (int)NT_COUNT(names) ? nt_strdup(names[number])
                                                       : nt_format("signal %d", number);
}
