/* How much another process has read and written. */
#ifndef NT_OS_PROCESS_IO_H
#define NT_OS_PROCESS_IO_H

#include <stdbool.h>
#include <uv.h>

/* Bytes so far, through files, pipes and terminals. Linux leaves out send() and recv(). */
typedef struct {
    uint64_t read, written;
} nt_io;

/* False if unknown. On Linux it includes ended threads, and children that were waited for. */
bool nt_process_io(uv_pid_t pid, nt_io *io);

#endif
