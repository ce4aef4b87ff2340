/* Where dotnet-dsrouter listens. */
#include "unix.h"

int nt_process_find_router(uv_pid_t pid, char **address)
{
    char *temporary = nt_process_getenv(pid, "TMPDIR");
    char *prefix = nt_format("dotnet-diagnostic-dsrouter-%d-", (int)pid);
    int result =
        nt_try_newest_socket(temporary && *temporary ? temporary : "/tmp", prefix, address);

    free(temporary);
    free(prefix);
    return result;
}
