/*
 * The memory of another process, read while it runs. Only 64-bit Linux and Windows on x64
 * can; elsewhere nothing opens. Calls may block, and any thread may make them.
 */
#ifndef NT_OS_PROCESS_MEMORY_H
#define NT_OS_PROCESS_MEMORY_H

#include <uv.h>

#include "ntrace/base/error.h"

typedef struct nt_process_memory nt_process_memory;

/* NULL if it is shut. The error says why, and what would open it. */
nt_process_memory *nt_process_memory_open(uv_pid_t pid, nt_error *error);
void nt_process_memory_close(nt_process_memory *memory); /* NULL is fine */

/*
 * Returns how many bytes there were before the first that cannot be read. There are none once the
 * process has ended or has become another program, whoever has its id by then.
 */
size_t nt_process_memory_read(nt_process_memory *memory, uint64_t address, void *bytes,
                              size_t size);

/* False once that has happened. */
bool nt_process_memory_is_current(nt_process_memory *memory);

/* Whether the JIT's code can still be read once its process has gone, as it can on Linux. */
bool nt_code_outlives_process(void);

#endif
