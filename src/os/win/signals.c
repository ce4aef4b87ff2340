/*
 * Console events. uv_signal would not do: once it is stopped a late event replaces the exit code,
 * and no other handler can take its place while a closing console is being held back.
 */
#include "ntrace/os/signals.h"

#include "win.h"

struct nt_signals {
    uv_async_t wake;
    volatile LONG pending; /* a bit for each event */
    nt_signal_cb *callback;
    void *owner;
};

static const char *const names[] = {[CTRL_C_EVENT] = "Ctrl-C",
                                    [CTRL_BREAK_EVENT] = "Ctrl-Break",
                                    [CTRL_CLOSE_EVENT] = "console close"};

static SRWLOCK lock = SRWLOCK_INIT;
static nt_signals *watching;

/* On a thread that the system starts. */
static BOOL WINAPI on_console_event(DWORD event)
{
    if (event >= NT_COUNT(names))
        return FALSE;
    AcquireSRWLockExclusive(&lock);
    if (watching) {
        InterlockedOr(&watching->pending, 1L << event);
        uv_async_send(&watching->wake);
    }
    ReleaseSRWLockExclusive(&lock);
    if (event == CTRL_CLOSE_EVENT)
        Sleep(INFINITE); /* to return is to be killed at once, rather than in five seconds */
    return TRUE;
}

void nt_catch_console_events(void)
{
    SetConsoleCtrlHandler(on_console_event, TRUE);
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
    LONG events = InterlockedExchange(&signals->pending, 0);

    for (int event = 0; event < (int)NT_COUNT(names) && watching; event++)
        if (events & (1L << event))
            signals->callback(signals->owner, NT_SIGNAL_STOP, NT_SIGNAL_OF(event));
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
    SetConsoleCtrlHandler(NULL, FALSE); /* `start /b` turns Ctrl-C off unasked */
    return signals;
}

void nt_signals_free(nt_signals *signals)
{
    set_watching(NULL);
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
    for (int event = 0; event < (int)NT_COUNT(names); event++)
        if (NT_SIGNAL_OF(event) == number)
            return nt_strdup(names[event]);
    return nt_format("signal %d", number);
}
