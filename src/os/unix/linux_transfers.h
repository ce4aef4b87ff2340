/*
 * A stop cuts short a blocking call that has already moved some bytes, and the kernel cannot make
 * such a call again. This works out which call would move the rest.
 */
#ifndef NT_OS_LINUX_TRANSFERS_H
#define NT_OS_LINUX_TRANSFERS_H

#include "linux_wait.h"
#include "ntrace/os/process.h"

/*
 * Given the `call` of a stopped thread, which has moved `done` bytes, sets `rest` to a call for the
 * next piece and returns its size. Returns 0 if nothing is left, or if the call may return less
 * than was asked even without a stop. It does not allocate.
 */
uint64_t nt_rest_of_transfer(uv_pid_t thread, const nt_system_call *call, uint64_t done,
                             nt_system_call *rest);

/* As process_vm_readv(), for a thread that is in our stop and so keeps its id. */
size_t nt_read_stopped(uv_pid_t thread, uint64_t address, void *bytes, size_t size);

#endif
