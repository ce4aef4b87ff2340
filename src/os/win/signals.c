/* libuv gives console events as signals, and holds a closing console back until we have exited. */
#include "ntrace/os/signals.h"

#include <signal.h>

#include "win.h"

static const struct {
    const char *name;
    int number;
} known[] = {{"Ctrl-C", SIGINT}, {"Ctrl-Break", SIGBREAK}, {"console close", SIGHUP}};

struct nt_signals {
    uv_signal_t *handles[NT_COUNT(known)];
    nt_signal_cb *callback;
    void *owner;
};

static void on_signal(uv_signal_t *handle, int number)
{
    nt_signals *signals = handle->data;

    signals->callback(signals->owner, NT_SIGNAL_STOP, number);
}

nt_signals *nt_signals_watch(uv_loop_t *loop, int mark, nt_signal_cb *callback, void *owner)
{
    nt_signals *signals = nt_alloc(1, sizeof(*signals));

    (void)mark;
    signals->callback = callback;
    signals->owner = owner;
    for (size_t i = 0; i < NT_COUNT(known); i++) {
        signals->handles[i] = nt_alloc(1, sizeof(uv_signal_t));
        uv_signal_init(loop, signals->handles[i]);
        signals->handles[i]->data = signals;
        uv_signal_start(signals->handles[i], on_signal, known[i].number);
    }
    SetConsoleCtrlHandler(NULL, FALSE); /* `start /b` turns Ctrl-C off unasked */
    return signals;
}

static BOOL WINAPI ignore(DWORD event)
{
    if (event == CTRL_CLOSE_EVENT)
        Sleep(INFINITE); /* to return is to be killed at once, rather than in five seconds */
    return TRUE;
}

void nt_ignore_console_events(void)
{
    SetConsoleCtrlHandler(ignore, TRUE);
}

void nt_signals_free(nt_signals *signals)
{
    nt_ignore_console_events(); /* a late one would replace the exit code */
    for (size_t i = 0; i < NT_COUNT(known); i++)
        nt_handle_free(signals->handles[i]);
    free(signals);
}

void nt_pause_self(void)
{
    /* Nothing here is NT_SIGNAL_PAUSE. */
}

int nt_signal_for_marks(const char *text)
{
    (void)text;
    return UV_ENOTSUP;
}

char *nt_signal_name(int number)
{
    for (size_t i = 0; i < NT_COUNT(known); i++)
        if (known[i].number == number)
            return nt_strdup(known[i].name);
    return nt_format("signal %d", number);
}
