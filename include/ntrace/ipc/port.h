/* A diagnostic port: an address on which any number of runtimes call in. */
#ifndef NT_IPC_PORT_H
#define NT_IPC_PORT_H

#include "ntrace/ipc/runtime.h"
#include "ntrace/os/process.h"

typedef struct nt_port nt_port;

typedef struct {
    nt_runtime *runtime; /* borrowed: hold it to keep it */
    uint64_t own_pid;    /* as the runtime knows itself */
    nt_peer peer;
} nt_arrival;

/* Once for each runtime. Unless the callee has it resumed, a suspended one waits for ever. */
typedef void nt_arrival_cb(void *owner, const nt_arrival *arrival);

int nt_port_open(uv_loop_t *loop, const char *address, nt_access access, nt_arrival_cb *arrived,
                 void *owner, nt_port **port, nt_error *error);
void nt_port_close(nt_port *port); /* takes NULL */

/* Past this many connections, idle runtimes take turns to hold one. */
void nt_port_set_capacity(nt_port *port, size_t connections);

void nt_port_resume_all(nt_port *port);

/* Whether a runtime has connected and not yet had all that was asked of it. */
bool nt_port_is_busy(const nt_port *port);

/* Why a runtime could not use this address, if it could not. */
int nt_port_check_address(const char *address, nt_error *error);

/* A new address that this user's runtimes can reach, or any user's. The caller frees it. */
char *nt_port_private_address(bool for_any_user);

#define NT_WORD_BREAKS " \t\n" /* where a shell splits what a command prints */

/* The KEY=VALUE lines that make a process and its descendants join this port. */
void nt_port_environment(const char *address, bool suspends, nt_strings *lines);

/* NT_PORTS_VARIABLE's present value with this port added. The caller frees it. */
char *nt_port_variable(const char *address, bool suspends);

#endif
