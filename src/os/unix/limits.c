#include "ntrace/os/limits.h"

#include <fcntl.h>
#include <sys/resource.h>

size_t nt_spare_descriptors(size_t enough)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    size_t spare = 0;

    getrlimit(RLIMIT_NOFILE, &limit);
    for (int descriptor = 0; (rlim_t)descriptor < limit.rlim_cur && spare < enough; descriptor++)
        spare += fcntl(descriptor, F_GETFD) < 0;
    return spare;
}
