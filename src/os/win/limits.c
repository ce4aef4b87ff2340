/* Windows rations neither threads nor handles in a way that a job could meet. */
#include "ntrace/os/limits.h"

size_t nt_spare_threads(uv_pid_t pid, size_t enough, const char **limit)
{
    (void)pid;
    *limit = "";
    return enough;
}

/* Another process's job object cannot be asked for its limit. */
uint64_t nt_spare_memory(uv_pid_t pid, const char **limit)
{
    (void)pid;
    *limit = "the machine's memory";
    return uv_get_free_memory();
}

size_t nt_spare_descriptors(size_t enough)
{
    return enough;
}

uint64_t nt_most_descriptors(uv_pid_t pid)
{
    (void)pid;
    return UINT64_MAX;
}
