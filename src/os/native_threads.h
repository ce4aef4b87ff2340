/* What each platform gives to threads.c. Times are nanoseconds, and ids are as this process sees.
 */
#ifndef NT_OS_NATIVE_THREADS_H
#define NT_OS_NATIVE_THREADS_H

#include "ntrace/os/process_io.h"

typedef struct {
    uint64_t total, kernel, queued; /* since the thread began */
    char *name;                     /* "" if it has none; the caller frees it */
} nt_thread_reading;

/* The CPU time of all threads that the process has ever had; 0 if unknown. */
uint64_t nt_read_process_clock(uv_pid_t pid);

/* The caller frees the array, even if it is empty. */
size_t nt_list_threads(uv_pid_t pid, uint64_t **ids);

/* False if the thread has gone, or if its total is still `*last_total`, which may be NULL. */
bool nt_read_thread(uv_pid_t pid, uint64_t id, const uint64_t *last_total,
                    nt_thread_reading *reading);

/* Only Linux tells. Elsewhere `io` stays as it is. */
void nt_read_thread_io(uv_pid_t pid, uint64_t id, nt_io *io);

uint64_t nt_inner_thread_id(uint64_t id);

#endif
