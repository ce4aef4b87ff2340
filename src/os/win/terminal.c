/* The command shares the console, so no relay is ever made. */
#include "ntrace/os/terminal.h"

int nt_relay_open(uv_loop_t *loop, const nt_relay_options *options, nt_relay **relay)
{
    (void)loop, (void)options;
    *relay = NULL;
    return 0;
}

uv_file nt_relay_start_helper(nt_relay *relay, const char *command, const nt_strings *arguments)
{
    (void)relay;
    return nt_helper_start(command, arguments);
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
