/* The live processes that a command looks at: one by -p, -n or a port, or all of a session's job.
 */
#ifndef NT_CLI_TARGETS_H
#define NT_CLI_TARGETS_H

#include "ntrace/cli/command.h"
#include "ntrace/ipc/discover.h"

/* It must be the first member of a command's settings. */
typedef struct {
    uint64_t pid;
    const char *name, *port;
    bool children;
} nt_targets;

/* clang-format off */
#define NT_TARGET_OPTIONS \
    {NT_OPT_NUMBER, "--process-id", "-p", "PID", offsetof(nt_targets, pid), "Look at this process"}, \
    {NT_OPT_TEXT, "--name", "-n", "NAME", offsetof(nt_targets, name), \
     "Look at the one process with this program or entry assembly"}, \
    {NT_OPT_TEXT, "--diagnostic-port", "--dport", "ADDRESS", offsetof(nt_targets, port), \
     "Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT"}
/* clang-format on */

/* Each gets the settings. */
typedef struct {
    int (*process)(void *settings, uv_pid_t pid, nt_error *error);
    int (*port)(void *settings, const char *address, nt_error *error);
    bool spares_sdk; /* of a job, the SDK's processes are passed over */
} nt_target_visitor;

/* `session` may be NULL. It prints the errors. The exit code is 0 if any visit succeeded. */
int nt_visit_targets(nt_targets *targets, const char *session, const nt_target_visitor *visitor);

/* What the system says of it, or else only its id. */
nt_identity nt_identity_of(uv_pid_t pid);

#endif
