/* On macOS `ulimit -u` counts processes, and not their threads. */
#include "ntrace/os/limits.h"

#include <libproc.h>
#include <sys/resource.h>
#include <unistd.h>

size_t nt_spare_threads(uv_pid_t pid, size_t enough, const char **limit)
{
    struct rlimit most;
    size_t used;
    pid_t *pids;
    int bytes;

    *limit = "`ulimit -u`";
    /* Tracing adds only threads to another process. */
    if (pid != getpid() || getuid() == 0 || getrlimit(RLIMIT_NPROC, &most) ||
        most.rlim_cur > 100000)
        return enough;
    pids = nt_alloc((size_t)most.rlim_cur + 1, sizeof(*pids));
    bytes = proc_listpids(PROC_RUID_ONLY, getuid(), pids, (int)(most.rlim_cur * sizeof(*pids)));
    used = (size_t)NT_MAX(bytes, 0) / sizeof(*pids);
    free(pids);
    return NT_MIN((size_t)most.rlim_cur - used, enough);
}

/* It has no containers, and compresses and swaps memory until the disk is full. */
uint64_t nt_spare_memory(uv_pid_t pid, const char **limit)
{
    (void)pid;
    *limit = "";
    return UINT64_MAX;
}

/* Another process's limit cannot be read, so it is taken to be ours. */
uint64_t nt_most_descriptors(uv_pid_t pid)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    (void)pid;
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max;
}
