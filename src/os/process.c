/* What is known of processes in the same way everywhere. */
#include "ntrace/os/process.h"

#include <string.h>

#include "native.h"
#include "ntrace/os/job.h"
#include "ntrace/os/secrets.h"

static int compare_pids(const void *a, const void *b)
{
    uv_pid_t first = *(const uv_pid_t *)a, second = *(const uv_pid_t *)b;

    return NT_COMPARE(first, second);
}

size_t nt_process_list(uv_pid_t **pids)
{
    size_t all = nt_list_all_processes(pids), count = 0;

    for (size_t i = 0; i < all; i++)
        if (nt_process_is_candidate((*pids)[i]))
            (*pids)[count++] = (*pids)[i];
    qsort(*pids, count, sizeof(**pids), compare_pids);
    return count;
}

bool nt_process_stays_frozen(uv_pid_t pid)
{
    if (nt_process_state_of(pid) != NT_PROCESS_FROZEN)
        return false;
    uv_sleep(NT_LASTING_FREEZE_MS);
    return nt_process_state_of(pid) == NT_PROCESS_FROZEN;
}

int nt_job_explain(const nt_strings *command, int result, nt_error *error)
{
    char *program = nt_masked(nt_own_secrets(), command->items[0]); /* it may be a whole line */

    nt_fail(error, result == UV_ENOENT ? NT_E_NO_COMMAND : NT_E_CANNOT_RUN, "cannot run %s: %s",
            program,
            result == UV_ECHARSET ? "a batch file takes no argument with a line break"
                                  : uv_strerror(result));
    free(program);
    return -1;
}

bool nt_job_has_members(const char *port)
{
    uv_pid_t *pids;
    size_t count = nt_list_all_processes(&pids);
    bool found = false;

    for (size_t i = 0; i < count && !found; i++) {
        char *ports = nt_process_getenv(pids[i], NT_PORTS_VARIABLE);

        found = ports && strstr(ports, port) && pids[i] != uv_os_getpid();
        free(ports);
    }
    free(pids);
    return found;
}

bool nt_host_is_arm32(void)
{
#ifdef __arm__
    return true;
#else
    return false;
#endif
}
