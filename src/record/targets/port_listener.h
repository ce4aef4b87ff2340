/* Listens on a port. Each runtime that calls is either handed over or resumed at once. */
#ifndef NT_RECORD_PORT_LISTENER_H
#define NT_RECORD_PORT_LISTENER_H

#include "ntrace/ipc/port.h"
#include "target.h"

typedef struct nt_port_listener nt_port_listener;

/* Returns NULL on failure. */
nt_port_listener *nt_port_listener_open(const nt_target_context *context, nt_error *error);
void nt_port_listener_free(nt_port_listener *listener); /* NULL is allowed */

/*
 * Call this before the loop next runs. `job` is the launched command, or 0. `descriptors` is how
 * many the recorder may have open; processes past that run untraced.
 */
void nt_port_listener_admit(nt_port_listener *listener, uv_pid_t job, size_t descriptors);

/* From now on every runtime is only resumed. */
void nt_port_listener_stop_admitting(nt_port_listener *listener);

const char *nt_port_listener_address(const nt_port_listener *listener);

/* That address, if a launched command's runtimes are to call it; else NULL. Takes NULL. */
const char *nt_port_listener_job_address(const nt_port_listener *listener);

nt_port *nt_port_listener_port(const nt_port_listener *listener);

#endif
