/*
 * A console sends Ctrl-C to all its processes at once, but the traces should be final first. No
 * relay is needed for that:
 * - Where nobody can see the console, as in CI, the job gets another one like it.
 * - Where ntrace reads the keyboard, it takes Ctrl-C for a key, and the event is raised later.
 * - Otherwise the job gets it at once, and its traces are sealed.
 */
#include "ntrace/os/terminal.h"

#include "win.h"

static bool is_wanted_apart;

static bool is_console_unseen(void)
{
    DWORD mode;

    for (uv_file standard = 0; standard <= 2; standard++)
        if (GetConsoleMode(nt_standard_handle(standard), &mode))
            return false;
    return !GetConsoleWindow();
}

int nt_relay_open(uv_loop_t *loop, const nt_relay_options *options, nt_relay **relay)
{
    (void)loop, (void)options;
    *relay = NULL;
    is_wanted_apart = nt_has_console() && is_console_unseen();
    nt_hold_ctrl_c(true);
    return 0;
}

uv_file nt_relay_start_helper(nt_relay *relay, const char *command, const nt_strings *arguments)
{
    (void)relay;
    return nt_helper_start_for_job(command, arguments, is_wanted_apart);
}

bool nt_relay_has_stream(const nt_relay *relay, uv_file standard)
{
    (void)relay, (void)standard;
    return false;
}

bool nt_relay_is_plain(const nt_relay *relay)
{
    (void)relay;
    return true;
}

void nt_relay_show(nt_relay *relay, const char *text, size_t length, const char *undo)
{
    (void)relay, (void)text, (void)length, (void)undo;
}

bool nt_relay_ask_to_pause(nt_relay *relay)
{
    (void)relay;
    return false;
}

void nt_relay_let_go(nt_relay *relay)
{
    (void)relay;
}

void nt_relay_end(nt_relay *relay, bool keeps_mode)
{
    (void)relay, (void)keeps_mode;
    nt_hold_ctrl_c(false);
}

size_t nt_relay_backlog(const nt_relay *relay)
{
    (void)relay;
    return 0;
}

void nt_relay_free(nt_relay *relay)
{
    (void)relay;
}

bool nt_terminal_host(const char *terminal, const nt_strings *command, nt_helper *helper,
                      uv_file recorder)
{
    (void)terminal, (void)command, (void)recorder;
    nt_helper_release(helper);
    return false;
}
