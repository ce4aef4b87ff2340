/* How much of what the system rations is left, for this process and for a job that it starts. */
#ifndef NT_OS_LIMITS_H
#define NT_OS_LIMITS_H

#include <uv.h>

#include "ntrace/base/alloc.h"

/*
 * How many more threads and processes `pid` may start, up to `enough`. Where it is fewer, `limit`
 * names the limit that is in the way.
 */
size_t nt_spare_threads(uv_pid_t pid, size_t enough, const char **limit);

/* How many more bytes `pid` can have, and what `limit`s that. UINT64_MAX if it cannot be told. */
uint64_t nt_spare_memory(uv_pid_t pid, const char **limit);

/* How many more descriptors this process may open, up to `enough`. */
size_t nt_spare_descriptors(size_t enough);

/* The most descriptors that `pid` can have if it raises its own limit, as a .NET runtime does. */
uint64_t nt_most_descriptors(uv_pid_t pid);

#endif
