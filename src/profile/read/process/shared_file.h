/* The collector of the processes that share a file of `dotnet-trace collect-linux`. */
#ifndef NT_PROFILE_READ_PROCESS_SHARED_FILE_H
#define NT_PROFILE_READ_PROCESS_SHARED_FILE_H

#include "ntrace/profile/analysis.h"

/* {0} is empty. Until it is closed, the times of a process are nanoseconds in the trace. */
typedef struct {
    nt_job_process *items;
    size_t count, capacity;
    nt_map by_pid, by_thread; /* the index + 1 */
} nt_shared_processes;

void nt_shared_processes_add(nt_shared_processes *all, const nt_event *event, uint64_t time);
void nt_shared_processes_close(nt_shared_processes *all, nt_analysis *analysis); /* into its log */

/* Returns the profile's index of the process of a thread, and adds it if it is new. */
uint32_t nt_shared_process_of(const nt_shared_processes *all, uint64_t thread, nt_profile *profile);

void nt_shared_processes_free(nt_shared_processes *all);

#endif
