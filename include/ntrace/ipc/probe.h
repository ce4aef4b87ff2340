/* Asks a runtime what it is, for when the system's list of processes cannot say. */
#ifndef NT_IPC_PROBE_H
#define NT_IPC_PROBE_H

#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/runtime.h"

typedef struct nt_probe nt_probe;

/* `reply->unanswered` is UV_ETIMEDOUT after `timeout`. The identity is the callee's to free. */
typedef void nt_probe_cb(void *owner, const nt_reply *reply, nt_identity identity);

/* The caller holds `runtime` meanwhile. The probe is gone once it calls back. */
nt_probe *nt_probe_start(nt_runtime *runtime, uint64_t timeout, nt_probe_cb *done, void *owner);
void nt_probe_cancel(nt_probe *probe); /* takes NULL */

#endif
