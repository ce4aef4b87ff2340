/* Other processes, and the .NET runtimes in them. Results are 0 or a libuv error. */
#ifndef NT_OS_PROCESS_H
#define NT_OS_PROCESS_H

#include <uv.h>

#include "ntrace/base/text.h"

#define NT_PORTS_VARIABLE "DOTNET_DiagnosticPorts"

typedef enum {
    NT_PROCESS_GONE, /* a zombie too */
    NT_PROCESS_RUNNING,
    NT_PROCESS_FROZEN /* by SIGSTOP or a debugger */
} nt_process_state;

nt_process_state nt_process_state_of(uv_pid_t pid);

/* A debugger or a dump's writer may freeze a process only for a moment, so this waits that long. */
#define NT_LASTING_FREEZE_MS 100
bool nt_process_stays_frozen(uv_pid_t pid);

/* The processes that could hold a runtime, in rising order. The caller frees the array. */
size_t nt_process_list(uv_pid_t **pids);

/* Every process of any kind, in no order. The caller frees the array. */
size_t nt_list_all_processes(uv_pid_t **pids);

/* Appends its arguments, the program first. */
int nt_process_arguments(uv_pid_t pid, nt_strings *arguments);

/* Its program's full path, which the caller frees; NULL if unknown. */
char *nt_process_executable(uv_pid_t pid);

/* The variables that it was started with, as NAME=VALUE; none if unknown. A new list. */
nt_strings nt_process_environment(uv_pid_t pid);

/* One of those, which the caller frees; NULL if unset or unknown. */
char *nt_process_getenv(uv_pid_t pid, const char *name);

/* The id that the process knows itself by, which differs inside a PID namespace. */
uint64_t nt_process_inner_pid(uv_pid_t pid);

/* The id that its parent, or another ancestor, knows it by. Only Linux tells; else 0. */
uint64_t nt_process_id_for(uv_pid_t pid, uv_pid_t ancestor);

/* As `ps` shows it, which the caller frees. Only Linux tells; else NULL. */
char *nt_process_short_name(uv_pid_t pid);

/* Its parent; 0 if unknown. */
uv_pid_t nt_process_parent(uv_pid_t pid);

/* Whether it has loaded .NET, as far as can be told. */
bool nt_process_has_dotnet(uv_pid_t pid);

/*
 * The address on which its runtime listens, valid from this process; the caller frees it.
 * UV_ESRCH if there is no such process, UV_EACCES if it is another user's, else UV_ENOENT.
 */
int nt_process_find_runtime(uv_pid_t pid, char **address);

/* Likewise for the address on which dotnet-dsrouter stands in for an app. */
int nt_process_find_router(uv_pid_t pid, char **address);

/* Whether a runtime that crashes on this system can be asked for a report in place of a dump. */
bool nt_runtimes_write_crash_reports(void);

/* Whether this machine's processes are 32-bit ARM ones. */
bool nt_host_is_arm32(void);

#endif
