/* Finding .NET processes, and saying what they are. */
#ifndef NT_IPC_DISCOVER_H
#define NT_IPC_DISCOVER_H

#include "ntrace/base/secrets.h"
#include "ntrace/ipc/wire.h"
#include "ntrace/os/process.h"

typedef struct {
    uint64_t pid;       /* ours for it where known, else its own */
    bool is_local;      /* `pid` is ours for it */
    char *name;         /* its entry assembly; fit to be part of a file name */
    char *command;      /* for people to read, so masked */
    bool is_sdk;        /* as nt_is_sdk_command() tells */
    bool is_test_host;  /* as nt_is_test_host_command() tells */
    char *unmasked;     /* the same command, to be matched and never shown */
    nt_secrets secrets; /* to be masked in all that comes from it */
} nt_identity;

/* From the system's list of processes. False, with nothing to free, if it is not there. */
bool nt_identify_process(uv_pid_t pid, nt_identity *identity);

/* From what a runtime says of itself; `info` may be {0}. */
void nt_identify_runtime(const nt_runtime_info *info, nt_identity *identity);

nt_identity nt_identity_copy(const nt_identity *identity);
void nt_identity_free(nt_identity *identity);

/* The entry assembly's name, given a command line. The caller frees it. */
char *nt_entry_name(const nt_strings *arguments);

/* Likewise, but a test host is named after its project. The caller frees it. */
char *nt_project_name(const nt_strings *arguments);

/* Where that process's own assemblies are likely to be; NULL if unknown. The caller frees it. */
char *nt_project_folder(uv_pid_t pid, const nt_strings *arguments);

/* Whether it runs part of the .NET SDK: the CLI, MSBuild, a compiler, a test runner's console. */
bool nt_is_sdk_command(const nt_strings *arguments);

/* Whether a runner has started it to run tests, and to report each result through a socket. */
bool nt_is_test_host_command(const nt_strings *arguments);

/* The processes that this user can attach to. The caller frees each, and the array. */
size_t nt_list_runtimes(nt_identity **identities);

typedef enum {
    NT_FOUND,
    NT_NOT_YET,    /* it may be about to start .NET */
    NT_STARTING,   /* it has loaded .NET, which does not listen so far */
    NT_UNREACHABLE /* waiting will not help */
} nt_search;

/* Unless found, `error` names the cause. The caller frees `address`. */
nt_search nt_find_by_pid(uv_pid_t pid, char **address, nt_error *error);

/* If the process is dotnet-dsrouter: the address of the app behind it, which the caller frees. */
bool nt_find_router(uv_pid_t pid, char **address);

/* `name` is a program's or an entry assembly's, and must fit one process. */
nt_search nt_find_by_name(const char *name, uv_pid_t *pid, nt_error *error);

/* These two also count a runtime that has no diagnostic socket. */
nt_search nt_find_any_by_name(const char *name, uv_pid_t *pid, nt_error *error);
bool nt_runs_dotnet(uv_pid_t pid);

/* The variable that turns diagnostics off in that process, or with 0 in this one; or NULL. */
const char *nt_diagnostics_switch(uv_pid_t pid);

#endif
