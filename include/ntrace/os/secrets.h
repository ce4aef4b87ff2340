/* The secrets that processes were started with: in their environments, and on their command lines.
 */
#ifndef NT_OS_SECRETS_H
#define NT_OS_SECRETS_H

#include <uv.h>

#include "ntrace/base/secrets.h"

const nt_secrets *nt_own_secrets(void); /* for any thread */

/* Ours, and as many of that process's as can be read. The caller frees them. */
nt_secrets nt_process_secrets(uv_pid_t pid, const nt_strings *arguments);

#endif
