/* How much other processes have read and written. Each function is false where it cannot tell. */
#ifndef NT_OS_PROCESS_IO_H
#define NT_OS_PROCESS_IO_H

#include <stdbool.h>
#include <uv.h>

/* Bytes so far, through files, pipes and terminals. Linux leaves out send() and recv(). */
typedef struct {
    uint64_t read, written;
} nt_io;

/* On Linux that includes its threads that have ended, and the children that it has waited for. */
bool nt_process_io(uv_pid_t pid, nt_io *io);

/* The bytes that their open TCP connections have carried, unless nt_process_io() counts those. */
bool nt_tcp_traffic(const uv_pid_t *pids, size_t count, uint64_t *bytes);

#endif
