/* Windows rations neither threads nor handles in a way that a job could meet. */
#include "ntrace/os/limits.h"

size_t nt_spare_threads(size_t enough, const char **limit)
{
    *limit = "";
    return enough;
}

size_t nt_spare_descriptors(size_t enough)
{
    return enough;
}

size_t nt_most_descriptors(void)
{
    return SIZE_MAX;
}
