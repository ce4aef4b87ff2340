/* How the tests' own Windows programs start a command. */
#ifndef NT_TESTS_WINSTART_H
#define NT_TESTS_WINSTART_H

#include "../../src/os/win/win.h"

enum {
    FAILED_TO_START = 126
};

/* With this process's standard handles. It exits if that fails. */
static inline PROCESS_INFORMATION start(const nt_strings *command, DWORD flags)
{
    nt_spawn_options options = {
        .flags = flags,
        .standard = {nt_standard_handle(0), nt_standard_handle(1), nt_standard_handle(2)}};
    PROCESS_INFORMATION child;
    nt_buf line = {0};
    char *program;

    if (nt_make_command(command, NULL, &program, &line))
        exit(FAILED_TO_START);
    options.program = program;
    options.line = line.data;
    if (nt_spawn(&options, &child))
        exit(FAILED_TO_START);
    return child;
}

#endif
