/* What the files for macOS share. */
#ifndef NT_OS_DARWIN_PROCESS_H
#define NT_OS_DARWIN_PROCESS_H

#include <libproc.h>
#include <stdbool.h>
#include <sys/sysctl.h>
#include <uv.h>

bool nt_summarise_process(uv_pid_t pid, struct kinfo_proc *process); /* any user's */
uint64_t nt_cpu_time_of_task(const struct proc_taskinfo *task);      /* in nanoseconds */

#endif
