/* On macOS `ulimit -u` counts processes, and not their threads. */
#include "ntrace/os/limits.h"

#include <libproc.h>
#include <sys/resource.h>
#include <unistd.h>

size_t nt_spare_threads(size_t enough, const char **limit)
{
    struct rlimit most;
    size_t used;
    pid_t *pids;
    int bytes;

    *limit = "`ulimit -u`";
    if (getuid() == 0 || getrlimit(RLIMIT_NPROC, &most) || most.rlim_cur > 100000)
        return enough;
    pids = nt_alloc((size_t)most.rlim_cur + 1, sizeof(*pids));
    bytes = proc_listpids(PROC_RUID_ONLY, getuid(), pids, (int)(most.rlim_cur * sizeof(*pids)));
    used = (size_t)NT_MAX(bytes, 0) / sizeof(*pids);
    free(pids);
    return NT_MIN((size_t)most.rlim_cur - used, enough);
}
